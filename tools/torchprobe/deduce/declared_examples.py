"""Turns an example that a person or a model wrote into the form that the checks use."""

import ast
from dataclasses import replace
from typing import Any

import torch

from torchprobe.contracts.helpers import padding_mask
from torchprobe.deduce import construct
from torchprobe.deduce.code import FIRST_ARGUMENT, named_parameters
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.example import SIZES, ExampleSpec, Input, literal
from torchprobe.deduce.inputs import InputFinder


def arguments_of(text: str, names: list[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Arguments by name, and those for which there is no name."""
    call = ast.parse(f"f({text}\n)", mode="eval").body
    assert isinstance(call, ast.Call)
    positional = [ast.unparse(node) for node in call.args]
    named = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg}
    if len(positional) > len(names):
        return named, tuple(positional)
    return {**dict(zip(names, positional, strict=False)), **named}, ()


def construction(evaluator: Evaluator, text: str) -> ExampleSpec:
    code = evaluator.code
    settings, positional = arguments_of(
        text, [p.name for p in code.constructor[code.kind in FIRST_ARGUMENT :]]
    )
    example = ExampleSpec(settings, positional=positional, origin="declared")
    config, fields = construct.config_of(code) or (None, [])
    made = ast.parse(settings.get(config.parameter, "0"), mode="eval").body if config else None
    if (
        config
        and isinstance(made, ast.Call)
        and not made.args
        and all(keyword.arg for keyword in made.keywords)
    ):
        # Taken apart, so that checks can change one field at a time.
        others = {name: source for name, source in settings.items() if name != config.parameter}
        values = {str(keyword.arg): ast.unparse(keyword.value) for keyword in made.keywords}
        if fields and not positional:
            return replace(
                example,
                settings=values,
                config=replace(config, factory=ast.unparse(made.func), others=others),
            )
    return example


def _described(evaluator: Evaluator, source: str, role: str) -> Input:
    """Evaluate at two sets of sizes, to see which axes follow which names."""
    larger = {name: size * 2 for name, size in SIZES.items()}
    value: Any = evaluator.evaluate(source, **SIZES)
    if not isinstance(value, torch.Tensor):
        return literal(source)
    by_size = {(SIZES[name], larger[name]): name for name in SIZES}
    pairs = zip(value.shape, evaluator.evaluate(source, **larger).shape, strict=False)
    shape = tuple(by_size.get(pair, pair[0]) for pair in pairs)
    if (
        role == "mask"
        and value.dim() == 2
        and torch.equal(value.bool() == value.bool()[0, 0], padding_mask(*value.shape))
    ):
        return Input("padding", shape, text=source, role=role, hides=not value[0, 0])
    real = value.is_floating_point() and bool((value != value.round()).any())
    fill = ("normal" if value.min() < 0 else "unit") if real else "flags" if role == "mask" else "ids"
    return Input(fill, shape, text=source, role="data" if role in ("setting", "lengths") else role)


def call(finder: InputFinder, text: str) -> ExampleSpec:
    arguments, unnamed = arguments_of(text, [p.name for p in named_parameters(finder.code.function)])
    arguments = {**{f"x{index}": source for index, source in enumerate(unnamed)}, **arguments}
    inputs = {
        name: replace(_described(finder.evaluator, source, finder.roles.get(name, "data")), known="declared")
        for name, source in arguments.items()
    }
    return replace(finder.example, inputs=inputs)

"""Finds a way to call each public method of a class, and the set-up call that another may need first."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import replace

import torch

from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import declared_examples, packing, refine, setting_rules, usage
from torchprobe.deduce.code import TargetCode, has_variadic, is_stub
from torchprobe.deduce.crashes import is_certain
from torchprobe.deduce.evaluator import Attempt, Evaluator
from torchprobe.deduce.example import ExampleSpec, Input, concrete, keyword_list, literal
from torchprobe.deduce.inputs import InputFinder

OUTSIDE_WORK = (
    r"(?<![\w.])(open|input|exit)\(|argparse|DataLoader|torch\.(save|load|hub|distributed)|from_pretrained"
    r"|\b(plt|os|shutil|subprocess|requests|wandb|dist|pickle|np\.load|cv2)\.\w"
)
"""Code that reads files, draws or talks to other processes cannot be run on made-up inputs."""
_MAX_KEYWORDS = 4


def public(code: TargetCode) -> list[str]:
    """The methods that the project's own classes give it, other than those that torch calls."""
    names: dict[str, None] = {}
    for block in code.blocks:
        for node in block.node.body:
            if not isinstance(node, ast.FunctionDef) or (
                node.name.startswith("_") and node.name != "__call__"
            ):
                continue
            entry = replace(code, method=node.name).entry
            inherited = code.kind == "module" and hasattr(torch.nn.Module, node.name)
            outside = re.search(OUTSIDE_WORK, "".join(text for _, text in entry.statements))
            is_factory = isinstance(inspect.getattr_static(code.value, node.name, None), classmethod)
            if not (inherited or outside or is_factory or is_stub(entry.node)):
                names[node.name] = None
    return sorted(names, key=lambda name: name != "__call__")


def _borrowed(finder: InputFinder, main: ExampleSpec) -> Attempt | None:
    """Tries a method on the inputs of `forward`, which is what most methods take."""
    data = [value for value in main.inputs.values() if value.is_tensor]
    if not data or not finder.required:
        return None
    lead, inputs = refine.lead_shape(main), {}
    for index, name in enumerate(finder.required):
        is_data = index == 0 and finder.roles[name] in ("data", "ids")
        inputs[name] = main.inputs.get(name) or (data[0] if is_data else finder.options(name, lead)[0])
    return finder.mended(replace(main, inputs=inputs), lead, 12)


def _on_settings_alone(finder: InputFinder) -> tuple[InputFinder, Attempt] | None:
    """Tries plain values, for a method that treats no argument as a tensor and returns none."""
    code, doubtful = finder.code, [name for name in finder.required if finder.roles[name] != "setting"]
    said = any(
        usage.of(code, name).kind or setting_rules.annotation_text(finder.parameters[name])
        for name in doubtful
    )
    if (
        not doubtful
        or said
        or any(finder.roles[name] != "data" or name in finder.hints.inputs for name in doubtful)
    ):
        return None
    plain = InputFinder(finder.evaluator, finder.example, finder.model)
    plain.roles.update(dict.fromkeys(doubtful, "setting"))
    layout = plain.layouts()[0]
    inputs = {name: plain.options(name, layout)[0] for name in plain.required}
    attempt = plain.mended(replace(plain.example, inputs=inputs), layout, 25)
    return (
        (plain, attempt) if attempt.ok and attempt.value is not None and not tensors(attempt.value) else None
    )


def _chained(finder: InputFinder, main: ExampleSpec) -> Iterator[tuple[str, ExampleSpec]]:
    """Calls that a training loop makes: on what `forward` gave, or on a batch of inputs and labels."""
    code = finder.code
    forward = f"model({keyword_list({name: name for name in main.inputs})})"
    if has_variadic(code.function, inspect.Parameter.VAR_POSITIONAL) and code.kind == "module":
        yield f"model.{code.method}(*{forward})", main
    first = next(iter(main.inputs), "")
    if first and finder.required[:1] == ["batch"]:
        rest = "".join(f", {name}=0" for name in finder.required[1:])
        lead = main.inputs[first].shape
        labels = [
            Input("ids", shape, 2, role="target") for shape in (lead[:1], lead[:2], lead[:1] + lead[2:])
        ]
        for label in [
            *labels,
            Input("normal", lead, role="target"),
            Input("normal", lead[:1], role="target"),
        ]:
            yield (
                f"model.{code.method}(({first}, labels){rest})",
                replace(main, inputs={first: main.inputs[first], "labels": label}),
            )


def _with_keywords(code: TargetCode, via: str, example: ExampleSpec) -> tuple[Evaluator, Attempt]:
    """Tries the call, and adds each keyword that a KeyError shows to be missing from `**kwargs`."""
    for _ in range(_MAX_KEYWORDS):
        attempt = (evaluator := Evaluator(code, via)).try_call(example)
        name = (
            str(attempt.error.args[0]) if isinstance(attempt.error, KeyError) and attempt.error.args else ""
        )
        if not name.isidentifier() or name in example.inputs:
            break
        via = f"{via[:-1]}, {name}={name})"
        example = example.with_input(name, literal("0" if name.endswith("idx") else "0.5"))
    return evaluator, attempt


def search(code: TargetCode, main: ExampleSpec, declared: str | None = None) -> tuple[InputFinder, Attempt]:
    """A call of `code.method` on the object that `main` builds, or the try that got furthest."""
    is_property = not callable(getattr(code.value, code.method))
    evaluator, built = Evaluator(code, f"model.{code.method}" * is_property), replace(main, inputs={})
    if not (made := evaluator.try_build(built)).ok:
        return InputFinder(evaluator, built, None), made
    finder = InputFinder(evaluator, built, made.value)
    if declared is not None:
        parsed = evaluator.attempt(built, lambda: declared_examples.call(finder, declared))
        return finder, evaluator.try_call(parsed.value) if parsed.ok else parsed
    for via, example in _chained(finder, main):
        chained, attempt = _with_keywords(code, via, example)
        if attempt.ok:
            return InputFinder(chained, built, made.value), attempt
    if plain := _on_settings_alone(finder):
        return plain
    if in_parts := packing.evaluator_for(code):
        packed = InputFinder(in_parts, built, made.value)
        if (attempt := packed.find(thorough=False)).ok:
            return packed, attempt
    attempt = _borrowed(finder, main) or evaluator.try_call(built)
    if not attempt.ok and finder.required and not is_certain(code, attempt):
        attempt = finder.find(thorough=not finder.layers)
    return finder, attempt


def as_setup(code: TargetCode, example: ExampleSpec) -> str:
    """A call of a method, as the step that prepares for another."""
    arguments = keyword_list(
        {name: concrete(value.source, example.sizes) for name, value in example.inputs.items()}
    )
    return f"model.{code.method}({arguments})"


def setups(code: TargetCode, built: ExampleSpec) -> Iterator[str]:
    """The calls that store something in the object and run. The first is likeliest to be a set-up step."""
    for name in public(code):
        other = replace(code, method=name)
        stores = re.search(r"self\.\w+ *=(?!=)|register_buffer", other.entry.text)
        if name != code.method and stores and callable(getattr(code.value, name)):
            finder, attempt = search(other, built)
            if attempt.ok and not finder.evaluator.via:
                yield as_setup(other, attempt.example)

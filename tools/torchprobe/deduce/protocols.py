"""Finds examples for what a training loop drives: optimizers, schedulers, datasets and samplers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from torchprobe.contracts import training
from torchprobe.deduce import construct, example_source, setting_rules, usage
from torchprobe.deduce.code import FIRST_ARGUMENT
from torchprobe.deduce.evaluator import Attempt, Evaluator
from torchprobe.deduce.example import ExampleSpec
from torchprobe.deduce.search import best_first_search

HORIZON = 20
_TRIES = 60
_DATA = (
    "torch.randn(23, 4)",
    "tagged()",
    "torch.arange(23)",
    "list(range(23))",
    "torch.utils.data.SequentialSampler(range(7))",
)

_FIRST_USE: dict[str, Callable[..., object]] = {
    "optimizer": training.takes_a_step,
    "scheduler": lambda example: training.learning_rates(example, 2),
    "dataset": lambda example: next(iter(example.new())),
    "sampler": lambda example: next(iter(example.new())),
}


def horizon(example: ExampleSpec) -> int:
    """The number of steps that a schedule is built for, and so must be sound for."""
    lengths = [
        int(t)
        for n, t in example.settings.items()
        if re.fullmatch(setting_rules.WHOLE_RUN, n.lower()) and t.isdigit()
    ]
    return min(min(lengths, default=HORIZON), 2000)


def _guess(evaluator: Evaluator) -> ExampleSpec:
    code = evaluator.code
    parameters = construct.parameters(code)
    if code.kind in ("dataset", "sampler"):
        example = construct.guess(code, 12, uniform=False)
        blind = [
            p.name for p in parameters if p.name in example.settings and setting_rules.is_unexplained(code, p)
        ]
        return example.with_settings(dict.fromkeys(blind, _DATA[0]))
    settings = {p.name: setting_rules.candidates(code, p)[0] for p in parameters if p.default is p.empty}
    if code.kind == "optimizer":
        # Steps long enough to tell one rule from another.
        return ExampleSpec(
            {**settings, **{p.name: "0.05" for p in parameters if p.name in ("lr", "learning_rate")}}
        )
    for parameter in parameters:
        name, is_count = parameter.name.lower(), parameter.name in settings or type(parameter.default) is int
        if is_count and re.fullmatch(setting_rules.WHOLE_RUN, name):
            settings[parameter.name] = str(HORIZON)
        elif is_count and re.fullmatch(setting_rules.WARM_UP, name):
            settings[parameter.name] = "5"
        elif parameter.name in settings and re.search("(^|_)(lr|eta)(_|$)", name):
            settings[parameter.name] = "0.001" if re.search("min|final|end", name) else "0.1"
    return ExampleSpec(settings)


def search(evaluator: Evaluator, declared: ExampleSpec | None) -> Attempt:
    """An example that survives its first use, or else the try that got furthest."""
    code = evaluator.code
    first = [FIRST_ARGUMENT[code.kind]] if code.kind in FIRST_ARGUMENT else []
    if (
        code.kind == "optimizer"
        and code.constructor
        and usage.of(code, code.constructor[0].name).kind == "module"
    ):
        first = ["model_with(parameters)"]

    def attempt(example: ExampleSpec) -> Attempt:
        return evaluator.attempt(
            example,
            lambda: _FIRST_USE[code.kind](
                evaluator.evaluate(example_source.source(evaluator, example, (), True))
            ),
        )

    def repairs(failure: Attempt) -> Iterator[ExampleSpec]:
        if (fields := re.search(r"values to unpack \(expected (\d)", failure.message)) and not first:
            records = f"list(map(tuple, torch.randint(4, (7, {fields[1]})).tolist()))"
            data = [name for name, text in failure.example.settings.items() if text in _DATA]
            yield failure.example.with_settings(dict.fromkeys(data, records))
        for name, text in failure.example.settings.items() if not first else ():
            yield from (failure.example.with_settings({name: data}) for data in _DATA if text in _DATA)
        yield from construct.repairs(code, failure)

    start = declared or _guess(evaluator)
    start = replace(start, positional=(*first, *start.positional))
    return attempt(start) if declared else best_first_search([start], attempt, repairs, _TRIES)

"""Tries other values for a target's options, since many bugs show only with one that is not the default."""

import inspect
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import torch

from torchprobe.contracts.helpers import same
from torchprobe.deduce import construct, setting_rules
from torchprobe.deduce.code import TargetCode, line_at, snake
from torchprobe.deduce.evaluator import Attempt, Evaluator
from torchprobe.deduce.example import SIZES, ExampleSpec, keyword_list, literal
from torchprobe.deduce.inputs import InputFinder
from torchprobe.schema import Place

MAX_TRIED = 36
DOMAIN_SWITCH = r"log|prob|sigmoid|softmax"
"""Options after which the same inputs may be out of range."""
_LEFT_ALONE = (
    r"seed|device|dtype|\w*in_?place|batch_first|verbose|debug"
    r"|\w*(flash|checkpoint|pretrained|compile|fused|complex|cuda|gpu|download|progress)\w*"
    r"|spatial_dims|sparse"
    r"|training"
)
# Sizes that any layer of the kind should take; a crash on one is the code's fault.
_ORDINARY = (
    (r"stride", (2,)),
    (r"dilation(_rate)?", (2,)),
    (r"kernel_size", (5, 1)),
    (r"(n|num)_(layers|blocks)|depth", (3, 1)),
    (setting_rules.KEY_HEADS, (1,)),
    (r"(n_?|num_)?heads?|head_num", (1,)),
    (r"\w*offset|start_pos", (2,)),
    (r"top_?k", (1, 3)),
)


@dataclass(frozen=True)
class Variant:
    """One change to the example."""

    options: Mapping[str, str] = field(default_factory=dict)
    """For the constructor."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """For the call."""
    certain: bool = False
    """Whether the code's own signature or text shows the value to be valid."""

    branches: bool = False
    """Whether it runs other lines than the example does."""

    @property
    def is_significant(self) -> bool:
        """Whether the variant is worth a row in the slower checks."""
        return not self.name or self.certain or self.branches

    @property
    def switches(self) -> bool:
        """Whether it may take another path through the code. The example itself counts."""
        return not self.name or self.branches or self.label.endswith(("=True", "=False"))

    @property
    def label(self) -> str:
        changes = {**self.options, **self.arguments}
        short = {name: "tensor" if "torch." in text else text.strip("\"'") for name, text in changes.items()}
        return keyword_list(short).replace(" ", "") or "default"

    @property
    def name(self) -> str:
        """The first option or argument that it changes. Empty for the example itself."""
        return next(iter({**self.options, **self.arguments}), "")

    def applied(self, example: ExampleSpec) -> ExampleSpec:
        sizes = {name: int(text) for name, text in self.arguments.items() if name in SIZES}
        given = {name: literal(text) for name, text in self.arguments.items() if name not in SIZES}
        return replace(
            example.with_settings(self.options).with_sizes(**sizes), inputs={**example.inputs, **given}
        )


@dataclass(frozen=True)
class Trial:
    """A variant, and how calling it ended."""

    variant: Variant
    attempt: Attempt
    random: bool
    """Whether it drew random numbers in eval mode."""


def current(parameter: inspect.Parameter, given: str | None) -> object:
    """An argument's value in the example, if that is a plain literal."""
    if given is None:
        return parameter.default
    return (
        eval(given)
        if re.fullmatch(r"True|False|None|-?[\d.]+(e-?\d+)?|\"[\w ]*\"|'[\w ]*'", given)
        else parameter.empty
    )


def _numbers(name: str, value: float) -> Iterator[tuple[str, bool]]:
    if re.fullmatch(setting_rules.DROPOUT, name):
        yield "0.0", True
    elif re.fullmatch(setting_rules.EPSILON, name):
        yield "0.1", False
    elif ordinary := next((sizes for pattern, sizes in _ORDINARY if re.fullmatch(pattern, name)), None):
        yield from ((str(size), True) for size in ordinary if size != value)
    elif re.fullmatch(r"ignore_(index|label)|pad(ding)?_(idx|id|index)", name):
        yield "1", True
    elif isinstance(value, float) or not ((row := setting_rules.rule_for(name)) and row.sized):
        other = value + 1 if isinstance(value, int) and value > 1 else 0.3 if value in (0, 1) else value * 0.6
        yield f"{other:.3g}", False
        if isinstance(value, int) and value in (0, 1):
            yield str(value + 1), False


def _others(code: TargetCode, parameter: inspect.Parameter, value: object) -> Iterator[tuple[str, bool]]:
    """Other values for one argument, and whether each is certain to be valid."""
    name = snake(parameter.name)
    if isinstance(value, bool):
        yield str(not value), True
    elif isinstance(value, int | float):
        yield from _numbers("top_k" if name == "k" and code.body_matches(r"top_?k|kthvalue") else name, value)
    elif isinstance(value, str):
        usual = ['"mean"', '"sum"', '"none"'] if name == "reduction" else []
        named = setting_rules.choices(code, parameter)
        yield from (
            (text, text in named) for text in dict.fromkeys(named[:4] + usual) if text != f'"{value}"'
        )
    elif value is None and (
        setting_rules.rule_for(name) or setting_rules.annotated_type(parameter) in ("bool", "float", "str")
    ):
        first = setting_rules.candidates(code, parameter)[0]
        if not first.startswith("torch.nn") and first != "None":
            yield "True" if first == "False" else first, False
    elif value is None and code.body_matches(
        rf"\b{parameter.name} is (not )?None|if (self\.)?{parameter.name}:"
    ):
        yield "2", False


def _may_be_a_number(finder: InputFinder, name: str) -> bool:
    """An optional argument of no known role, which nothing shows to be a tensor."""
    as_tensor = re.search(rf"(?<![\w.]){name}[.\[]", finder.code.entry.text) or name in finder.hints.inputs
    return (
        finder.roles[name] == "data"
        and not as_tensor
        and not setting_rules.annotation_text(finder.parameters[name])
    )


def _grouped_heads(code: TargetCode, example: ExampleSpec) -> Iterator[Variant]:
    """A variant with more heads. With only two, the number of groups and their size cannot be told apart."""
    names = [parameter.name for parameter in construct.parameters(code)]
    keys = [name for name in names if re.fullmatch(setting_rules.KEY_HEADS, name)]
    queries = [name for name in names if re.fullmatch(setting_rules.HEADS, name) and name not in keys]
    widths = [
        text
        for name, text in example.settings.items()
        if re.fullmatch(f"{setting_rules.MODEL_WIDTH}|hidden_size", name)
    ]
    if keys and queries and widths and widths[0].isdigit():
        yield Variant({queries[0]: "8" if int(widths[0]) % 8 == 0 else "6", keys[0]: "2"}, certain=True)


def _variants(finder: InputFinder, example: ExampleSpec) -> Iterator[Variant]:
    code = finder.code
    for name, parameter in finder.parameters.items():
        given = example.inputs.get(name)
        if re.fullmatch(_LEFT_ALONE, name) or name in SIZES or (finder.evaluator.by_position and not given):
            continue
        if given and given.role in ("mask", "lengths") and parameter.default is None:
            yield Variant(arguments={name: "None"}, certain=True)
        elif finder.roles[name] == "setting" or (not given and _may_be_a_number(finder, name)):
            value = current(parameter, given.text if given else None)
            yield from (Variant({}, {name: text}, sure) for text, sure in _others(code, parameter, value))
    yield from _grouped_heads(code, example)
    if {"kernel_size", "stride"} <= {parameter.name for parameter in construct.parameters(code)}:
        yield Variant({"kernel_size": "2", "stride": "2"})
    # A config that was handed over whole cannot be changed field by field.
    for parameter in construct.parameters(code) if example.config or not construct.config_of(code) else ():
        if not re.fullmatch(_LEFT_ALONE, parameter.name):
            value = current(parameter, example.settings.get(parameter.name))
            yield from (
                Variant({parameter.name: text}, {}, sure) for text, sure in _others(code, parameter, value)
            )


def trial(evaluator: Evaluator, example: ExampleSpec, variant: Variant) -> Trial:
    changed = variant.applied(example)
    drew = False

    def run() -> object:
        nonlocal drew
        model, inputs = evaluator.build(changed), evaluator.inputs(changed)
        before = torch.default_generator.get_state()
        output = evaluator.call(model, inputs)
        drew = not torch.equal(before, torch.default_generator.get_state())
        return output

    return Trial(variant, evaluator.attempt(changed, run), drew)


def _is_idle(tried: Trial, usual: Attempt) -> bool:
    """Whether it changes a field of a shared config that this layer never reads."""
    if not (tried.variant.options and tried.attempt.ok and same(tried.attempt.value, usual.value)):
        return False
    text = "".join(line_at(Place(*line)) for line in usual.lines)
    return tried.attempt.lines == usual.lines and not any(name in text for name in tried.variant.options)


def trials(finder: InputFinder, example: ExampleSpec, call_only: bool = False) -> list[Trial]:
    wanted = (variant for variant in _variants(finder, example) if variant.arguments or not call_only)
    if finder.evaluator.via or finder.evaluator.is_costly(example):
        return []
    usual = trial(finder.evaluator, example, Variant()).attempt
    tried = (trial(finder.evaluator, example, variant) for variant in itertools.islice(wanted, MAX_TRIED))
    return [
        replace(t, variant=replace(t.variant, branches=t.attempt.lines != usual.lines))
        for t in tried
        if not (example.config and _is_idle(t, usual))
    ]

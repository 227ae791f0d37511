"""One way to build and call a target, held as source text, so that the suite gets exactly what was tried."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Axis = int | str
"""A fixed size, or the name of one that tests may vary."""
Shape = tuple[Axis, ...]

# Distinct, odd and not square: equal sizes hide transposes.
SIZES = {"batch": 3, "length": 7, "context": 9, "depth": 5, "height": 11, "width": 13}

_FILLS = {
    "normal": "torch.randn({axes})",
    "unit": "torch.rand({axes})",
    "positive": "torch.rand({axes}) + 0.5",
    "simplex": "torch.randn({axes}).softmax({classes})",
    "log_simplex": "torch.randn({axes}).log_softmax({classes})",
    "log_unit": "-torch.rand({axes})",
    "ids": "torch.randint({high}, {shape})",
    "float_ids": "torch.randint({high}, {shape}).float()",
    "binary": "torch.randint(2, {shape}).float()",
    "flags": "torch.rand({axes}) > 0.3",
    "signs": "torch.randint(2, {shape}) * 2.0 - 1",
    "boxes": "torch.rand({lead}2, 2).cumsum(-2).flatten(-2)",
    "complex": "torch.randn({axes}, dtype=torch.cfloat)",
}
REAL_FILLS = ("normal", "unit", "positive", "simplex", "log_simplex", "log_unit", "boxes")


@dataclass(frozen=True)
class Input:
    """One argument of the call."""

    fill: str
    """How the tensor is filled, such as "normal", "ids" or "padding"; "literal" for any other value."""
    shape: Shape = ()
    high: Axis = 0
    """One more than the largest id; for lengths, the axis that they measure."""
    text: str = ""
    """The source of a literal or of what the user gave. For other fills, a template around the tensor."""
    role: str = "data"
    hides: bool = False
    """For a mask: True marks the positions to leave out."""
    known: Literal["", "declared", "observed"] = ""
    """Where the input came from. Empty if it was guessed."""

    @property
    def is_tensor(self) -> bool:
        return self.fill != "literal" and (not self.text or self.role == "mask" or self.given)

    @property
    def given(self) -> bool:
        return bool(self.text) and "{}" not in self.text and self.fill != "literal"

    @property
    def is_real(self) -> bool:
        """Whether it is one tensor of continuous values."""
        return self.is_tensor and self.fill in REAL_FILLS

    @property
    def source(self) -> str:
        if self.fill == "literal" or self.given:
            return self.text
        tensor = self._tensor()
        if self.text.startswith("{}.") and re.search(r"^[~-]| [>+*] ", tensor):
            tensor = f"({tensor})"
        return (self.text or "{}").replace("{}", tensor)

    def _tensor(self) -> str:
        axes = ", ".join(map(str, self.shape))
        shape = f"({axes},)" if len(self.shape) == 1 else f"({axes})"
        if self.fill in ("padding", "triangle"):
            return "~" * self.hides + self._mask(axes)
        if self.fill == "lengths":
            return f"lengths({self.shape[0]}, {self.high})" + "[:, None]" * (len(self.shape) > 1)
        if self.fill == "positions":
            lead = ", ".join(map(str, self.shape[:-1]))
            return f"torch.arange({self.shape[-1]})" + f".repeat({lead}, 1)" * bool(lead)
        if self.fill == "one_hot" and len(self.shape) > 1:
            return f"one_hot({', '.join(map(str, (self.shape[1], self.shape[0], *self.shape[2:])))})"
        lead = "".join(f"{axis}, " for axis in self.shape[:-1])
        classes = 1 if len(self.shape) > 3 else -1
        template = _FILLS.get(self.fill, _FILLS["binary"])
        return template.format(axes=axes or "()", shape=shape, high=self.high, classes=classes, lead=lead)

    def _mask(self, axes: str) -> str:
        if self.fill == "triangle":
            return f"torch.ones({axes}, dtype=torch.bool).tril()"
        if len(self.shape) == 2 and self.shape[1] == "batch":
            return f"padding_mask(batch, {self.shape[0]}).T"
        if len(self.shape) == 3 and self.shape[2] == 1:
            return f"padding_mask({self.shape[0]}, {self.shape[1]})[..., None]"
        mask, middle = f"padding_mask({self.shape[0]}, {self.shape[-1]})", self.shape[1:-1]
        if middle:
            mask += f"[:, {'None, ' * len(middle)}:]"
        if any(axis != 1 for axis in middle):
            mask += f".repeat(1, {', '.join(map(str, middle))}, 1)"
        return mask

    @property
    def masked_axis(self) -> Axis:
        """The axis along which a padding mask, or a tensor of lengths, hides positions."""
        if self.fill == "lengths":
            return self.high
        return next((axis for axis in reversed(self.shape) if axis not in (1, "batch")), 0)


def literal(source: str) -> Input:
    return Input("literal", text=source, role="setting")


@dataclass(frozen=True)
class Config:
    """An object that carries a constructor's settings, such as `GPT(GPTConfig(...))`."""

    parameter: str
    factory: str
    others: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ExampleSpec:
    """The source text from which the suite's `Example` is written."""

    settings: Mapping[str, str] = field(default_factory=dict)
    """The constructor's arguments, or its config object's."""
    inputs: Mapping[str, Input] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=lambda: dict(SIZES))
    config: Config | None = None
    positional: tuple[str, ...] = ()
    """What the constructor takes by position."""
    setup: str = ""
    """An expression that prepares `model` before it is called."""
    origin: Literal["deduced", "declared", "observed"] = "deduced"
    """Where the settings come from."""

    @property
    def origin_is_known(self) -> bool:
        return self.origin != "deduced"

    def with_input(self, name: str, value: Input) -> "ExampleSpec":
        return replace(self, inputs={**self.inputs, name: value})

    def with_sizes(self, **sizes: int) -> "ExampleSpec":
        return replace(self, sizes={**self.sizes, **sizes})

    def with_settings(self, settings: Mapping[str, str]) -> "ExampleSpec":
        return replace(self, settings={**self.settings, **settings})

    def renamed(self, names: Mapping[Axis, Axis]) -> "ExampleSpec":
        """The same call with some axes replaced by others."""

        def rename(value: Input) -> Input:
            if value.fill == "literal":
                return replace(value, text=str(names.get(value.text, value.text)))
            shape = tuple(names.get(axis, axis) for axis in value.shape)
            high = names.get(value.high, value.high) if isinstance(value.high, str) else value.high
            return replace(value, shape=shape, high=high)

        return replace(self, inputs={name: rename(value) for name, value in self.inputs.items()})

    def size(self, axis: Axis) -> int:
        return axis if isinstance(axis, int) else self.sizes[axis]

    @property
    def symbols(self) -> dict[str, int]:
        """The named sizes that the inputs use."""
        words = " ".join(value.source for value in self.inputs.values())
        used = set("".join(c if c.isalnum() or c == "_" else " " for c in words).split())
        return {name: size for name, size in self.sizes.items() if name in used}

    @property
    def elements(self) -> int:
        return sum(math.prod(map(self.size, value.shape)) for value in self.inputs.values())

    def construction(self, name: str, settings: str | None = None) -> str:
        """The constructor call, with `settings` standing in for the keyword arguments if it is given."""
        keywords = keyword_list(self.settings) if settings is None else settings
        if self.config:
            carried = {self.config.parameter: f"{self.config.factory}({keywords})", **self.config.others}
            keywords = keyword_list(carried)
        return f"{name}({', '.join(filter(None, (*self.positional, keywords)))})"

    @property
    def key(self) -> str:
        """Equal for two examples that build and call the target in the same way."""
        return f"{self.construction('')} {self.call} {self.symbols}"

    @property
    def call(self) -> str:
        return keyword_list({name: value.source for name, value in self.inputs.items()})


def keyword_list(arguments: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={source}" for name, source in arguments.items())


def dict_display(arguments: Mapping[str, str]) -> str:
    return "{" + ", ".join(f'"{name}": {source}' for name, source in arguments.items()) + "}"


def concrete(source: str, sizes: Mapping[str, int]) -> str:
    """An input's source with numbers in place of its named sizes, so that it can be evaluated anywhere."""
    return re.sub(r"(?<![\w.\"'])[a-z]+\b(?![=(])", lambda word: str(sizes.get(word[0], word[0])), source)

"""Turns a value that real code passed into source text that makes a similar value."""

import argparse
import dataclasses
import inspect
import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch

from torchprobe.deduce.example import Input, keyword_list

_VERY_NEGATIVE = -1e3


class Indescribable(Exception):
    pass


def _mask(tensor: torch.Tensor, name: str) -> Input | None:
    named = "mask" in name.lower()
    floating = tensor.is_floating_point()
    if floating and ((tensor == 0) | (tensor < _VERY_NEGATIVE)).all() and (named or tensor.any()):
        marks, form = tensor == 0, "additive({})"
    elif tensor.dtype == torch.bool or (named and ((tensor == 0) | (tensor == 1)).all()):
        marks, form = (
            tensor.bool(),
            "{}" if tensor.dtype == torch.bool else "{}.float()" if floating else "{}.long()",
        )
    else:
        return None
    shape = tuple(tensor.shape)
    if len(shape) < 2:
        return Input("flags", shape, text=form, role="mask")
    if shape[-1] == shape[-2] > 1:
        future = torch.ones(shape[-2:], dtype=torch.bool).triu(1)
        later, earlier = marks[..., future].float().mean(), marks[..., ~future].float().mean()
        if later in (0, 1) and abs(later - earlier) > 0.5:
            return Input("triangle", shape, text=form, role="mask", hides=bool(later))
    return Input("padding", shape, text=form, role="mask", hides=bool(marks.float().mean() < 0.5))


def tensor_like(tensor: torch.Tensor, name: str) -> Input:
    """A way to fill a tensor of the same shape and sort."""
    if tensor.is_sparse:
        return Input("unit", tuple(tensor.shape), text="{}.to_sparse()", role="adjacency")
    if tensor.layout != torch.strided or tensor.is_meta or not tensor.numel():
        raise Indescribable
    tensor, shape = tensor.detach(), tuple(tensor.shape)
    if tensor.is_complex():
        return Input("complex", shape)
    if mask := _mask(tensor, name):
        return mask
    if not tensor.is_floating_point():
        if shape and shape[-1] > 2 and (tensor == torch.arange(shape[-1])).all():
            return Input("positions", shape, role="positions")
        if len(shape) == 1 and re.search("len", name):
            return Input("lengths", shape, int(tensor.max()), role="lengths")
        return Input("ids", shape, max(int(tensor.max()) + 1, 1), role="ids")
    if tensor.min() < 0 or not tensor.any():
        return Input("normal", shape)
    if ((tensor == 0) | (tensor == 1)).all():
        return Input("binary", shape)
    if shape and shape[-1] > 1 and torch.allclose(tensor.sum(-1), torch.ones(()).to(tensor), atol=1e-4):
        return Input("simplex", shape)
    # What comes out of a ReLU is features like any others.
    return Input(
        "normal" if (tensor == 0).float().mean() > 0.1 else "unit" if tensor.max() <= 1 else "positive", shape
    )


class Describer:
    def __init__(self) -> None:
        self.built: dict[int, tuple[Any, str | None]] = {}
        """The objects whose construction was seen, each with its arguments."""

    def arguments(self, values: Mapping[str, Any]) -> str:
        return keyword_list({name: self.source(value, name) for name, value in values.items()})

    def source(self, value: Any, name: str = "") -> str:
        if value is None or type(value) in (bool, int, float, str) or isinstance(value, torch.dtype):
            return repr(value)
        if isinstance(value, torch.device):
            return repr(str(value))
        if isinstance(value, torch.Tensor):
            return tensor_like(value, name).source
        if type(value) in (list, tuple, torch.Size) and len(value) <= 32:
            items = ", ".join(self.source(item, name) for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if type(value) is dict and len(value) <= 32:
            return (
                "{" + ", ".join(f"{self.source(k)}: {self.source(v, str(k))}" for k, v in value.items()) + "}"
            )
        return self._object(value)

    def _object(self, value: Any) -> str:
        if inspect.isclass(value) or inspect.isroutine(value):
            name = str(getattr(value, "__name__", ""))
            for prefix, holder in (("torch.nn.", torch.nn), ("F.", torch.nn.functional), ("torch.", torch)):
                if getattr(holder, name, None) is value:
                    return prefix + name
            if name.isidentifier():
                return f"imported('{getattr(value, '__module__', '')}:{name}')"
            raise Indescribable
        if dataclasses.is_dataclass(value):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            usual = {f.name for f in dataclasses.fields(value) if f.default is fields.get(f.name, ...)}
            changed = {name: field for name, field in fields.items() if name not in usual}
            return f"{self._object(type(value))}({self.arguments(changed)})"
        if type(value) in (SimpleNamespace, argparse.Namespace):
            return f"SimpleNamespace({self.arguments(vars(value))})"
        if isinstance(value, SimpleNamespace):
            return f"stand_in({type(value).__name__!r}, {self.arguments(vars(value))})"
        if type(value) in (torch.nn.Sequential, torch.nn.ModuleList):
            layers = "*" * (type(value) is torch.nn.Sequential) + self.source(list(value))
            return f"torch.nn.{type(value).__name__}({layers})"
        if (arguments := self.built.get(id(value), (None, None))[1]) is None:
            raise Indescribable
        return f"{self._object(type(value))}({arguments})"

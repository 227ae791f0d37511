"""Describes values without running the user's code: as JSON, or as an expression that makes their like."""

from __future__ import annotations

import math
import os
import sys
from types import FunctionType
from typing import Any

from . import places

MAX_ITEMS = 32
MAX_DEPTH = 4
MAX_EXPRESSION = 1500
MAX_SUMMED = 2**16
MAX_REMEMBERED = 20_000

identity = object.__hash__
"""As `id`, but without a call of the audit hook."""

built_with: dict[int, tuple[type, dict[str, str | None], dict[str, str]]] = {}
"""By a module's id: its class, its constructor's arguments as expressions, and the names that they need."""


class _Opaque(Exception):
    """No expression makes this value."""


def plain(value: Any, depth: int = 0) -> Any:
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, (str, os.PathLike)):
        return str(value)[:500]
    if isinstance(value, (list, tuple)) and depth < MAX_DEPTH:
        return [plain(item, depth + 1) for item in value[:MAX_ITEMS]]
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {str(key): plain(item, depth + 1) for key, item in list(value.items())[:MAX_ITEMS]}
    if (is_tensor(value) or type(value).__module__ == "numpy") and getattr(value, "shape", None) == ():
        return plain(value.item())
    if type(value).__module__ == "torch" and not hasattr(value, "shape"):  # a device or a dtype
        return str(value)
    return f"<{(value if isinstance(value, (type, FunctionType)) else type(value)).__name__}>"


def is_tensor(value: Any) -> bool:
    """True of an ordinary dense tensor that can be read now. Reading any other kind can have effects."""
    torch = sys.modules.get("torch")
    kind = type(value)
    if (
        kind.__name__ not in ("Tensor", "Parameter")
        or torch is None
        or not kind.__module__.startswith("torch")
    ):
        return False
    if value.layout != torch.strided or value.is_quantized or getattr(value, "is_nested", False):
        return False
    if value.device.type not in ("cpu", "cuda", "mps") or torch._C._get_tracing_state():
        return False
    transforms = getattr(getattr(torch._C, "_functorch", None), "peek_interpreter_stack", None)
    if transforms is not None and transforms() is not None:  # under vmap or grad
        return False
    return not (value.is_cuda and getattr(torch.cuda, "is_current_stream_capturing", bool)())


def expressions(arguments: dict[str, Any], needs: dict[str, str]) -> dict[str, str | None]:
    """Adds to `needs` the user's names that the expressions use."""
    found: dict[str, str | None] = {}
    for name, value in arguments.items():
        try:
            text = _expression(value, needs, 0)
            found[name] = text if len(text) <= MAX_EXPRESSION else None
        except _Opaque:
            found[name] = None
    return found


def _expression(value: Any, needs: dict[str, str], depth: int) -> str:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or kind in (bool, int, float, str):
        return repr(value)
    if depth > MAX_DEPTH:
        raise _Opaque
    if kind in (list, tuple, dict) or kind.__name__ == "Size":
        return _container(value, needs, depth + 1)
    if is_tensor(value):
        return _tensor(value)
    if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
        return _expression(value.item(), needs, depth + 1)
    if kind.__module__ == "torch" and kind.__name__ in ("dtype", "device"):
        return str(value) if kind.__name__ == "dtype" else "torch.device('cpu')"
    if isinstance(value, (type, FunctionType, type(len))):
        return _name(value, needs)
    return _instance(value, needs, depth + 1)


def _container(value: Any, needs: dict[str, str], depth: int) -> str:
    if len(value) > MAX_ITEMS:
        raise _Opaque
    if isinstance(value, dict):
        pairs = (f"{_expression(k, needs, depth)}: {_expression(v, needs, depth)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    items = ", ".join(_expression(item, needs, depth) for item in value)
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def _tensor(value: Any) -> str:
    shape, dtype, value = tuple(value.shape), str(value.dtype), value.detach()
    typed = "" if dtype in ("torch.float32", "torch.int64") else f", dtype={dtype}"
    if value.numel() == 0 or value.is_complex():
        return f"torch.randn({shape}).to({dtype})"
    if dtype == "torch.bool":
        return f"torch.ones({shape}{typed})" if bool(value.all()) else f"torch.rand({shape}) < 0.5"
    low, high = value.min().item(), value.max().item()
    if not value.is_floating_point():
        return f"torch.randint({low}, {high + 1}, {shape}{typed})"
    sizes = ", ".join(map(str, shape)) or "()"
    if low >= 0 and high <= 1 and bool(((value == 0) | (value == 1)).all()):
        return f"torch.randint({int(low)}, {int(high) + 1}, {shape}).to({dtype})"
    return f"torch.{'rand' if low >= 0 else 'randn'}({sizes}{typed})"


def _name(value: Any, needs: dict[str, str]) -> str:
    name, module = value.__name__, getattr(value, "__module__", None) or ""
    for owner in ("torch.nn", "torch.nn.functional", "torch"):
        if owner in sys.modules and vars(sys.modules[owner]).get(name) is value:
            return f"{owner}.{name}"
    file = places.user_file(getattr(sys.modules.get(module), "__file__", None) or "<")
    if file is None or getattr(value, "__qualname__", "") != name or not name.isidentifier():
        raise _Opaque
    needs[name] = file
    return str(name)


def _instance(value: Any, needs: dict[str, str], depth: int) -> str:
    kind = type(value)
    remembered = built_with.get(id(value))
    if kind.__name__ == "Sequential" and kind.__module__.startswith("torch"):
        return f"torch.nn.Sequential({', '.join(_expression(each, needs, depth) for each in value)})"
    if remembered is not None and remembered[0] is kind:
        if None in remembered[1].values():
            raise _Opaque
        needs.update(remembered[2])
        return f"{_name(kind, needs)}({', '.join(f'{k}={v}' for k, v in remembered[1].items())})"
    fields = getattr(kind, "__dataclass_fields__", None)
    held = object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else {}
    if fields is not None:
        name, held = (
            _name(kind, needs),
            {key: held[key] for key in fields if fields[key].init and key in held},
        )
    elif kind.__name__ in ("Namespace", "SimpleNamespace"):
        name = "types.SimpleNamespace"
    else:
        raise _Opaque
    pairs = (f"{key}={_expression(item, needs, depth)}" for key, item in held.items() if key.isidentifier())
    return f"{name}({', '.join(pairs)})"


def checksum(parameter: Any) -> float:
    flat = parameter.detach().reshape(-1)
    return float(flat[:: len(flat) // MAX_SUMMED + 1].abs().float().sum())

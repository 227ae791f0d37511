"""Checksums of what a call returned and did, and the messages for when they change."""

import inspect
import math
import numbers
from collections import Counter

import torch

from torchprobe.contracts.helpers import floats, tensors, uneven

MAX_PARTS = 4
_PART_NAMES = {
    "trained": "number of trained weights",
    "saved": "number of saved tensors",
    "checksum": "values of the weights",
    "probabilities": "probabilities that it samples from",
}


def checksum(value):
    """About the mean size of the elements. It moves if any of them does, or if two change places."""
    parts = [tensor.detach() for tensor in tensors(value)]
    parts = [
        (torch.view_as_real(t.resolve_conj()) if t.is_complex() else t).double().flatten() for t in parts
    ]
    if sum(map(len, parts)) == 0:
        return 0.0
    # The huge values of a mask must not drown the rest.
    flat = torch.cat(parts).nan_to_num(7, 1e9, -1e9).asinh()
    tilt = (flat @ uneven(flat) / len(flat) ** 0.5 + flat.mean()) / (flat.square().mean().sqrt() + 1e-30)
    return (flat.abs().mean() * (1 + tilt.atan() / 2)).item()


def checksum_by_name(named):
    """A checksum that ignores the order of the names. A large tensor is sampled."""
    kept = [tensor.detach() for name in sorted(named) for tensor in tensors(named[name])]
    return checksum([tensor.flatten()[:: 1 + tensor.numel() // 4096] for tensor in kept])


def _groups_of(optimizer, name):
    """The settings that are not the defaults. Those that all groups share stand beside its name."""
    usual = {key: p.default for key, p in inspect.signature(type(optimizer)).parameters.items()}
    groups = optimizer.param_groups
    chosen = [
        [
            f"{key}={group[key]}"
            for key in sorted({*group} & {*usual} - {"params"})
            if group[key] != usual[key]
        ]
        for group in groups
    ]
    shared = [text for text in chosen[0] if all(text in own for own in chosen)]
    found = {name: f"{type(optimizer).__name__}({', '.join(shared)})"}
    for index, own in enumerate(chosen):
        texts = [f"{len(groups[index]['params'])} tensors", *(text for text in own if text not in shared)]
        found[f"group {index}"] = ", ".join(texts)
    return found


def summary(value, name):
    """A number or a short text for each part of a value, by name. What has no steady account is left out."""
    if isinstance(value, torch.optim.Optimizer):
        return _groups_of(value, name)
    if isinstance(value, torch.nn.Module):
        return {name: checksum_by_name(value.state_dict())}
    if isinstance(value, bool | str):
        return {name: value} if len(str(value)) < 60 and "0x" not in str(value) else {}
    if isinstance(value, numbers.Real):
        exact = int(value) if isinstance(value, numbers.Integral) else float(value)
        return {name: exact if math.isfinite(exact) else "NaN" if math.isnan(exact) else "infinite"}
    if type(value).__name__ == "ndarray" and value.dtype.kind in "biuf":
        value = torch.tensor(value.astype(float).copy())
    if isinstance(value, dict | list | tuple):
        return _summary_of_items(value, name)
    return {name: checksum(value)} if tensors(value) else {}


def _summary_of_items(value, name):
    parts = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        parts.update(summary(item, f"{name}[{key}]") if isinstance(key, int | str) else {})
    return merged(dict(sorted(parts.items())), name)


def merged(parts, name):
    """The parts if they are few, or else one checksum of the numbers among them."""
    if len(parts) <= MAX_PARTS:
        return parts
    values = [parts[key] for key in sorted(parts) if not isinstance(parts[key], str)]
    return {name: checksum(torch.tensor(values, dtype=torch.float64))}


def operations(steps):
    """The recorded operations that compute new values, as in "gelu linear*2"."""
    counts = Counter(
        name.strip("_")
        for name, operands, results in steps
        if floats(operands) and floats(results) and not name.startswith(("__get", "_get"))
        if not results[0]._is_view() or name in ("linear", "matmul")
        if name not in ("clone", "contiguous", "detach", "to", "reshape", "float", "type_as")
    )
    return " ".join(name + f"*{count}" * (count > 1) for name, count in sorted(counts.items()))


def _counted(calls):
    return Counter({name: int(n or 1) for name, _, n in (word.partition("*") for word in calls.split())})


def changed_calls(before, now):
    """In words, how two lists of `operations` differ."""
    before, now = _counted(before), _counted(now)
    words = {
        "no longer calls": [name for name in before if name not in now],
        "now calls": [name for name in now if name not in before],
        "makes fewer calls of": [name for name in before - now if name in now],
        "makes more calls of": [name for name in now - before if name in before],
    }
    return [f"It {how} {', '.join(names[:4])}." for how, names in words.items() if names]


def _agree(before, now, floor):
    if isinstance(before, tuple) and isinstance(now, tuple) and len(before) == len(now):
        return all(_agree(*pair, floor) for pair in zip(before, now, strict=True))
    if isinstance(before, float) and isinstance(now, float):
        return math.isclose(before, now, rel_tol=1e-4, abs_tol=floor)
    return before == now


def rounded(value):
    if isinstance(value, tuple):
        return tuple(map(rounded, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value


def changed_parts(before, now, floor=0.0):
    """In words, how two summaries differ. Numbers under `floor` are rounding errors."""
    moved, steady = [], []
    for name in {**before, **now}:
        was, words = before.get(name), _PART_NAMES.get(name, name)
        if _agree(was, now.get(name), floor):
            steady.append(words)
        else:
            moved.append(f"The {words} changed (pinned: {was}; now: {rounded(now.get(name))}).")
    return moved[:3] + [f"The {' and the '.join(steady[:2])} did not."] * bool(moved and steady)

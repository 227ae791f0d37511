"""Decides whether a test's inputs can be trusted, or are a guess. A failure on a guess is only a warning.

Each function here answers for one `Aspect`, and gives True if that aspect is beyond doubt.
"""

import re
from collections.abc import Callable, Iterable

import torch

from torchprobe.deduce import construct, project, roles, setting_rules
from torchprobe.deduce.subject import NOT_CALLED, Subject
from torchprobe.schema import Aspect, Provenance


def _deduced(subject: Subject) -> list[str]:
    return subject.inputs_where(lambda value: not value.known)


def _runs_by_a_fluke(subject: Subject) -> bool:
    """Whether the example may run only by broadcasting: an axis is tiny, or the output ignores the batch."""
    sizes = subject.example.symbols
    if any(size < 3 for name, size in sizes.items() if name != "batch"):
        return True
    if subject.kind == "action" or subject.hints.names_batch or not subject.weights:
        return False
    return subject.main_output.dim() > 0 and subject.outputs.follows.get("batch") == []


def _takes_the_batch_for_one_sample(subject: Subject) -> bool:
    """Whether the code puts an axis of one before our batch. For a recurrent layer's state that is normal."""
    if (
        subject.kind == "action"
        or subject.hints.names_batch
        or subject.inputs_where(lambda v: v.known == "declared")
    ):
        return False
    return subject.outputs.shape[:2] == (1, "batch") and not subject.ran(r"(?i)rnn|lstm|gru")


def _layout(subject: Subject) -> bool:
    """The code or its docs give the axes, or its own layers take only such a layout."""
    inputs = subject.example.inputs
    data = [
        name for name in _deduced(subject) if inputs[name].role == "data" and name not in subject.hints.inputs
    ]
    if (_deduced(subject) and _runs_by_a_fluke(subject)) or _takes_the_batch_for_one_sample(subject):
        return False
    # Several inputs that fit at one length alone may fit by broadcasting.
    is_rigid = (
        "length" in subject.example.symbols
        and subject.kind != "action"
        and "length" not in subject.outputs.free
    )
    if is_rigid and len(subject.float_inputs) > 1 and not set(_deduced(subject)) <= subject.hints.documented:
        return False
    if not data:
        return True
    lead = next(value.shape for value in inputs.values() if value.is_tensor)
    if any(inputs[name].shape != lead for name in data):
        return False
    convolves = any(isinstance(layer, torch.nn.modules.conv._ConvNd) for layer in subject.layers.values())
    if subject.hints.loose or subject.hints.names_batch or convolves:
        return True
    # Dense layers take any leading axes, and a program may call its own on one sample at a time.
    takes_a_vector = all(type(layer) is torch.nn.Linear for layer in _weighted_layers(subject))
    if takes_a_vector and not subject.is_loss and project.is_a_program(subject.code):
        return False
    return len(lead) < 4 and bool(subject.weights or subject.is_loss)


def _weighted_layers(subject: Subject) -> list[torch.nn.Module]:
    return [layer for layer in subject.layers.values() if list(layer.parameters(recurse=False))]


def _precision(subject: Subject) -> bool:
    """A library's callers may use any precision. A program uses only those that it names."""
    return not project.is_a_program(subject.code) or project.uses_other_precisions(subject.code)


def _masks(subject: Subject) -> bool:
    """The docs say what each mask means, or the code at hand applies it and we tried each meaning."""
    for name in (name for name in _deduced(subject) if subject.example.inputs[name].role == "mask"):
        documented = (
            name in subject.hints.documented or roles.documented_polarity(subject.code, name) is not None
        )
        if not documented and not subject.ran(
            rf"masked_fill|where\(|key_padding_mask|[*&+~] ?\(?{name}\b|\b{name}\b.* [*&] "
        ):
            return False
    return True


def _values(subject: Subject) -> bool:
    """Any real numbers will do for a layer's features or a loss's scores. Other inputs may have a range."""
    inputs = subject.example.inputs
    plain = [
        name
        for name in subject.float_inputs
        if name in _deduced(subject) and name not in subject.hints.documented
    ]
    alike = len({(inputs[name].shape, inputs[name].fill) for name in plain}) <= 1
    return (
        not plain
        or bool(subject.weights)
        or subject.is_loss
        or (alike and len(plain) <= 2 and subject.is_layer_part)
    )


def _settings(subject: Subject) -> bool:
    if subject.example.origin_is_known:
        return True
    texts = subject.example.settings
    blind = [
        p
        for p in construct.parameters(subject.code)
        if p.name in texts and setting_rules.is_unexplained(subject.code, p)
    ]
    return not (
        blind
        or subject.example.setup
        or any(re.match(r"stand_in|\[torch\.nn|\[?StandIn", text) for text in texts.values())
    )


def _parts(subject: Subject) -> bool:
    """No layer or object among the arguments was made up by us."""
    given = [] if subject.example.origin_is_known else list(subject.example.settings.values())
    given += [value.text for value in subject.example.inputs.values() if not value.known]
    return not any(re.search(r"torch\.nn\.|^\[?([A-Z]\w*|imported)\(", text) for text in given)


def _stand_ins(subject: Subject) -> bool:
    """No argument is a `StandInLayer`, which ignores most of its input and so makes results meaningless."""
    example = subject.example
    given = [] if example.origin == "declared" else list(example.settings.values())
    given += [value.text for value in example.inputs.values() if value.known != "declared"]
    return not any("StandIn" in text for text in given)


_BEYOND_DOUBT: dict[Aspect, Callable[[Subject], bool]] = {
    "layout": _layout,
    "masks": _masks,
    "values": _values,
    "settings": _settings,
    "parts": _parts,
    "precision": _precision,
    "stand-ins": _stand_ins,
    "use": lambda subject: not project.is_a_program(subject.code),
}


def provenance(subject: Subject, aspects: Iterable[Aspect]) -> Provenance:
    relevant = [aspect for aspect in aspects if subject.kind not in NOT_CALLED or aspect == "settings"]
    if (relevant and subject.is_degenerate) or not all(_BEYOND_DOUBT[aspect](subject) for aspect in relevant):
        return "guessed"
    sources = {value.known for value in subject.example.inputs.values()}
    return "declared" if sources == {"declared"} else "observed" if sources == {"observed"} else "certain"

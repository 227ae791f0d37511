"""Checks that a call leaves no state that changes the next call, or that grows without end."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import ALL_FINDING_KINDS, Category
from torchprobe.checks.drafting import RawCode, across, bind, promised, resized
from torchprobe.contracts import state
from torchprobe.contracts.helpers import copied, graph, same, stored, tensors
from torchprobe.deduce.code import line_at
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Place, Test

category = Category("Memory and state", "memory-or-state", rank=38)

_STORES = (
    r"if .*(not in|is None|is not None| in self| [<>!]=? ).*self\."
    r"|if .*self\.\w+.*(is None|is not None|[<>!]=?)",
    r"self\.[\w.]+(\[.*\])? *[-+*]?= ",
    r"\.(append|extend)\(|register_\w*hook",
    r"\w_\(",
)
_STATEFUL = (
    r"stateful|streaming|(across|between) (\w+ )?(calls|chunks|segments|steps|batches)"
    r"|carr(y|ies|ied) over|kv.?cache|memory bank|queue|accumulat|membrane|previous (call|segment|chunk)"
)


def _keeps_state(subject: Subject) -> bool:
    """Whether a call could leave something behind; if not, these tests would have nothing to find."""
    writes = "inplace" in subject.training_run.clues.found or "inplace" in subject.run.clues.found
    return writes or subject.ran(
        r"(self|cls)\.[\w.]+(\[.*\])? *[-+*]?= |\] = |\.(append|extend|update|setdefault|add)\("
        r"|register_|setattr|cache|global "
    )


def _place(subject: Subject) -> Place:
    return subject.likely_line(r"\bkey = |cache_key ?=", *_STORES)


def _meant(subject: Subject) -> bool:
    per_call = subject.code.docs_match(r"independent|stateless|each (call|sequence) starts|from (a )?zero")
    counts_calls = subject.ran(r"self\.\w+ \+= 1\s*$")
    return not per_call and (
        counts_calls
        or subject.code.docs_match(_STATEFUL)
        or subject.code.body_matches(r"def (reset(?!_param)|clear|init_hidden|detach)")
    )


def _is_there_to_change_state(subject: Subject) -> bool:
    """Whether a method gives another result for the same call. Then it is an update step, not a cache."""
    return subject.kind == "method" and not bind(state.earlier_calls_do_not_matter).passes(subject)


def _learns_from_each_call(subject: Subject) -> bool:
    """Whether a repeated call still changes the `state_dict`. `modes` judges such state."""
    if not subject.has_model or not _keeps_state(subject):
        return False
    model, states = subject.model(), []
    for _ in range(2):
        subject.evaluator.call(model, subject.inputs())
        states.append(copied(dict(model.state_dict())))
    return not same(*states)


@category.check("module", "method", "function")
def used_equals_fresh(subject: Subject) -> Iterator[Test]:
    if _is_there_to_change_state(subject) or subject.starts_from_the_data:
        return
    variants = [Variant()]
    if _keeps_state(subject):
        variants += [variant for variant in subject.variants if variant.arguments and not variant.options]
        variants += [resized(**{name: size}) for name, size in subject.outputs.free.items()]
        variants += [
            resized(**{n: 2})
            for n in subject.outputs.free
            if subject.evaluator.try_call(subject.example.with_sizes(**{n: 2})).ok
        ]
    ground = promised(not _meant(subject) and not _learns_from_each_call(subject))
    yield bind(state.earlier_calls_do_not_matter).test(
        "Put everything that the stored value depends on in its key, or compute it afresh.",
        "Is it meant to carry state from one call to the next?",
        if_wrong=ground,
        if_crash=ground if _keeps_state(subject) else "unfounded",
        when="when it has been called before",
        place=_place(subject),
        explains=(
            "batch-mixing",
            "mask-or-causality",
            "registration",
            "formula",
            "mode",
            "autograd",
            "shape",
            "memory-or-state",
        ),
        cases=across(variants),
    )


@category.check("module", "method")
def caches_follow_the_model(subject: Subject) -> Iterator[Test]:
    if (
        not _keeps_state(subject)
        or _meant(subject)
        or _is_there_to_change_state(subject)
        or subject.starts_from_the_data
        or _learns_from_each_call(subject)
    ):
        return
    if subject.weights:
        yield bind(state.nothing_stale_outlives_new_weights).test(
            "Drop the stored value in `train()` and on loading, or compute it afresh.",
            place=_place(subject),
            explains=("registration", "autograd"),
        )
    elif subject.float_inputs:
        yield bind(state.earlier_calls_do_not_matter, dtype=torch.bfloat16).test(
            "Put the dtype in the cache's key.",
            "Is it meant to be used in two precisions?",
            suffix="in_another_dtype",
            relies_on=("precision",),
            place=_place(subject),
        )


@category.check("module")
def memory_is_steady(subject: Subject) -> Iterator[Test]:
    collects = subject.code.docs_match(r"history|record|collect|queue|bank|accumulat|kv.?cache|append")
    collects = collects and not subject.code.docs_match("most recent|latest|last (call|forward|batch)")
    graphs = any(tensor.grad_fn for tensor in tensors(stored(subject.training_run.model)))
    # State that a set-up call or a reset is in charge of is the caller's to clear.
    managed = subject.code.body_matches("def (reset|clear|detach)(?!_param)") or subject.example.setup
    yield bind(state.training_steps_do_not_pile_up).test(
        "Store it with `.detach()`, or update it under `torch.no_grad()`; replace it, do not add to it.",
        "Is the caller meant to clear it?",
        if_wrong=promised(
            not ((collects and not graphs) or (_meant(subject) and managed) or subject.ran("cache"))
        ),
        if_crash=promised(not managed and not subject.code.docs_match("cache")),
        crash_pattern="second time|inplace operation",
        when="at the second training step",
        place=subject.likely_line(*_STORES[1:]),
        explains=("autograd", "registration", "memory-or-state"),
        cases=across(
            [v for v in subject.variants if not v.name or (v.is_significant and _keeps_state(subject))]
        ),
    )


@category.check("module", once=True)
def no_graph_in_buffers(subject: Subject) -> Iterator[Test]:
    if (
        not _keeps_state(subject)
        or not subject.accepts_grad
        or subject.code.body_matches("weight_norm|spectral_norm")
    ):
        return
    attached = " ".join(name for name, value in stored(subject.training_run.model).items() if graph(value))
    in_buffer = any(buffer.grad_fn for buffer in subject.training_run.model.buffers())
    statistic = re.search(r"running|ema|avg|average|stat(s|istic)|queue|bank|history|count|usage", attached)
    for_show = subject.code.docs_match(
        r"(for|later) (\w+ )?(logging|inspect|visuali|monitor|plot|diagnos|debug)"
    )
    yield bind(state.stored_tensors_hold_no_graph).test(
        "Store it with `.detach()`.",
        "Is a gradient meant to flow through it later?",
        if_wrong=promised(
            "cache" not in attached
            and (in_buffer or statistic or (for_show and not subject.code.docs_match("aux|regulari")))
        ),
        place=subject.likely_line(*_STORES[1:]),
    )


@category.check("module", "object", "action", once=True)
def instances_are_separate(subject: Subject) -> Iterator[Test]:
    held = {**vars(type(subject.run.model)), **getattr(subject.run.model, "__dict__", {})}
    writes = r"\.{}(\[.*\] = |\.(append|add|update|setdefault)\()"
    names = [n for n, v in held.items() if isinstance(v, list | dict | set) and subject.ran(writes.format(n))]
    if names:
        yield bind(state.instances_share_no_state, names=names).test(
            "Create it in `__init__`, anew for each instance.",
            if_wrong=promised(not subject.code.docs_match(r"shared (by|across|between|among)")),
            place=subject.likely_line(rf"^\s*{names[0]}\b.*=", rf"self\.{names[0]} *="),
        )


@category.check("module", "object", once=True)
def reset_resets(subject: Subject) -> Iterator[Test]:
    for name in ("reset", "reset_state", "reset_states", "reset_cache", "clear", "clear_cache"):
        if (
            _keeps_state(subject)
            and not subject.example.setup
            and (block := next(subject.code.methods(name), None))
        ):
            yield bind(state.earlier_calls_do_not_matter, reset=name).test(
                "Clear every piece of state there.",
                suffix=f"after_{name}",
                if_wrong=promised(
                    not subject.random and not re.search(r"init\.|normal_|uniform_|rand", block.text),
                    "unfounded",
                ),
                place=Place(block.file, block.node.lineno),
            )


@category.check("module", "function", once=True)
def defaults_stay_empty(subject: Subject) -> Iterator[Test]:
    if subject.code.empty_defaults:
        lines = [place for place in subject.code.places if re.search(r"def .*= ?(\[\]|\{\})", line_at(place))]
        defaults = RawCode(f"[{', '.join(subject.code.empty_defaults)}]")
        yield bind(state.default_arguments_stay_empty, defaults=defaults).test(
            "Default to None, and make a new one inside.",
            if_wrong=promised(not subject.code.body_matches(r"(cache|memo)\w* ?= ?\{\}[,)]")),
            place=lines[0] if lines else None,
            explains=ALL_FINDING_KINDS,
        )

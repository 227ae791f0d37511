"""Checks that later positions of a sequence do not affect earlier outputs."""

import re
from collections.abc import Iterator

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import BoundContract, across, bind, first_passing, promised
from torchprobe.contracts import masks
from torchprobe.deduce.code import file_text
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant, trial
from torchprobe.schema import Test

category = Category("Causality", "mask-or-causality", rank=52)

_CAUSAL = (
    r"(?<!non-)(?<!non )(?<!non)(?<!not )(?<!a)causal|auto.?regressive|look.?ahead"
    r"|(no|not|never|cannot|without)\W+(\w+\W+){0,4}future"
    r"|only\W+(\w+\W+){0,4}(past|previous|earlier|preceding)"
)


def _readings(subject: Subject) -> Iterator[BoundContract]:
    """The causality contract, bound once for each axis that could be time."""
    inputs = subject.example.inputs
    axes = [name for name in ("length", "depth", "height", "width") if subject.outputs.follows.get(name)]
    for axis in axes if axes[:1] == ["height"] else axes[:1]:
        carriers = subject.inputs_where(lambda value: value.role not in ("mask", "positions"))
        moving = [
            n for n in carriers if inputs[n].shape.count(axis) == 1 and not re.match("memory|enc|context", n)
        ]
        size, position = subject.example.sizes[axis], subject.outputs.follows[axis][0]
        stride = max(round(size / max(subject.main_output.shape[position], 1)), 1)
        if (
            moving
            and len(subject.outputs.follows[axis]) == 1
            and (axis in subject.outputs.shape or stride > 1)
        ):
            facts = {
                "axis": position,
                "stride": stride,
                "rounds_up": subject.main_output.shape[position] * stride > size,
            }
            yield bind(masks.future_does_not_reach_the_past, names=moving, size=axis, **facts)


def _companions(subject: Subject, switched: Variant) -> list[Variant]:
    """The causal variant with each value of each text option, since causality may need another norm, say."""
    text = file_text(subject.code.entry.file)
    return [
        Variant({**switched.options, name: repr(choice)})
        for name, value in subject.settings.items()
        if isinstance(value, str) and subject.variant(name, "").options
        for choice in dict.fromkeys(re.findall(rf"\b{name} == ['\"](\w+)", text))
    ]


@category.check(*CALLABLES)
def causality(subject: Subject) -> Iterator[Test]:
    pattern = r"(is_|use_)?(causal|autoregressive)\w*"
    switches = [
        name
        for name, value in subject.settings.items()
        if re.fullmatch(pattern, name) and type(value) is bool
    ]
    given = subject.inputs_where(
        lambda value: value.fill == "triangle" and value.shape[-1] == value.shape[-2]
    )
    builds = subject.ran(r"\btri[lu]_?\(|is_causal=True|[cC]homp|subsequent_mask") and not subject.ran(
        "indices"
    )
    stated = subject.code.title_matches(_CAUSAL + "|gpt")
    declared = stated or (
        subject.code.docs_match(_CAUSAL) and not subject.inputs_where(lambda value: value.role == "mask")
    )
    if (
        subject.is_loss
        or subject.code.name_matches("masks?$")
        or not (switches or given or declared or builds)
    ):
        return
    readings, choices = list(_readings(subject)), []
    if switches and not given:
        switched = Variant() if subject.settings[switches[0]] else subject.variant(switches[0], "True")
        choices = _companions(subject, switched)[:6] if switched.options and readings else []
        tried = [switched, *choices] if choices else []
        switched = next((variant for variant in tried if readings[0].passes(subject, variant)), switched)
        variants = [switched] * trial(subject.evaluator, subject.example, switched).attempt.ok
    else:
        # A switch may be there to turn causality off.
        others = [
            v
            for v in subject.same_layout_variants[1:]
            if v.is_significant and not v.label.endswith(("=True", "=False", "=None"))
        ]
        variants = [
            Variant(),
            *(v for v in others if not re.search("causal|bidir|stride|look|future", v.name)),
        ]
    if readings and variants:
        sequential = subject.code.title_matches(
            "att|decoder|transformer|conv|tcn|temporal|lm"
        ) or subject.code.docs_match("causal")
        # Of several sequences, we cannot tell which one is generated.
        several = (
            len(
                subject.inputs_where(
                    lambda value: (
                        value.role in ("data", "ids", "state", "condition") and "length" in value.shape
                    )
                )
            )
            > 1
        )
        yield first_passing(subject, readings, variants[0]).test(
            "Pad on the left only, mask strictly above the diagonal, and take no statistics over time.",
            "Is it meant to be causal?",
            if_wrong="suggested"
            if choices
            else promised(switches or stated or (sequential and not several), "unfounded"),
            relies_on=("layout", "masks") if given else ("layout",),
            place=subject.likely_line(r"tri[lu]", r"pad\w* ?=", r"[nN]orm\w*\(|\.mean\(", r"causal|mask"),
            explains=("formula", "mask-or-causality"),
            cases=across(variants),
        )


@category.check("function", once=True)
def causal_mask(subject: Subject) -> Iterator[Test]:
    square = (
        subject.main_output.dim() >= 2 and subject.main_output.shape[-1] == subject.main_output.shape[-2] > 2
    )
    switched_off = any("causal" in name and not value for name, value in subject.settings.items())
    if (
        not square
        or not subject.code.name_matches("mask")
        or subject.inputs_where(lambda _: True)
        or switched_off
    ):
        return
    window = subject.code.docs_match("window|band|local")
    if subject.code.title_matches(_CAUSAL + "|subsequent|future") or (
        window and subject.code.docs_match(_CAUSAL + "|before it|preceding|previous")
    ):
        other_shape = subject.code.docs_match(
            "after|following|both|either|chunk|block|global|prefix|strict|offset|past_|cache"
        )
        yield bind(masks.mask_hides_the_future, window=window).test(
            "Use `tril()` for what is visible, or `triu(1)` for what is hidden.",
            if_wrong=promised(not other_shape, "unfounded"),
            place=subject.likely_line("abs|tri[lu]|[<>]"),
        )


@category.check("module", "function", once=True)
def pieces(subject: Subject) -> Iterator[Test]:
    carriers = subject.inputs_where(lambda value: "length" in value.shape)
    if (
        len(carriers) != 1
        or subject.outputs.shape.count("length") != 1
        or subject.random
        or not subject.finder
    ):
        return
    positions = subject.code.title_matches("rotary|rope|position|sinus") and not subject.code.title_matches(
        "attention"
    )
    returns_state = isinstance(subject.run.output, tuple) and len(subject.run.output) == 2
    streams = subject.code.docs_match(
        "causal|decod|stream|recurrent|lstm|gru|rnn"
    ) or subject.code.body_matches(r"causal|tri[lu]\(")
    for name, parameter in subject.finder.parameters.items():
        offset = positions and bool(re.fullmatch(r"\w*offset|start_pos", name))
        if offset or (
            returns_state and parameter.default is None and re.search(r"cache|past|state|hidden|^hx?$", name)
        ):
            facts = {
                "x": carriers[0],
                "carrier": name,
                "axis": subject.outputs.shape.index("length"),
                "offset": offset,
            }
            yield bind(masks.pieces_equal_the_whole, **facts).test(
                "Shift the positions and the causal mask by the length of what came before.",
                suffix=f"with_{name}",
                if_wrong=promised(
                    offset or (streams and not subject.code.body_matches("bidirect")), "unfounded"
                ),
                relies_on=("layout",),
                place=subject.likely_line("tri[lu]|is_causal", "arange", name),
                kind="formula" if offset else "",
            )


@category.check("module", "method")
def cached_generation(subject: Subject) -> Iterator[Test]:
    for name, parameter in subject.finder.parameters.items() if subject.finder else ():
        if "cache" in name and type(parameter.default) is bool:
            yield bind(masks.cache_changes_no_result, switch=name).test(
                "Shift the positions and the causal mask by the length of the cache.",
                suffix=name,
                if_wrong=promised(name.startswith(("use", "cache", "kv", "with"))),
                place=subject.likely_line(rf"\b{name}\b"),
            )


@category.check("module", "function", once=True)
def episodes(subject: Subject) -> Iterator[Test]:
    dones = [
        name
        for name in subject.inputs_where(lambda value: value.role == "flags")
        if re.match("done|termina", name)
    ]
    rewards = [name for name in subject.float_inputs if name.startswith("reward")]
    if not dones or not rewards or not subject.code.title_matches("return|advantage|gae|discount"):
        return
    shape = subject.example.inputs[rewards[0]].shape
    alike = (
        subject.example.inputs[dones[0]].shape == shape
        and subject.main_output.shape == subject.run.inputs[rewards[0]].shape
    )
    if "length" in shape and alike:
        yield bind(masks.rewards_stay_within_their_episode, rewards=rewards[0], dones=dones[0]).test(
            "Multiply every term that is carried back by `1 - done`.",
            relies_on=("layout",),
            place=subject.likely_line(r"lam|gamma"),
        )

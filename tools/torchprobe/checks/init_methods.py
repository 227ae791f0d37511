"""Checks that the code's own initialisation takes effect, with the values and scale in its docs."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import across, bind, first_passing, promised
from torchprobe.contracts import weights
from torchprobe.deduce.code import file_text, line_at, named_parameters
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.tracing import LineLog
from torchprobe.schema import Place, Test

category = Category("Initialisers", "initialisation", rank=29)

MIN_WEIGHTS = 48
_NUMBER = r"(0?\.\d+|1e-\d)"
_SCHEMES = {"He": r"\bhe[ -](init|normal|uniform)|kaiming", "Xavier": "xavier|glorot", "LeCun": "lecun"}
_ARGUMENT = r"(?:[^(),=]|\([^()]*\))+"
_ONE_NUMBER = (
    rf"(?:init\.(normal|uniform)_\({_ARGUMENT}, |(?<!init)\.(normal|uniform)_\()(?![01]\.?0?\)){_ARGUMENT}\)"
)
_RESCALED = r"equali[sz]ed|run.?time|\bgain|scaled (down )?by|depth|residual|sqrt\(5\)"


def _matrices(subject: Subject) -> list[str]:
    weights = subject.build().named_parameters()
    return [name for name, w in weights if w.dim() > 1 and w.numel() >= MIN_WEIGHTS and w.max() > w.min()]


def _documented_scale(subject: Subject) -> str | float | None:
    text = " ".join(subject.code.prose.split())
    if found := re.search(
        rf"(?i)\bN(?:ormal)?\(0, ?{_NUMBER}|\b(?:std|standard deviation)(?: of| ?=)? ?{_NUMBER}", text
    ):
        is_of_weights = found[1] or re.search("(?i)init|drawn|start", text)
        return float(found[1] or found[2]) if is_of_weights and not subject.code.docs_match("noise") else None
    by_hand = not subject.code.docs_match(_RESCALED) and not subject.code.body_matches("kaiming_|xavier_")
    return next(
        (title for title, pattern in _SCHEMES.items() if by_hand and subject.code.docs_match(pattern)), None
    )


@category.check("module", once=True)
def documented_scale(subject: Subject) -> Iterator[Test]:
    scale = (
        _documented_scale(subject)
        if subject.weights and subject.code.body_matches(r"normal_|uniform_|randn?\(|\.apply\(")
        else None
    )
    # The docs may speak of any one of its weights.
    if scale and (names := _matrices(subject)[:12]):
        readings = [
            bind(weights.weight_starts_at_the_documented_scale, name=name, scale=scale) for name in names
        ]
        yield first_passing(subject, readings).test(
            "Draw it with that standard deviation.",
            place=subject.likely_line(r"normal_|uniform_|randn?\(", among=subject.code.places),
        )


@category.check("module", once=True)
def centred(subject: Subject) -> Iterator[Test]:
    for place in subject.code.places:
        if found := re.search(_ONE_NUMBER, line_at(place)):
            if names := [
                name for name in _matrices(subject) if name.split(".")[0] in line_at(place)
            ] or _matrices(subject):
                yield bind(
                    weights.weights_start_around_zero, names=names[:6], normal="normal" in found.groups()
                ).test("Name the argument: `std=`, or give both bounds.", place=place)
            return


@category.check("module", once=True)
def initialiser_is_used(subject: Subject) -> Iterator[Test]:
    if (
        not subject.weights
        or len(subject.code.value.__mro__ if subject.code.kind == "module" else range(9)) > 3
    ):
        return
    for name in vars(subject.code.value):
        block = subject.code.blocks[0].method(name)
        is_initialiser = re.fullmatch(
            r"_?(reset_parameters|init(ialize)?_(weights|parameters)|weights_init)", name
        )
        if block and is_initialiser and not re.search(rf"\.{name}\b|\.apply\(", file_text(block.file)):
            each_layer = bool(named_parameters(getattr(subject.code.value, name)))
            stated = subject.code.docs_match("initiali[sz]ed|xavier|kaiming|glorot|orthogonal")
            yield bind(weights.new_model_is_initialised_by, name=name, each_layer=each_layer).test(
                f"Call `{name}` at the end of `__init__`.",
                f"Is the caller meant to call `{name}`?",
                suffix=name.strip("_"),
                if_wrong=promised(name.startswith("_") or stated),
                place=Place(block.file, block.node.lineno),
            )


@category.check("module", once=True)
def initialiser_has_effect(subject: Subject) -> Iterator[Test]:
    if not subject.weights or not re.search(r"\binit\.", subject.code.blocks[0].text):
        return
    own = {place for place, _ in subject.code.blocks[0].statements}
    with LineLog(subject.code.owns) as log:
        subject.build()
    ran = "".join(line_at(Place(*line)) for line in log.lines if line in own)
    # Only what is called through `torch.nn.init` can be watched there.
    called = r"\binit\.((?:xavier|orthogonal|trunc_normal|kaiming_normal|normal|zeros|constant)\w*_)\("
    if vars(subject.code.module).get("init", torch.nn.init) is not torch.nn.init:
        return
    applies = re.search(r"\.apply\(|in self\.(modules|children)\(", ran) and not subject.code.body_matches(
        r"isinstance\(\w+, \(?nn\.\w+,"
    )
    unmatched = applies and not re.search(r"(normal|uniform)_\(", ran)
    names = re.findall(called, ran) or (
        re.findall(called, subject.code.blocks[0].text)[:1] if unmatched else []
    )
    for name in list(dict.fromkeys(names))[:3]:
        yield bind(weights.initialiser_takes_effect, name=name).test(
            "Apply it to the parameter itself, after any general initialisation.",
            suffix=name.strip("_"),
            place=subject.likely_line(name, among=subject.code.places),
        )


@category.check("module", once=True)
def special_weights(subject: Subject) -> Iterator[Test]:
    """A general initialiser tends to overwrite the weights that need values of their own."""
    if not re.search(pattern := r"(normal|uniform)_\(", file_text(subject.code.entry.file)):
        return
    place = subject.likely_line(pattern, among=subject.code.places)
    if subject.code.body_matches("padding_idx") and any(
        isinstance(layer, torch.nn.Embedding) for layer in subject.layers.values()
    ):
        yield bind(weights.padding_embedding_starts_at_zero).test(
            "Zero that row again after initialising the table.",
            place=place,
            cases=across([v for v in subject.variants if not v.name or (v.options and "pad" in v.name)]),
        )
    norms = (
        n
        for n, x in subject.layers.items()
        if type(x).__module__.startswith("torch.nn") and "Norm" in type(x).__name__
    )
    if names := [name for name in norms if name and f"{name}.weight" in subject.weights]:
        yield bind(weights.norm_gains_start_positive, names=names[:4]).test(
            "Draw it around 1, or leave it at 1.", place=place
        )


@category.check("module", once=True)
def documented_start(subject: Subject) -> Iterator[Test]:
    text = " ".join(subject.code.summary.split()).lower()
    for name in subject.weights if not re.search("log|exp|sigmoid|softplus", subject.code.body) else ():
        word = name.split(".")[0].lower()
        said = re.search(
            rf"\b{word}\W+(?:[\w']+\W+){{0,5}}?(?:initiali[sz]ed|starts?) (?:out )?(?:to|at|as"
            r"|with) (?:all )?(zeros?|ones?|-?\d[\d.e-]*\d|\d)\b(?! ?[/*+-])",
            text,
        )
        if said and (name == word or (said[1].startswith(("zero", "0")) and name.count(".") == 1)):
            value = (
                0.0 if said[1].startswith("zero") else 1.0 if said[1].startswith("one") else float(said[1])
            )
            yield bind(weights.weight_starts_as_documented, name=name, value=value).test(
                "Set it last, after any general initialisation.",
                suffix=name.replace(".", "_"),
                place=subject.likely_line(r"\.apply\(", word, among=subject.code.places),
            )

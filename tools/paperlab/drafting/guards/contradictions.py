"""Objects if the run names another split, model size, switch or data set than the claim does."""

import re
from collections.abc import Iterable, Iterator

from paperlab.claims.schema import Claim
from paperlab.drafting.candidates.index import NamedReading
from paperlab.drafting.guards.log_words import LogWords, Remark, Words, is_from_a_log, remark_of
from paperlab.drafting.likeness import likeness, tokens
from paperlab.drafting.pairing.dataset_names import names_in
from paperlab.drafting.pairing.profiles import NAMING_FLAG
from paperlab.measuring.measurer import metric_of
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.names.subjects import subject_of
from paperlab.outputs.reading import Statement

MAX_PARTS = 20  # folds, shards or runs

_PART = re.compile(r"[A-Za-z] (\d{1,2})(?:/| of )(\d{1,2})(?![\w./])")


def contradiction(claim: Claim, own: NamedReading, log: LogWords) -> str:
    checks = (_other_split, _other_number, _switched_off, _other_subject, _other_metric)
    if remark := next((one for check in checks for one in check(claim, own, log)), None):
        return f"{remark}, which does not fit the claim."
    return _unfinished(log)


def is_named(label: str, own: NamedReading, log: LogWords) -> bool:
    return likeness(label, tuple(token for place, _ in own.places for token in place)) > 0.5 or log.names(
        label
    )


def _other_split(claim: Claim, own: NamedReading, log: LogWords) -> Iterator[Remark]:
    wanted = next(filter(None, (parse_name(text).split for text in (claim.metric, *claim.of))), "")
    if wanted == "train" or (not wanted and own.metric in ("loss", "time", "")):
        return
    fitting = ("test", "validation", "held-out") if wanted in ("", "held-out") else (wanted, "held-out")
    if wanted == "test" and not own.split and is_from_a_log(own.reading):
        yield from (
            one
            for one in log.remarks
            if one.statement.file and "validation" in map(known.SPLITS.get, tokens(str(one.statement)))
        )
    fields = (one.partition("=") for one in own.reading.context if "=" in one)
    around = [remark_of(Statement(own.reading.file, None, value, field)) for field, _, value in fields]
    # `train_split=train` chooses nothing.
    naming = [
        one
        for one in (*around, *log.remarks)
        if one.split and one.split != parse_name(one.statement.field).split
    ]
    if own.split in fitting:  # its own name is believed, unless a setting says what is evaluated on
        naming = [one for one in naming if _chooses_a_split(one.statement.field)]
    settings = [one for one in naming if one.is_setting]
    yield from () if any(one.split in fitting for one in settings) else settings
    sentences, line = [one for one in naming if not one.is_setting], own.reading.points[-1].line or 0
    before = [one for one in sentences if (one.statement.line or 0) <= line]
    yield from (one for one in (before or sentences)[-1:] if one.split not in fitting)


def _chooses_a_split(field: str) -> bool:
    return parse_name(field).split in ("test", "held-out") or tokens(field) == ("split",)


def _other_number(claim: Claim, own: NamedReading, log: LogWords) -> Iterator[Remark]:
    """ResNet-18 for ResNet-50, or `k=10` for Recall@20."""
    told = _words_in((*own.reading.labels, *own.reading.context, own.reading.file)) | log.words
    lacking = _words_in((claim.metric, claim.group, *claim.of)) - told
    numbered = [word for word in lacking if anchor_of(word) not in (None, "", *known.ROUTINE)]
    anchors = {anchor_of(word) for word in numbered if not _has_number(word, told)}
    if not anchors.isdisjoint((parse_name(claim.metric).metric, "top")):
        anchors |= {"k", "topk"}
    # The code may have another name for a setting of the cell, so any printed setting could be that one.
    has_setting = any(
        anchor_of(word) in anchors & known.SETTINGS for word in _words_in((claim.metric, *claim.of))
    )
    is_top_one = bool(re.search(r"(?i)top.?1\b", claim.metric)) and "1" not in own.key
    for one in log.remarks if anchors or is_top_one else ():
        theirs = set(map(anchor_of, one.words)) - {None}
        is_unknown = (
            has_setting and one.statement.file and "." not in one.statement.text and theirs - known.ROUTINE
        )
        if theirs & anchors or is_unknown or (is_top_one and one.words & {"topk#5", "top#5", "k#5"}):
            yield one


def _has_number(word: str, told: Words) -> bool:
    """`noise=0.4` is "40% noise", and `k=20` is "Recall@20"."""
    ours, *theirs = (
        float(one.partition("#")[2].rstrip("%"))
        for one in (word, *told)
        if anchor_of(one) not in (None, *known.ROUTINE)
    )
    return any(abs(ours - scale * other) < 1e-9 for other in theirs for scale in (1, 100, 0.01))


def _switched_off(claim: Claim, own: NamedReading, log: LogWords) -> Iterator[Remark]:
    told = _words_in((*own.reading.labels, *own.reading.context, own.reading.file)) | log.words
    off = {f"!{word}" for word in _words_in((claim.metric, *claim.of)) - told}
    return (one for one in log.settings if off & one.words)


def _other_subject(claim: Claim, own: NamedReading, log: LogWords) -> Iterator[Remark]:
    """The run says which data or model it has, and neither that nor anything else is the claim's."""
    subject = [word for word in subject_of(claim.group) if anchor_of(word) is None]
    labels = [label for label in claim.of if set(parse_name(label).words) - known.PLAIN - {"ours"}]
    lacks_label = not all(is_named(label, own, log) for label in labels)
    if not lacks_label and all(is_named(word, own, log) for word in subject):
        return
    about = tokens(" ".join((claim.group, claim.metric, *claim.of)))
    for one in log.settings:
        text = str(one.statement)
        is_a_subject = one.prose and (
            any(names_in((text,), (), ())) or (lacks_label and NAMING_FLAG.match(text))
        )
        if is_a_subject and likeness(one.statement.text, about) < 0.5:
            yield one


def _other_metric(claim: Claim, own: NamedReading, log: LogWords) -> Iterator[Remark]:
    """A number with no metric in its name is whatever the run says that it measures."""
    named = [one for one in log.settings if one.metric and tokens(one.statement.field)[-1:] == ("metric",)]
    if not metric_of(own.reading) and parse_name(claim.metric).metric not in (
        "",
        *(one.metric for one in named),
    ):
        yield from named


def _unfinished(log: LogWords) -> str:
    """ "Fold 1/5", with no later fold. It may count from 0."""
    furthest: dict[int, tuple[int, Remark]] = {}
    for one in log.remarks:
        if (found := _PART.search(one.statement.text)) and not (one.is_setting or one.statement.is_routine):
            part, whole = int(found[1]), int(found[2])
            if part >= furthest.get(whole, (0,))[0]:
                furthest[whole] = part, one
    ended = (one for whole, (part, one) in furthest.items() if part + 1 < whole <= MAX_PARTS)
    return next((f"{one}, and shows none of the rest." for one in ended), "")


def _words_in(texts: Iterable[str]) -> Words:
    return frozenset(word for text in texts for word in parse_name(text).words)

"""The paper's values where a plan gives them in lists and sentences."""

import re
from dataclasses import replace
from itertools import accumulate

from paperlab.drafting.plan import wording
from paperlab.drafting.plan.cells import Cell
from paperlab.drafting.plan.hyperparameters import is_setting
from paperlab.drafting.plan.respectively import one_for_each
from paperlab.drafting.plan.scope import EXCLUDED, without_exclusion
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.units import split_unit, tidy, unit_named
from paperlab.sources.values import VALUE, Value, parse_value, value_of

MAX_NAME_WORDS = 5

_ITEM = re.compile(r"(.{1,100}?)\s*(?::|\s[–—-]\s|→|->|=(?!.*:))(?![^(\[]*[)\]])\s*(.+)")
_SCORE = re.compile(r"([A-Z][\w@-]*[A-Z\d])(?: ?[=:])? (.+)")
_CLAUSE = re.compile(
    r"(?:[,;]\s+(?:and |but |while |whereas )?"
    r"|\s(?:and|but|while|whereas|versus|vs\.?|against|compared (?:to|with))\s)"
    r"(?![^().%]*\))"  # not within a bracket that holds no result
)
_ASIDE = re.compile(r", (?:which|where|whose) [^,\d]*,")
_VERB_STEMS = """reach achiev get got obtain attain score report has have had is are was were give yield
    should must end land hit manage drop fall rise improve start converge settle plateau top stay stall claim
    level say state list quote find show bring come raise lower"""
_VERB = re.compile(rf"(?i)\b(?:{'|'.join(_VERB_STEMS.split())})(?:e?s|e?d|e)?\b")
_NOT_A_SUBJECT = re.compile(
    r"(?i)\b(?:the|a|an|their|its|it|they|we|this|that|paper|authors?|only|just|also|then|which|of|to|at|off|"
    r"(?:according to|from|in|see) (?:table|figure|fig\.|section) \S+)(?![\w-])"
)
# A number after one of these is a place in the paper, a difference, or how the run is set up.
_NOT_A_RESULT = re.compile(
    r"(?i)\b(?:table|figure|fig\.|section|sec\.|eq\.|equation|appendix|page|seeds?|by|within"
    r"|tolerance(?: of)?|epoch|step|iteration"
    r"|rate(?<!error rate)(?<!success rate) of|size(?: of)?|lr|weight(?:ed)?(?: of)?"
    r"|coefficient(?: of)?)\s?$|[=§]\s?$"
)
_COUNTED = known.SETTINGS | {"point", "time", "image", "sample", "example", "classe", "x", "×"}
_DIFFERENCE = re.compile(r"[%\s]*(?:higher|lower|better|worse|more|less|of the)\b")
_PROTOCOL = re.compile(
    r"\s?% (?:confidence|credible|CIs?\b)"
    r"|(?<!\.\d)(?<!\.\d\d) (?:[a-z-]+ )?(?:episodes|runs|seeds|folds|trials|tasks|images|samples|examples)\b"
)
_LINK = re.compile(r"\s*(?:\(.*\)\s*)?(?:(?:of|is|was|:|=|≈|reaches|to|at)\s*)?")
_REPORTS = re.compile(
    r"(?i)\b(?:report|reach|achiev|obtain|attain|get|scor)(?:e?s|ed|e)? an? "
    r"(?!(?:\w+ )?(?:gain|drop|gap|improvement|increase|reduction|total|size) of|learning rate)"
    r"((?:[\w@-]+ ){0,3}?[\w@-]+) of (?:about |~)?-?\.?\d"
)
OURS = re.compile(
    r"(?i)\b(?:we (?:got|get|saw|measured|obtained|observed)|our (?:last|previous|earlier|first) |chance"
    r"|random guess)"
)


def list_item_cells(text: str, line: int, parents: tuple[str, ...]) -> list[Cell]:
    """ "ResNet-18: 93.0%", or "MLP: test accuracy 91%, test loss 0.3"."""
    item = _ITEM.fullmatch(text)
    excluded = f"The plan says: {text}" if EXCLUDED.search(text) else ""
    if not item:
        return sentence_cells(text, line, parents)
    label = without_exclusion(item[1])
    if value := parse_value(item[2]):
        return [Cell(value, (*parents, label), line, out_of_scope=excluded)]
    labels = (*parents, label)
    cells = _scores_listed(item[2], line, labels) or sentence_cells(item[2], line, labels, needs_metric=False)
    return [replace(cell, out_of_scope=excluded) for cell in cells]


def _scores_listed(text: str, line: int, labels: tuple[str, ...]) -> list[Cell]:
    """ "MOS 4.01, MCD 5.51": short names of scores, whether or not we know them."""
    cells = []
    for part in re.split(r"[,;] ", text.rstrip(".")):
        found = _SCORE.fullmatch(part)
        if not found or not (value := parse_value(found[2])) or value.metric:
            return []
        cells.append(Cell(value, (*labels, found[1]), line))
    return cells if len(cells) > 1 else []


def sentence_cells(
    sentence: str, line: int, labels: tuple[str, ...] = (), needs_metric: bool = True
) -> list[Cell]:
    """As in: the CNN reaches a test accuracy of 94% on MNIST, and the MLP 68%."""
    plain = one_for_each(_ASIDE.sub(",", tidy(sentence).rstrip(". ")))
    cells = [cell for one in plain for cell in _cells_by_clause(one, line, labels, needs_metric)]
    return list(accumulate(cells, _on_the_same_split))


def further_cells(sentence: str, earlier: Cell) -> list[Cell]:
    """After "the MLP reaches an accuracy of 68%", "the CNN gets 94%" is an accuracy too."""
    if _metric_in(sentence) or not _VERB.search(sentence):
        return []
    cells = sentence_cells(sentence, earlier.line, needs_metric=False)
    size, unit = abs(earlier.value.number), earlier.value.unit
    are_alike = all(
        cell.labels
        and not is_setting(cell.labels[-1])
        and cell.value.unit == unit
        and size / 10 <= abs(cell.value.number) <= size * 10
        for cell in cells
    )
    return [replace(cell, metric=earlier.metric) for cell in cells] if are_alike else []


def _on_the_same_split(earlier: Cell, cell: Cell) -> Cell:
    """In "a test accuracy of 91% and an F1 of 0.88", both are on the test set."""
    before = parse_name(earlier.metric)
    has_split = any(parse_name(text).split for text in (cell.metric, *cell.labels))
    if before.is_held_out and parse_name(cell.metric).metric and not has_split:
        return replace(cell, metric=f"{before.split} {cell.metric}")
    return cell


def _cells_by_clause(sentence: str, line: int, labels: tuple[str, ...], needs_metric: bool) -> list[Cell]:
    if OURS.search(sentence) or (needs_metric and not _metric_in(sentence)):
        return []
    cells: list[Cell] = []
    metric = subject = setting = ""  # each holds for the clauses that follow
    for clause in _clauses(sentence):
        phrases = wording.metric_phrases(clause) or _reported(clause)
        values = [found for found in VALUE.finditer(clause) if is_result(found, phrases)]
        stated = _metric_in(clause)
        metric = _with_step(stated, clause) if stated else metric
        if not values and re.match(r"(?i)(?:on|with|for|at|without) ", clause):
            setting = _trailing_label(clause)
        elif len(values) == 2 and " onward to " in clause and parse_name(metric).metric == "loss":
            for end, found in zip(("initial", "final"), values, strict=True):
                cells.append(Cell(value_of(found), labels, line, f"{end} {stated or metric}"))
        elif len(values) == 1 and (metric or not needs_metric):
            before, after = _around(clause, values[0], phrases)
            names_its_own = not stated and re.match(r"\s*(?:for|by)\b", after)
            subject = _subject(before) or ("" if names_its_own else subject)
            names = tuple(filter(None, (*labels, setting, subject, _trailing_label(after))))
            value = value_of(values[0])
            if len(subject.split()) <= MAX_NAME_WORDS and _is_plausible(value, metric):
                cells.append(Cell(value, names, line, metric, split_unit(clause[: values[0].start()])[0]))
    return cells


def _reported(text: str) -> tuple[wording.Phrase, ...]:
    """A metric that only the grammar shows: "reports a silhouette coefficient of 0.61"."""
    return tuple(wording.Phrase(found[1], *found.span(1)) for found in _REPORTS.finditer(text))


def _metric_in(text: str) -> str:
    return wording.main_metric(text) or next((phrase.text for phrase in _reported(text)), "")


def _clauses(sentence: str) -> list[str]:
    sentence = re.sub(r"\s*\((?:see |from |paper,? )?(?:Table|Fig|Sec|Appendix|§)[^()]*\)", "", sentence)
    # "From 2.3 to 0.1" is two values, not a range.
    sentence = re.sub(r"(\bfrom (?:\S+ )?\S*\d\S*)(?: down| up)? to ", r"\1 onward to ", sentence)
    lead, _, rest = sentence.rpartition(": ")
    return _CLAUSE.split(f"{lead}, {rest}" if wording.main_metric(lead) else rest)


def is_result(found: re.Match[str], phrases: tuple[wording.Phrase, ...]) -> bool:
    """Whether a number in a clause is a measurement, rather than a count, a difference or part of a name."""
    clause, word = found.string, (found["unit"] or "").lower()
    before = clause[: found.start()]
    is_in_metric = any(phrase.start <= found.start("number") < phrase.end for phrase in phrases)
    is_a_scale = split_unit(clause[max(0, found.start() - 15) : found.end()])[0].startswith("×")
    if (
        is_in_metric
        or (is_a_scale and not re.search(r"[×x*·]", found[0]))
        or re.match(r"-?[A-Za-z]", clause[found.end() :])
    ):
        return False
    if any(parse_name(phrase.text).metric == "convergence" for phrase in phrases):
        return word in known.AXES or bool(re.search(r"(?:epoch|step) (?:about |~)?$", before))
    if (
        word in known.AXES
        or word.removesuffix("s") in _COUNTED
        or _DIFFERENCE.match(clause, found.end("number"))
        or _PROTOCOL.match(clause, found.end("number"))
    ):
        return False
    if any(_LINK.fullmatch(before[phrase.end :]) for phrase in phrases if phrase.end <= found.start()):
        return True
    precedes_metric = any(0 <= phrase.start - found.end("number") <= 1 for phrase in phrases)
    value = value_of(found)
    looks_measured = value.unit or value.error or value.approximate or not found["number"].isdecimal()
    return bool(looks_measured or precedes_metric) and not _NOT_A_RESULT.search(before)


def _around(clause: str, found: re.Match[str], phrases: tuple[wording.Phrase, ...]) -> tuple[str, str]:
    """The text on each side of a value, without the metric."""
    for phrase in phrases:
        clause = clause[: phrase.start] + " " * (phrase.end - phrase.start) + clause[phrase.end :]
    end = found.start("unit") if found["unit"] and not unit_named(found["unit"]) else found.end()
    return clause[: found.start()], clause[end:]


def _subject(before: str) -> str:
    """What is left of the words before a value, once the verbs and articles are gone."""
    stretches = [_NOT_A_SUBJECT.sub(" ", stretch) for stretch in _VERB.split(split_unit(before)[1])]
    telling = [" ".join(stretch.split()).strip(" ()") for stretch in stretches if parse_name(stretch).words]
    subject = re.sub(r"(?i)^(?:for|with|on|in) ", "", " ".join(telling))
    return subject + ")" * (subject.count("(") - subject.count(")"))


def _trailing_label(after: str) -> str:
    found = re.match(
        r"(?i)\s*(?:\(([^()]+)\)|(?:for|on|with|by|using|at) (?:the |an? )?(.+)|(without .+))", after
    )
    text = next(filter(None, found.groups()), "") if found else ""
    text = re.split(
        r"(?i)\s(?:after|when|which|in (?:table|fig)|averaged|over)\b|\s\((?![\w ,=-]{1,20}\))", text
    )[0].strip()
    name = parse_name(text)
    is_telling = set(name.words) - {"mean"} or name.split or text.lower() in ("it", "them")
    return text if is_telling and len(text.split()) <= 6 and not EXCLUDED.search(text) else ""


def _with_step(metric: str, clause: str) -> str:
    """ "The loss starts at 2.3" gives an initial loss."""
    if re.search(r"(?i)\b(?:starts?|begins?|starting)\b", clause) and not parse_name(metric).pick:
        return f"initial {metric}"
    if parse_name(metric).metric == "convergence":
        axis = next((known.AXES[word] for word in clause.lower().split() if word in known.AXES), "")
        return f"convergence {axis}".strip()
    return metric


def _is_plausible(value: Value, metric: str) -> bool:
    name = parse_name(metric).metric
    is_duration = value.unit in ("s", "min", "h")
    return (
        name not in ("params", "time", "memory")
        and not (is_duration and name != "latency")
        and value.unit != "times"
    )

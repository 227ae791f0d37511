"""Objects if another output could answer the claim as well as the paired one."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from paperlab.claims.flags import SCRIPT, settings_of
from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.candidates.index import NamedReading, ReadingIndex, labels_of
from paperlab.drafting.candidates.outputs import output_for
from paperlab.drafting.candidates.ranking import ranked
from paperlab.drafting.guards import numbered
from paperlab.drafting.likeness import tokens
from paperlab.measuring.measurement import Measurement, Sample
from paperlab.measuring.measurer import metric_of
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.outputs.reading import STDOUT, Reading
from paperlab.sources.document import sentences

MAX_SEARCHED = 200  # the last readings of a command
_SAME_SIZE = 10  # the factor within which a number could be the same quantity
_QUOTED = re.compile(r"`([^`]+)`")


class OtherOutputsGuard:
    def __init__(
        self,
        quantities: Sequence[Quantity],
        found: Mapping[str, Measurement],
        index: ReadingIndex,
        prose: Sequence[str],
        source: str,
    ) -> None:
        self._index, self._source = index, source
        self._sentences = [one for text in prose for one in sentences(text)]
        self._samples = {
            one.name: sample for one in quantities if (sample := found[one.name].samples.get(index.seed))
        }
        taken = self._samples.values()
        self._taken = {id(sample.reading) for sample in taken}
        self._values = {round(sample.raw, 4) for sample in taken}
        self._labels = {word for one in quantities for label in one.of for word in tokens(label)}
        names = {
            word for one in quantities for text in (one.metric, *one.of) for word in parse_name(text).words
        }
        self._has_prose = any(not names.issuperset(parse_name(one).words) for one in self._sentences)
        self._answering = {sample.reading.command for sample in taken}
        self._metrics = {parse_name(one.metric).metric for one in quantities}
        self._exact = {one.name for one in quantities if _is_the_papers(one, found[one.name])}
        self._by_command: dict[int, list[NamedReading]] = defaultdict(list)
        for one in index.named:
            self._by_command[one.reading.command].append(one)

    def rival_of(self, claim: Quantity) -> tuple[str, Reading | None]:
        """The reason to ask, and the output that gives it."""
        sample = self._samples.get(claim.name)
        if sample is None or claim.key or not isinstance(claim, Claim):
            return "", None
        own = self._index.named_as(sample.reading)
        nearby = self._by_command[sample.reading.command][-MAX_SEARCHED:]
        readings = [one.reading for one in nearby]
        doubt, rival = numbered.rival_of(claim, sample.reading, readings, self._taken, self._labels)
        if doubt:
            return doubt, rival
        for other in reversed(nearby):
            if other is own or other.split == "train" or _agrees(other.reading, sample):
                continue
            if why := self._renamed(own, other) or self._unclaimed(claim, sample, own, other):
                return f"The run also gives `{other.reading.key}`, {why}.", other.reading
        doubt, rival = self._quoted_elsewhere(claim, sample, own)
        return (doubt, rival) if doubt else self._elsewhere(sample, own)

    def any_other(self, claim: Quantity, is_plan: bool) -> tuple[str, Reading | None]:
        """With no other rows to go by, a claim needs there to be just one output that could answer it."""
        sample = self._samples.get(claim.name)
        if sample is None or claim.key or not isinstance(claim, Claim):
            return "", None
        own = self._index.named_as(sample.reading)
        others = [
            one
            for one in self._index.named[-MAX_SEARCHED:]
            if _could_answer(sample, own, one)
            and id(one.reading) not in self._taken
            and self._is_free(one.reading, sample)
        ]
        # Under a bare table, an output with just the claim's name comes before those that add to it.
        asked = {word for text in (claim.metric, *claim.of) for word in parse_name(text).words} - {"mean"}
        beside = set(parse_name(claim.metric).words) - {"mean"}
        if is_plan and not self._has_prose and beside <= _words(own) <= asked:
            others = [one for one in others if _words(one) <= _words(own) or not one.reading.finite]
        for _, other in ranked(self._index, claim, others)[:1]:
            return f"The run also gives `{other.reading.key}`, which no claim accounts for.", other.reading
        return "", None

    def _quoted_elsewhere(
        self, claim: Claim, sample: Sample, own: NamedReading
    ) -> tuple[str, Reading | None]:
        """A script that draws a figure or a table may have the paper's numbers typed into it."""
        for other in reversed(self._index.named[-MAX_SEARCHED:]) if claim.name in self._exact else ():
            if (
                other.reading.command not in self._answering
                and _measure_the_same(own, other)
                and other.split in ("", "held-out", "test", own.split)
                and self._is_free(other.reading, sample)
            ):
                why = "while the number that fits is the paper's to the digit, and may only be quoted"
                return f"Another command gives `{other.reading.key}`, {why}.", other.reading
        return "", None

    def _unclaimed(self, claim: Claim, sample: Sample, own: NamedReading, other: NamedReading) -> str:
        reading = other.reading
        if id(reading) in self._taken or round(reading.points[-1].value, 4) in self._values:
            return ""
        is_alike = bool(own.metric) and other.metric == own.metric and reading.named
        if is_alike and self._is_echo(claim, own, other):
            return "while the number that fits is the paper's to the digit, and may only be quoted"
        is_namesake = reading.labels == own.reading.labels and reading.file == own.reading.file == STDOUT
        if (
            is_namesake
            and not reading.context
            and own.reading.context
            and reading.count == 1 == own.reading.count
        ):
            return "with no heading above it, so the names may stand below their numbers"
        # The run tells them apart if it names the cell for one and not for the other.
        is_on_its_line = _share_a_line(reading, own.reading)
        labels = filter(None, labels_of(claim))
        if not is_on_its_line and any(other.likeness(label) < own.likeness(label) - 0.2 for label in labels):
            return ""
        is_whole = (
            sample.raw.is_integer() and claim.rounding < 0.5 and not reading.points[-1].value.is_integer()
        )
        if (
            is_on_its_line
            and is_whole
            and not metric_of(reading)
            and not parse_name(reading.key).pick
            and 0.5 < reading.points[-1].value / (sample.raw or 1) < 2
        ):
            return "while the number that fits is a whole one, and may be part of its name"
        if is_alike and not math.isfinite(reading.points[-1].value):
            return "which is no finite number, and may have been left out of this one"
        if is_alike:
            return self._variant(claim, own, other)
        if metric_of(reading) and other.metric not in self._metrics:
            return self._other_measure(own, other)
        if (
            reading.named
            and reading.count == 1
            and _is_bare_score(reading.labels[-1])
            and _could_be(other, sample.raw)
        ):
            return "whose name does not say what it is"
        return "which comes after it and may be the final number" if _follows(other, sample) else ""

    def _is_echo(self, claim: Claim, own: NamedReading, other: NamedReading) -> bool:
        if claim.name not in self._exact or other.split not in (own.split, "", "test"):
            return False
        measurer = self._index.measurer
        theirs = measurer.measure(claim, output_for(self._index, claim, other.reading)).samples.values()
        is_plainer = set(other.key) < set(own.key) and other.reading.count == 1
        return len({one.raw for one in theirs}) > 1 or (len(self._exact) > 1 and is_plainer)

    def _variant(self, claim: Claim, own: NamedReading, other: NamedReading) -> str:
        """The same metric under another name, which the plan's sentences may be asking for."""
        names = [parse_name(label) for label in other.reading.labels]
        is_of_a_kind = (other.reading.count > 1) == (own.reading.count > 1) or _share_a_line(
            other.reading, own.reading
        )
        if other.split != own.split or not is_of_a_kind:
            return ""
        apart = {word for name in names for word in name.words} - {"mean"}
        if "std" in apart or any(name.pick for name in names):
            return ""
        # A word that the claim asks for, such as its row or "best", makes no variant.
        asked = self._labels | {word for word in own.key if known.PICKS.get(word) == claim.pick != "last"}
        ours, theirs = set(own.key) - asked, set(other.key) - asked
        is_variant = (ours < theirs or theirs < ours) and self._labels.isdisjoint(
            set(other.key) - set(own.key)
        )
        if not is_variant or not all(map(str.isalpha, theirs - ours)):  # top-5 and class 3 say what they are
            return ""
        # A lone row is not named by the run, so nothing but the name of the metric speaks for our output.
        is_named = any(own.likeness(label) > 0.5 for label in claim.of)
        if not is_named and other.reading.labels == own.reading.labels and other.reading.file == STDOUT:
            return "which only its heading tells apart"
        return "and the text may be asking for that one" if self._has_prose else ""

    def _elsewhere(self, sample: Sample, own: NamedReading) -> tuple[str, Reading | None]:
        """A later script that answers no claim is there for a reason, which may be to give this number."""
        script = settings_of(self._index.commands[sample.reading.command - 1]).get(SCRIPT)
        for command, line in enumerate(self._index.commands, 1):
            if (
                command <= sample.reading.command
                or command in self._answering
                or settings_of(line).get(SCRIPT) == script
            ):
                continue
            for other in reversed(self._by_command[command][-MAX_SEARCHED:]):
                is_a_score = (
                    other.metric in ("", own.metric, "top")
                    and not other.reading.points[-1].value.is_integer()
                )
                sizes = (sample.raw * scale for scale in (1, 100, 0.01))
                if (
                    is_a_score
                    and other.split in ("", "held-out", "test", own.split)
                    and self._is_free(other.reading, sample)
                    and any(_could_be(other, size) for size in sizes)
                ):
                    return (
                        f"`{line}` came after it, and its `{other.reading.key}` may be the final number.",
                        other.reading,
                    )
        return "", None

    def _is_free(self, reading: Reading, sample: Sample) -> bool:
        return not any(_agrees(reading, one) for one in (sample, *self._samples.values()))

    def _other_measure(self, own: NamedReading, other: NamedReading) -> str:
        """A sentence puts our metric in terms of another, which the run gives and the table lacks."""
        if not _could_be(other, own.reading.points[-1].value) or other.split != own.split:
            return ""
        said = set(self._about(own.metric)) & set(self._about(other.metric))
        return f"and the plan says: “{min(said)[:200].rstrip('.')}”" if said else ""

    def _renamed(self, own: NamedReading, other: NamedReading) -> str:
        """A sentence quotes the code's names for both splits, so they may not mean what they seem to."""
        if own.metric == other.metric and own.split != other.split:
            for quoted in self._quoted:
                if quoted & (set(own.key) - set(other.key)) and quoted & (set(other.key) - set(own.key)):
                    return "and the plan says something of both names"
        return ""

    @cached_property
    def _quoted(self) -> list[set[str]]:
        found = ({word.lower() for word in _QUOTED.findall(one)} for one in self._source.splitlines())
        return [words for words in found if len(words) > 1]

    @cached_property
    def _by_metric(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for sentence in self._sentences:
            words = tokens(sentence)
            phrases = {" ".join(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words))}
            for phrase in phrases:
                for spelling in (phrase, phrase.removesuffix("s"), phrase.removesuffix("es")):
                    if metric := known.METRIC_SPELLINGS.get(tuple(spelling.split())):
                        found[metric].append(sentence)
        return found

    def _about(self, metric: str) -> list[str]:
        return self._by_metric.get(metric, [])


def _could_answer(sample: Sample, own: NamedReading, other: NamedReading) -> bool:
    reading = other.reading
    names = [parse_name(label) for label in reading.labels]
    words = {word for name in names for word in name.words}
    is_running = reading.caveat or reading.rest.lstrip().startswith("(")
    is_other_split = other.split == "train" or (own.split and other.split not in ("", "held-out", own.split))
    # Another point of the same curve, a spread and a cut-off all say what they are.
    has_cut_off = any(anchor_of(word) in ("top", own.metric) for word in words)
    says_what = has_cut_off or "std" in words or any(name.pick for name in names)
    if not reading.named or is_running or is_other_split or says_what:
        return False
    if not other.metric:
        is_a_score = bool(words) and reading.count == 1 and not reading.points[-1].value.is_integer()
        return is_a_score and _could_be(other, sample.raw)
    # A series may be the curve that ours sums up, or the training's.
    is_a_curve = reading.count > 1 and ((own.reading.count == 1 and not words) or own.split != other.split)
    return not is_a_curve and _measure_the_same(own, other)


def _measure_the_same(own: NamedReading, other: NamedReading) -> bool:
    return other.metric == own.metric or {other.metric, own.metric} == {"top", "accuracy"}


def _words(one: NamedReading) -> set[str]:
    texts = (*one.reading.labels, *one.reading.context[:1])
    return {word for text in texts for word in parse_name(text).words} - {"mean"}


def _share_a_line(reading: Reading, own: Reading) -> bool:
    return reading.file == own.file == STDOUT and any(
        point.line == own.points[-1].line for point in reading.points
    )


def _is_bare_score(key: str) -> bool:
    name = parse_name(key)
    return not (name.metric or name.words) and not {"score", "result", "metric"}.isdisjoint(tokens(key))


def _is_the_papers(quantity: Quantity, measurement: Measurement) -> bool:
    values = {sample.value for sample in measurement.samples.values()}
    return isinstance(quantity, Claim) and values == {quantity.paper}


def _agrees(reading: Reading, sample: Sample) -> bool:
    value = reading.points[-1].value
    return any(math.isclose(value * scale, sample.raw, rel_tol=1e-3) for scale in (1, 100, 0.01))


def _could_be(other: NamedReading, value: float) -> bool:
    """Whether it is a score of about that size, and no cost, count or setting."""
    reading, last = other.reading, other.reading.points[-1].value
    traits, name = known.METRICS.get(metric_of(reading)), parse_name(reading.labels[-1])
    is_cost = metric_of(reading) in ("time", "memory", "throughput", "sparsity") or bool(
        traits and traits.is_count
    )
    is_setting = (
        other.repeats_its_command
        or "std" in name.words
        or (float(f"{last:.2g}") == last and any(word in known.SETTINGS for word in name.words))
    )
    has_other_unit = (reading.unit or name.unit) not in ("", "%", "fraction", "dB", "bits", "nats")
    if is_cost or is_setting or has_other_unit or not value or not math.isfinite(last):
        return False
    return 1 / _SAME_SIZE < last / value < _SAME_SIZE


def _follows(other: NamedReading, sample: Sample) -> bool:
    """A score with no metric in its name, printed alone after ours, reads as ours worked on further."""
    reading, own = other.reading, sample.reading
    is_printed = reading.file == own.file == STDOUT and reading.named and reading.count == 1
    if metric_of(reading) or not is_printed or (reading.points[0].line or 0) <= (own.points[-1].line or 0):
        return False
    is_count = reading.points[0].value.is_integer() and not reading.unit
    return not is_count and reading.unit == own.unit and _could_be(other, sample.raw)

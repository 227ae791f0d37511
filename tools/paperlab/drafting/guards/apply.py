"""Runs every guard on a pairing that the tool proposed. The first objection leaves the claim open."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import mean

from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.guards import paired_output
from paperlab.drafting.guards.contradictions import contradiction
from paperlab.drafting.guards.final_point import FinalPointGuard
from paperlab.drafting.guards.log_words import LogWords, is_from_a_log
from paperlab.drafting.guards.other_outputs import OtherOutputsGuard
from paperlab.drafting.guards.run_behaviour import BehaviourGuard
from paperlab.drafting.guards.unexplained_words import UnexplainedWordsGuard
from paperlab.judging.classes import Class, by_distance
from paperlab.measuring.measurement import Measurement
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import Reading, RunBehaviour
from paperlab.sources.document import STRUCK_OUT
from paperlab.sources.plan import Plan
from paperlab.sources.texts import Texts
from paperlab.workspace import PLAN


class Guards:
    def __init__(
        self,
        quantities: Sequence[Quantity],
        found: Mapping[str, Measurement],
        index: ReadingIndex,
        plan: Plan | None,
        root: Path | None,
        preparation: Sequence[RunBehaviour],
    ) -> None:
        file, measurer = plan.file if plan else "", index.measurer
        prose = [passage.text for passage in plan.passages] if plan else []
        self._source = (Texts(root, {}).read(file) if root and file else "") or ""
        self._index = index
        self._columns: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        for claim in (one for one in quantities if isinstance(one, Claim)):
            self._columns[claim.group, claim.metric].append(claim)
        self._is_plan = file == PLAN
        self._rows = Counter(
            parse_name(one.metric) for one in quantities if not getattr(one, "unread", False)
        )
        self._shared = paired_output.shared_outputs(quantities, found)
        self._behaviour = BehaviourGuard(index, root, prose, preparation)
        self._others = OtherOutputsGuard(quantities, found, index, prose, self._source)
        self._final_point = FinalPointGuard(measurer, prose)
        self._unexplained = UnexplainedWordsGuard(quantities, found, self._source, self._is_plan)
        self._log = cache(lambda seed, command: LogWords(measurer.outputs[seed], command, preparation))

    def doubt_about(self, quantity: Quantity, measurement: Measurement) -> tuple[str, Reading | None]:
        """The reason to ask, if there is one, and the rival output that gives it."""
        if isinstance(quantity, Claim) and quantity.out_of_scope:
            return _may_be_in_scope(quantity, measurement), None
        if quantity.name in self._shared or measurement.reason:
            return self._shared.get(quantity.name, ""), None
        if doubt := (
            paired_output.doubt_about(quantity, measurement, self._index.measurer)
            or paired_output.other_rate(quantity, measurement, self._source)
            or paired_output.change_from_a_row(
                quantity, measurement, self._columns[quantity.group, quantity.metric]
            )
            or self._behaviour.doubt_about(quantity, measurement)
        ):
            return doubt, None
        if summary := paired_output.own_summary(quantity, measurement, self._index.measurer):
            return (
                f"Its series skips steps, and may miss the best. The run also gives `{summary.key}`.",
                summary,
            )
        is_logged = any(is_from_a_log(sample.reading) for sample in measurement.samples.values())
        doubt, rival = self._others.rival_of(quantity)
        is_unsure = self._is_alone(quantity) or self._lacks_a_word(quantity, measurement)
        if not doubt and is_unsure and (is_logged or not self._is_plan):
            doubt, rival = self._others.any_other(quantity, self._is_plan)
        return doubt or self._final_point.doubt_about(quantity, measurement) or self._in_words(
            quantity, measurement
        ), rival

    def _is_alone(self, quantity: Quantity) -> bool:
        return self._rows[parse_name(quantity.metric)] == 1

    def _lacks_a_word(self, quantity: Quantity, measurement: Measurement) -> bool:
        """As `f1` does for "Macro F1"."""
        own = self._index.named_as(next(iter(measurement.samples.values())).reading)
        words = (word for word in parse_name(quantity.metric).words if word.isalpha() and word != "mean")
        return any(own.likeness(word) < 0.5 for word in words)

    def _in_words(self, claim: Quantity, measurement: Measurement) -> str:
        if not isinstance(claim, Claim) or claim.key:  # the plan itself says which output it is
            return ""
        samples = measurement.samples
        own = self._index.named_as((samples.get(self._index.seed) or next(iter(samples.values()))).reading)
        for seed, sample in samples.items():
            log = self._log(seed, sample.reading.command)
            if doubt := contradiction(claim, own, log) or self._unexplained.doubt_about(
                claim, own, log, sample.reading, self._is_alone(claim)
            ):
                return doubt
        return ""


def _may_be_in_scope(claim: Claim, measurement: Measurement) -> str:
    """A misread "omitted" must not hide a gap. Only "scope" and a struck-out row are beyond doubt."""
    is_plain = "scope" in claim.out_of_scope.lower() or STRUCK_OUT in claim.out_of_scope
    if is_plain or claim.origin != "tool" or measurement.reason:
        return ""
    ours = mean(sample.value for sample in measurement.samples.values())
    doubt = f"The run gives this number, so it may be in scope after all. {claim.out_of_scope}"
    return doubt if by_distance(claim, ours) is Class.INVESTIGATE else ""

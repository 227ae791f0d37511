"""Ties each number of the report to the run, file and key or line that it was read from."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from paperlab.claims.schema import Claim, Quantity
from paperlab.judging.assessment import Assessment, values_of
from paperlab.judging.classes import OVERFLOW
from paperlab.judging.spread import confidence_interval
from paperlab.measuring.measurement import Measurement
from paperlab.measuring.measurer import checkpoint_of
from paperlab.outputs.reading import STDOUT, TRACKERS
from paperlab.report import markdown, numbers
from paperlab.report.markdown import Markdown
from paperlab.runs.record import Record, events_name, log_name, output_name
from paperlab.wording import sentence

MAX_QUOTED = 100


@dataclass(frozen=True)
class Source:
    name: str
    by_seed: Markdown
    interval: str
    origin: str
    quoted_from: str


def sources(assessment: Assessment) -> list[Source]:
    """One for every claim with a value, and for every other number that a relation uses."""
    evidence = assessment.evidence
    shown = [verdict.claim for verdict in assessment.verdicts if verdict.values]
    return [
        Source(
            quantity.name + " †" * (quantity.name in assessment.by_model),
            by_seed(quantity, measurement, evidence.runs.seeds),
            _interval(quantity, measurement) if not measurement.reason else numbers.NOTHING,
            _origin(quantity, measurement),
            _quoted_from(quantity) if isinstance(quantity, Claim) else "",
        )
        for quantity in (*shown, *evidence.claims.quantities)
        if (measurement := evidence.pairing.measurements[quantity.name]).samples
    ]


def by_seed(quantity: Quantity, measurement: Measurement, records: Sequence[Record]) -> Markdown:
    """Each seed's value, as a link to the file and line that it was read from."""
    cells = []
    for record in records:
        sample = measurement.samples.get(record.seed)
        if sample is None:
            cells.append("crashed" if record.failure else numbers.NOTHING)
            continue
        command, file = sample.reading.command, sample.reading.file
        kept = log_name(command) if file == STDOUT else output_name(command, file)
        kept = events_name(command) if file in TRACKERS else kept
        cells.append(markdown.link(_shown(quantity, sample.value), f"{record.folder}/{kept}", sample.line))
    return Markdown(", ".join(cells))


def _interval(quantity: Quantity, measurement: Measurement) -> str:
    values = values_of(measurement).values()
    ends = confidence_interval(values) if max(map(abs, values)) < OVERFLOW else None
    return " to ".join(_shown(quantity, end) for end in ends) if ends else numbers.NOTHING


def _origin(quantity: Quantity, measurement: Measurement) -> str:
    reading, output = next(iter(measurement.samples.values())).reading, measurement.output
    parts = [f"`{reading.key}` in `{output.file if output else reading.file}`"]
    # Where we paired it, the sentence on how gives the arithmetic.
    if output and output.origin != "tool":
        if reading.count > 1:
            parts.append(f"{checkpoint_of(quantity, output)}, of {reading.count:,} logged")
        if output.scale != 1:
            parts.append(f"× {output.scale:g}")
        if output.offset:
            parts.append(f"+ {output.offset:g}")
    return f"{', '.join(parts)}. {sentence(measurement.how)}"


def _quoted_from(claim: Claim) -> str:
    place = ", ".join(filter(None, (claim.source, f"page {claim.page}" if claim.page else "")))
    quote = textwrap.shorten(claim.quote, MAX_QUOTED, placeholder=" …")
    return f"{place}: “{quote}”" if place and quote else place


def _shown(quantity: Quantity, value: float) -> str:
    return numbers.value(quantity, value) if isinstance(quantity, Claim) else numbers.number(value)

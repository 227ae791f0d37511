"""Whether a command that crashed is the one that would have answered a claim."""

from paperlab.claims.flags import as_typed, differing
from paperlab.claims.schema import Quantity
from paperlab.drafting.candidates.index import ReadingIndex, labels_of
from paperlab.drafting.likeness import likeness, tokens
from paperlab.outputs.reading import Reading


def may_answer(index: ReadingIndex, command: int, quantity: Quantity, reading: Reading) -> bool:
    """False if the claim is named by the reading that we have, or another row by that command."""
    name = tokens(as_typed(differing(index.commands)[command - 1]))
    own = index.named_as(reading)
    others = {label for labels in index.labels.values() for label in labels} - {*labels_of(quantity)}
    is_named = any(own.likeness(label) > max(0.5, likeness(label, name)) for label in quantity.of)
    return not is_named and not any(likeness(label, name) > 0.5 for label in others)


def crashed_command(index: ReadingIndex, quantity: Quantity) -> int | None:
    """The command that crashed, if it names the claim better than any that ended well."""
    failed = {command for run in index.measurer.outputs.values() for command in run.failures}
    names = [tokens(as_typed(flags)) for flags in differing(index.commands)]
    scores = [sum(likeness(label, name) for label in quantity.of) for name in names]
    best = [command for command, score in enumerate(scores, 1) if score == max(scores)]
    return best[0] if best and failed.issuperset(best) else None

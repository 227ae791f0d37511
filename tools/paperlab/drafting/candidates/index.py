"""One seed's readings, each with the words of its key, file, headings and command."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from paperlab.claims.flags import Settings, as_typed, differing, settings_of
from paperlab.claims.schema import Quantity
from paperlab.drafting.likeness import Tokens, likeness, tokens
from paperlab.measuring.measurement import Seed
from paperlab.measuring.measurer import Measurer, metric_of
from paperlab.measuring.patterns import without_stamps
from paperlab.measuring.rivals import Rivals, split_of
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import STDOUT, Reading

MAX_SCORED = 400  # readings for one claim, taken by their metric and by the words that they share with it
MAX_SIBLINGS = 60


@dataclass(eq=False)
class NamedReading:
    """A reading with all that names it."""

    reading: Reading
    flags: Settings  # those that set its command apart
    shared: Tokens  # the rest of its command

    @cached_property
    def metric(self) -> str:
        outer = (*self.reading.context[:1], PurePosixPath(self.reading.file).stem)
        return metric_of(self.reading) or next(filter(None, (parse_name(one).metric for one in outer)), "")

    @cached_property
    def split(self) -> str:
        return split_of(self.reading) or parse_name(" ".join(self.reading.context[:1])).split

    @cached_property
    def key(self) -> Tokens:
        return tokens(self.reading.key)

    @cached_property
    def places(self) -> tuple[tuple[Tokens, float], ...]:
        """Its names, each with how far it is to be trusted."""
        file = "" if self.reading.file == STDOUT else without_stamps(self.reading.file)
        flags = tokens(as_typed(self.flags))
        around = tokens(" ".join(self.reading.context))
        return (self.key, 1.0), (flags, 1.0), (tokens(file), 0.9), (around, 0.8), (self.shared, 0.5)

    @cached_property
    def repeats_its_command(self) -> bool:
        """`nu 0.01`, printed by a run with `--nu 0.01`, is a setting."""
        value, name = f"{self.reading.points[-1].value:g}", tokens(self.reading.labels[-1])[-1:]
        return bool(name) and (name[0], value) in pairwise(self.shared)

    def likeness(self, label: str) -> float:
        together = tuple(token for place, trust in self.places if trust > 0.5 for token in place)
        apart = max(trust * likeness(label, place) for place, trust in self.places)
        return max(apart, 0.9 * likeness(label, together))


class ReadingIndex:
    def __init__(self, quantities: Sequence[Quantity], measurer: Measurer) -> None:
        self.measurer, self.rivals = measurer, Rivals(measurer)
        # The seed that gave most, since another may have crashed half way.
        self.seed: Seed = max(
            measurer.outputs, key=lambda seed: len(measurer.outputs[seed].readings), default=None
        )
        run = measurer.outputs.get(self.seed)
        self.commands = run.commands if run else ()
        flags = differing(self.commands)
        shared = [tokens(as_typed(settings_of(command))) for command in self.commands]
        self.named = (
            [NamedReading(one, flags[one.command - 1], shared[one.command - 1]) for one in run.readings]
            if run
            else []
        )
        # By table and place (row or column), the labels that stand there.
        self.labels: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
        for quantity in quantities:
            for place, label in enumerate(labels_of(quantity)):
                self.labels[quantity.group, place][label] = None

    def named_as(self, reading: Reading) -> NamedReading:
        return self._by_reading.get(id(reading)) or NamedReading(reading, {}, ())

    @cached_property
    def _by_reading(self) -> dict[int, NamedReading]:
        return {id(one.reading): one for one in self.named}

    @cached_property
    def _by_token(self) -> dict[str, list[NamedReading]]:
        found = defaultdict(list)
        for one in self.named:
            for token in {token for place, trust in one.places if trust > 0.5 for token in place}:
                found[token].append(one)
            found[f"#{one.metric}"].append(one)
        return found

    def pool(self, quantity: Quantity) -> list[NamedReading]:
        if len(self.named) <= MAX_SCORED:
            return self.named
        metric = parse_name(quantity.metric or quantity.name).metric
        words = [f"#{metric}", *tokens(" ".join((quantity.metric, *quantity.of)))]
        lists = sorted((self._by_token.get(word, []) for word in dict.fromkeys(words)), key=len)
        share = MAX_SCORED // len(lists)
        # Results stand at the end of a long log.
        return list(dict.fromkeys(one for found in (*lists, self.named) for one in found[-share:]))


def labels_of(quantity: Quantity) -> tuple[str, ...]:
    """The words that stand beside the metric come first, so that a row's place is the same in every cell."""
    name = parse_name(quantity.metric)
    words = " ".join(word.replace("#", " ") for word in name.words if word != "mean")
    return (words if name.metric else "", *quantity.of)

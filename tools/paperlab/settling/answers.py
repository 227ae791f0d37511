"""After the runs: what the user has answered so far, and what one more answer would do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from paperlab.claims import store
from paperlab.claims.schema import Claim, Claims
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.candidates.outputs import output_for
from paperlab.drafting.candidates.ranking import ranked
from paperlab.drafting.candidates.shortlist import candidates_for
from paperlab.drafting.likeness import tokens
from paperlab.drafting.rest_of_table import extend
from paperlab.measuring.measurement import Option, Pairing, Seed
from paperlab.measuring.measurer import Measurer
from paperlab.outputs.reading import Outputs
from paperlab.settling.grid import Cell, cells_of

BASELINE = "The user says that this is someone else's result, which the code does not produce."
NOT_RUN = "The user says that these runs are not meant to give it."
MAX_FOUND = 200

Answer = Option | str  # an output, or why the claim is out of scope


@dataclass(frozen=True)
class Preview:
    options: dict[str, Option]  # by claim; the answered one comes first
    rule: str  # how the answer extends, in a sentence


@dataclass
class Answers:
    claims: Claims
    pairing: Pairing
    outputs: Mapping[Seed, Outputs]
    _history: list[dict[str, Answer]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.index = ReadingIndex(self.claims.claims, Measurer(self.outputs))
        groups: dict[str, list[Claim]] = {}
        for claim in self.claims.claims:
            if not claim.out_of_scope:
                groups.setdefault(claim.group, []).append(claim)
        self.tables = {group: cells_of(members) for group, members in groups.items()}

    @property
    def given(self) -> dict[str, Answer]:
        return {name: answer for step in self._history for name, answer in step.items()}

    def state(self, claim: Claim) -> Answer | None:
        """None while it has no number."""
        for step in reversed(self._history):
            if claim.name in step:
                return step[claim.name]
        measurement = self.pairing.measurements[claim.name]
        is_measured = measurement.output and not measurement.reason
        return (
            self.index.measurer.option(claim, measurement.output)
            if is_measured and measurement.output
            else None
        )

    def open_cells(self) -> list[Cell]:
        return [cell for cells in self.tables.values() for cell in cells if self.state(cell.claim) is None]

    def options(self, claim: Claim) -> tuple[Option, ...]:
        state = self.state(claim)
        if isinstance(state, Option):
            return candidates_for(self.index, claim, state.output)
        return self.pairing.measurements[claim.name].candidates or candidates_for(self.index, claim)

    def search(self, claim: Claim, text: str) -> list[Option]:
        """Every output whose key, file, heading or command has these words, or whose value starts so."""
        found = []
        for one in self.index.named:
            reading = one.reading
            names = (
                reading.key,
                reading.file,
                *reading.context,
                self.index.commands[reading.command - 1],
            )
            haystack = " ".join((*names, *tokens(reading.key), f"{reading.points[-1].value:.10g}")).lower()
            found += [one] * all(word in haystack for word in text.lower().split())
        best = ranked(self.index, claim, found[-20 * MAX_FOUND :])[:MAX_FOUND]
        options = (
            self.index.measurer.option(claim, output_for(self.index, claim, one.reading)) for _, one in best
        )
        return [option for option in options if option.ours is not None]

    def preview(self, cell: Cell, option: Option) -> Preview:
        """Correcting a settled cell also corrects the others that the tool settled."""
        cells = [one for one in self.tables[cell.claim.group] if not isinstance(self.state(one.claim), str)]
        is_correction = self.state(cell.claim) is not None
        others = [one for one in cells if one is not cell and self._may_follow(one.claim, is_correction)]
        found = extend(self.index, cell.claim, option, [c.claim for c in cells], [c.claim for c in others])
        parts = []
        for side, same in (("rows", "column"), ("columns", "row")):
            along = [
                one for one in others if one.claim.name in found and getattr(one, same) == getattr(cell, same)
            ]
            if by := dict.fromkeys(name for one in along for name in found[one.claim.name].by):
                parts.append(f"{side} go by {' and '.join(by)}")
        options = {cell.claim.name: option} | {name: one.option for name, one in found.items()}
        return Preview(options, ", and ".join(parts))

    def give(self, answers: Mapping[str, Answer]) -> None:
        self._history += [dict(answers)] if answers else []

    def undo(self) -> None:
        del self._history[-1:]

    def save(self, workspace: Path) -> None:
        given = self.given
        with store.editing(workspace) as editor:
            for index, claim in enumerate(editor.entries("claims")):
                answer = given.get(claim.name)
                if isinstance(answer, Option):
                    output = answer.output.model_copy(
                        update={"origin": "user", "accepted": False, "kept": False}
                    )
                    editor.change("claims", index, output=output)
                elif answer:
                    editor.change("claims", index, out_of_scope=answer, origin="user", accepted=False)

    def _may_follow(self, claim: Claim, is_correction: bool) -> bool:
        state = self.state(claim)
        is_tools = (
            isinstance(state, Option) and state.output.origin == "tool" and claim.name not in self.given
        )
        return state is None or (is_correction and is_tools)

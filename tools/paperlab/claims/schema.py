"""What `analysis/claims.toml` holds. docs/claims.md describes each field for users."""

import datetime
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

VERSION = 2

Origin = Literal["user", "tool", "model"]
Pick = Literal["last", "best", "first", "min", "max", "mean", "convergence"]
Better = Literal["higher", "lower"]
Text = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    """A misspelt key is refused, since ignoring it would ignore the user's edit."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Entry(Strict):
    origin: Origin = "user"
    accepted: bool = False  # the user has accepted what a model wrote

    @property
    def awaits_user(self) -> bool:
        return self.origin == "model" and not self.accepted


class Output(Entry):
    """Where a run leaves a number. In the paper's unit it is `offset + scale * value`."""

    file: Text  # relative to the workspace, or "stdout"; may hold `*` and `{seed}`
    key: Text
    command: int | None = Field(default=None, ge=1)  # counted from 1; needed where several give that key
    pick: Pick | None = None  # None takes the claim's
    last: int | None = Field(default=None, ge=1)  # the mean of so many last values
    by: str = ""  # the key of another series, at whose best step this one is read
    by_file: str = ""  # where that series is, if not in `file`
    by_better: Better | None = None  # which way it is better, where its name does not say
    pooled: bool = False  # the mean over all outputs that fit a `*`, such as a script's own folds
    scale: float = 1.0
    offset: float = 0.0
    kept: bool = False  # an earlier release paired it, and it stays although today's would ask


class Quantity(Entry):
    """Something to measure. One that is no claim has no paper value, and serves a relation."""

    name: Text
    metric: str = ""
    of: tuple[str, ...] = ()  # the method, data set and setting, as the plan names them
    key: str = ""  # what the plan says that the code calls it
    unit: str = ""
    pick: Pick = "last"
    at: float | None = None  # the step or epoch at which a curve is read
    by: str = ""  # the metric that chooses the best checkpoint, such as "validation loss"
    doubt: str = ""  # a sentence of the plan that may say which checkpoint counts, and that we could not read
    better: Better | None = None
    group: str = ""  # the table or figure that it stands in
    output: Output | None = None
    not_run: str = ""  # why the default commands do not give it


class Claim(Quantity):
    """One number of the paper, in the unit that the plan shows."""

    paper: float
    error: float | None = Field(default=None, ge=0)  # the paper's error bar
    rounding: float = Field(default=0.0, ge=0)  # half of the last digit that the paper shows
    approximate: bool = False  # "~2.5", or read off a figure
    bound: Literal["at_least", "at_most"] | None = None  # "> 99%" gives a limit, not a value
    tolerance: float | None = Field(default=None, gt=0)  # absolute; what a paper value of zero needs
    source: str = ""  # FILE:LINE, or the file alone
    page: int | None = Field(default=None, ge=1)
    quote: str = ""  # the words in which the source gives it
    unchecked: bool = False  # typed, or read from a picture, so that no text confirms it
    unread: bool = False  # it looks like a result, in words that we could not read, so we never pair it
    out_of_scope: str = ""  # why it is not to be replicated


class Relation(Entry):
    """A statement about claims or quantities, which `terms` names.

    order: the values fall from the first term to the last.   gap: first - second is `value`.
    ratio: first / second is `value`.                         same: the two do not differ to speak of.
    With no terms, the plan states something that we could not tie to numbers: it is unmeasured.
    """

    name: Text
    kind: Literal["order", "gap", "ratio", "same"]
    terms: tuple[str, ...] = ()
    value: float | None = None
    bound: Literal["about", "at_least", "at_most"] = "about"  # an order with at_least allows ties
    tolerance: float | None = Field(default=None, gt=0)  # absolute
    statement: str = ""  # the plan's sentence; one sentence may give several relations

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if len(self.terms) == 1 or (len(self.terms) > 2 and self.kind != "order"):
            raise ValueError("an order needs two terms or more, and any other relation exactly two")
        if self.terms and self.kind in ("gap", "ratio") and self.value is None:
            raise ValueError(f"a {self.kind} needs a value")
        return self


class Figure(Entry):
    name: Text
    reference: str = ""  # the paper's picture, relative to the workspace; it may not exist yet
    ours: str = ""  # the picture that a run writes; may hold `*` and `{seed}`
    claims: tuple[str, ...] = ()  # the claims that it shows


class Cause(Entry):
    """Why claims differ. A user's is evidence; a model's is a guess, however it is marked."""

    claims: tuple[str, ...] = Field(min_length=1)
    cause: Text
    paper_issue: bool = False
    evidence: str = ""

    @model_validator(mode="after")
    def _paper_issue_has_evidence(self) -> Self:
        if self.paper_issue and not self.evidence.strip():
            raise ValueError("a paper issue needs `evidence` for the report to quote")
        return self


class Patch(Entry):
    """A change to the code, made in each run's copy alone. `old` is replaced wherever it stands in `file`."""

    file: Text
    old: Text
    new: str
    why: str = ""


class Experiment(Entry):
    """A cause put to the test: `commands` run in place of the usual ones, or on code with more `patches`."""

    cause: Text
    commands: tuple[Text, ...] = ()  # none: the usual ones
    patches: tuple[Patch, ...] = ()
    claims: tuple[str, ...] = ()  # none: every claim that it measures
    seeds: tuple[int, ...] = ()  # none: the job's seeds

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.commands and not self.patches:
            raise ValueError("an experiment needs `commands`, `patches` or both")
        return self


class Command(Entry):
    run: Text  # one line of shell, run from the workspace's root; `{seed}` stands for the seed
    label: str = ""  # the method that it runs, where the command itself does not say


class Package(Entry):
    requirement: Text  # as in requirements.txt; it replaces the repository's of the same name


class Environment(Strict):
    stack: Literal["today", "dated"] = "today"
    date: datetime.date | None = None  # of a dated stack; None takes the repository's
    python: str | None = None
    other_torch: bool = False  # the user lets another torch be downloaded
    tests: bool = True  # False leaves the repository's own tests out


class Omission(Entry):
    """A drafted claim that a model left out. The report lists it, so that none vanishes unseen."""

    name: Text
    paper: float


class Claims(Strict):
    """The whole file."""

    version: int = VERSION
    environment: Environment = Environment()
    packages: tuple[Package, ...] = ()
    patches: tuple[Patch, ...] = ()
    prepare: tuple[Command, ...] = ()  # run once, before any seed
    commands: tuple[Command, ...] = ()  # run in order, for each seed
    claims: tuple[Claim, ...] = ()
    omissions: tuple[Omission, ...] = ()
    quantities: tuple[Quantity, ...] = ()
    relations: tuple[Relation, ...] = ()
    figures: tuple[Figure, ...] = ()
    causes: tuple[Cause, ...] = ()
    experiments: tuple[Experiment, ...] = ()

    def with_outputs(self, output_of: Callable[[Quantity], Output | None]) -> Self:
        """A copy in which each claim and quantity is paired anew."""
        return self.model_copy(
            update={
                section: tuple(
                    one.model_copy(update={"output": output_of(one)}) for one in getattr(self, section)
                )
                for section in ("claims", "quantities")
            }
        )


SECTIONS = tuple(name for name in Claims.model_fields if name not in ("version", "environment"))

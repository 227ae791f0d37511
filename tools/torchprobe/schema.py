"""The data that the sandbox hands back as JSON: drafted tests and their results. Both sides import this."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

Ground = Literal["promised", "suggested", "unfounded"]
"""Why a test should pass, which decides what its failure means.

"promised": PyTorch or the code's own docs require it, so a failure is a bug. "suggested": a name or a
convention suggests it, so a failure is a warning. "unfounded": we only guessed, so a failing test is dropped.
"""
Provenance = Literal["declared", "observed", "certain", "guessed"]
"""Where a test's inputs come from, as far as its result depends on them."""
Aspect = Literal["layout", "masks", "values", "settings", "parts", "stand-ins", "precision", "use"]
"""What can be wrong with an example although it runs.

"layout": which axis is which. "masks": what a mask means. "values": their range. "settings": a constructor
argument. "parts": a made-up layer as an argument. "stand-ins": such a layer that only returns its input.
"precision": a dtype that the project never uses. "use": a size, device or extreme value that it never meets.
"""

GENERAL_CHECKS = "General checks"
"""The category of the contracts that are marked with `holds_for`."""
CONTRACTS = "torch_contracts"
"""The module, beside the suites, that holds their contracts and helpers."""
UNDER_TEST = "_under_test"
"""Added to a target's name in a suite if one of the suite's helpers has the same name."""


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class ObservedCall:
    """How real code was seen to build and call a class or function."""

    file: str
    name: str
    arguments: dict[str, str]
    """`build` and `call`, as argument lists."""
    weights: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    """The named sizes of the caller's own inputs, where they are known."""
    trusted: bool = True
    """False if the caller itself ran on guessed inputs."""


@dataclass
class Case:
    """One row of a test."""

    source: str = ""
    """The arguments of its `Row`."""
    ground: Ground | None = None
    """Replaces the test's own, for this row."""
    guessed: bool = False
    """Whether the row changes something to a value that may not be valid."""
    label: str = ""


@dataclass
class Test:
    """One contract applied to one example, with what its failure would mean."""

    contract: str
    facts: str = ""
    """The contract's other arguments, as source."""
    suffix: str = ""
    fix: str = ""
    question: str = "Is that intended?"
    if_wrong: Ground = "promised"
    """The ground that applies if one of the test's assertions fails."""
    if_crash: Ground = "unfounded"
    """The ground that applies if the code raises an exception."""
    relies_on: tuple[Aspect, ...] = ()
    """The aspects of the example that must be right for a failure to be a bug."""
    inputs: Provenance = "certain"
    crash_pattern: str = ""
    """Exceptions whose text does not match are ignored."""
    when: str = ""
    """Finishes the sentence "It raises ...", as in "on a batch of one"."""
    cases: list[Case] = field(default_factory=list)
    """Empty for a test that runs once."""
    clue: str = ""
    """The kind of operation to blame, of those that `deduce.tracing` notes."""
    place: Place | None = None
    """The likely line, for a failure that has neither a traceback nor a clue."""
    explains: tuple[str, ...] = ()
    """Kinds of failure that follow from this one."""
    kind: str = ""
    category: str = ""

    @property
    def name(self) -> str:
        return "_".join(filter(None, ("test", self.contract, self.suffix)))

    @property
    def pinned(self) -> bool:
        return self.name.startswith("test_pinned_")


@dataclass
class Group:
    """One test class: one way to call a target."""

    name: str
    summary: str
    example_source: str
    """The source of the class's `Example`."""
    build: str
    method: str
    """What follows the built model in a call, such as `.encode`; empty for `forward`."""
    call: str
    """The example as the user would type it, with `sizes` left as names."""
    sizes: dict[str, int]
    tests: list[Test]
    computes: bool = True
    """Whether the call returns tensors, so that more can be checked than that it runs."""
    parts: list[str] = field(default_factory=list)
    """The classes of the layers that it holds."""


@dataclass
class Target:
    """A class or function under test, with its drafted tests."""

    name: str
    kind: str
    place: Place
    last_line: int
    groups: list[Group] = field(default_factory=list)
    reason: str = ""
    """Why it has no tests, and what to tell us so that it gets some."""
    example: str = "deduced"
    reaches: list[Place] = field(default_factory=list)
    """The first line of each function that its call runs."""
    left_out: list[str] = field(default_factory=list)
    """Why some checks have no tests."""
    statements: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    """For each of its functions, the first and last line of each statement."""


@dataclass
class FileDraft:
    """The targets of one file with their drafted tests, or the error that stopped its import."""

    targets: list[Target] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """The file's own top-level names, which tests may import."""
    categories: list[str] = field(default_factory=list)
    """The titles of all categories of checks, in their order."""
    error: str = ""
    as_script: bool = False


@dataclass
class CaseResult:
    """How one test, or one row of it, ended."""

    node: str
    outcome: Literal["passed", "failed", "skipped", "xfailed"]
    error: str = ""
    """The exception's class; empty for one of the test's own assertions."""
    message: str = ""
    place: Place | None = None
    """The innermost line of the user's code in the traceback."""
    deliberate: bool = False
    """Whether the exception came from a `raise` or `assert` in the user's own code."""
    clues: dict[str, Place] = field(default_factory=dict)
    smallest: dict[str, int] = field(default_factory=dict)
    ran_source: bool = True
    lines: list[int] = field(default_factory=list)
    """The lines of the file under test that ran."""


def _place(raw: Any) -> Place | None:
    return Place(str(raw[0]), int(raw[1])) if raw else None


def _test(raw: dict[str, Any]) -> Test:
    cases = [Case(**case) for case in raw["cases"]]
    return Test(**{**raw, "cases": cases, "place": _place(raw["place"]), "explains": tuple(raw["explains"])})


def target_from_json(raw: dict[str, Any]) -> Target:
    groups = [Group(**{**group, "tests": [_test(t) for t in group["tests"]]}) for group in raw["groups"]]
    reaches = [Place(*place) for place in raw["reaches"]]
    return Target(**{**raw, "groups": groups, "place": Place(*raw["place"]), "reaches": reaches})


def result_from_json(raw: dict[str, Any]) -> CaseResult:
    clues = {name: Place(*place) for name, place in raw["clues"].items()}
    return CaseResult(**{**raw, "place": _place(raw["place"]), "clues": clues})


def contracts_beside(suites: Iterable[Path]) -> list[Path]:
    folders = dict.fromkeys(suite.parent for suite in suites)
    return [file for folder in folders for file in folder.glob(f"{CONTRACTS}*.py")]

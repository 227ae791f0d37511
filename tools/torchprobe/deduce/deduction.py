"""Works out each way to call a class or function, and gives a `Subject` for each.

The example comes from the first of these that runs: what was declared, what real code was seen to do, and a
guess.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import torch

from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import (
    construct,
    declared_examples,
    methods,
    observing,
    packing,
    protocols,
    refine,
    variants,
)
from torchprobe.deduce.code import TargetCode, is_stub
from torchprobe.deduce.crashes import is_certain
from torchprobe.deduce.evaluator import MANY_WEIGHTS, Attempt, Evaluator, weight_count
from torchprobe.deduce.example import ExampleSpec, Input, literal
from torchprobe.deduce.inputs import InputFinder, returns_early
from torchprobe.deduce.subject import NOT_CALLED, Subject
from torchprobe.schema import ObservedCall, Place

MAX_EXTRAS = 3
MAX_METHODS = 12
_MAX_CHANGES = 3
Found = tuple[InputFinder | None, Attempt]


class NoExampleFound(Exception):
    """Says why a target could not be called, and what to answer."""


@dataclass(frozen=True)
class KnownExamples:
    """The declared examples and the observed calls of a target, which are tried before any guess."""

    declared: Mapping[str, str] = field(default_factory=dict)
    """Its `build`, `setup` and `call`, as far as a person or a model wrote them."""
    methods: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The same for each of its methods."""
    observed_calls: Sequence[ObservedCall] = ()
    only: str = ""
    """The one method to test, if one was named."""


def _explained(failure: Attempt, stage: str, tried: str) -> NoExampleFound:
    where = f" at line {failure.place.line}" if failure.place else ""
    error = " ".join(failure.message.split())[:240].removeprefix("TooLarge: ")
    if isinstance(failure.error, OSError) and stage == "build":
        return NoExampleFound(
            f"Building it needs a file or a download{where}: {error}. Which arguments do without?"
        )
    question = (
        "Which small arguments build it?" if stage == "build" else "What are its inputs' shapes and types?"
    )
    return NoExampleFound(
        f"Could not {stage} it. The nearest try, {tried}, stopped{where}: {error}. {question}"
    )


def _builds(evaluator: Evaluator, declared: Mapping[str, str]) -> Iterator[Attempt]:
    if "build" in declared:
        yield evaluator.try_build(
            replace(
                declared_examples.construction(evaluator, declared["build"]), setup=declared.get("setup", "")
            )
        )
        return
    for built in construct.constructions(evaluator):
        yield (
            evaluator.try_build(replace(built.example, setup=declared["setup"]))
            if built.ok and "setup" in declared
            else built
        )


def _call(
    evaluator: Evaluator, built: Attempt, declared: Mapping[str, str], thorough: bool
) -> tuple[InputFinder, Attempt]:
    finder = InputFinder(evaluator, replace(built.example, inputs={}, sizes=ExampleSpec().sizes), built.value)
    if "call" in declared:
        parsed = evaluator.attempt(built.example, partial(declared_examples.call, finder, declared["call"]))
        return finder, evaluator.try_call(parsed.value) if parsed.ok else parsed
    if "collate" in evaluator.code.name.lower() and finder.required:
        batch = finder.attempt(finder.example.with_input(finder.required[0], literal("ragged(1, 2, 3, 4)")))
        if batch.ok:
            return finder, batch
    found = finder.find(thorough)
    if returns_early(evaluator.code, found):
        finder.shuns_early_returns = True
        further = finder.find(thorough)
        finder.shuns_early_returns, found = False, further if further.ok else found
    return finder, evaluator.try_call(found.example) if found.ok else found


def _other_builds(
    evaluator: Evaluator, failure: Attempt, declared: Mapping[str, str]
) -> Iterator[ExampleSpec]:
    """Other ways to build the target after a call failed: with a set-up step, or with other arguments."""
    example = replace(failure.example, inputs={})
    if evaluator.code.kind == "module" and "setup" not in declared:
        yield from (
            replace(example, setup=step)
            for step in itertools.islice(methods.setups(evaluator.code, example), 2)
        )
    doubtful = [name for name, text in example.settings.items() if not text.isdigit()]
    is_of_a_type = re.search("Type|has no attribute|KeyError", failure.message)
    changes = (
        other
        for other in construct.repairs(evaluator.code, failure)
        if is_of_a_type or any(other.settings.get(n) != example.settings[n] for n in doubtful)
    )
    yield from itertools.islice(changes, 0 if "build" in declared else 6)


def _searches(evaluator: Evaluator, declared: Mapping[str, str]) -> Iterator[Found]:
    for index, built in enumerate(_builds(evaluator, declared)):
        if not built.ok:
            yield None, built
            continue
        is_large = weight_count(built.value) > MANY_WEIGHTS
        finder, found = _call(evaluator, built, declared, thorough=index < 2 and not (is_large and index))
        yield finder, found
        if index == 0:
            yield from _rebuilt(evaluator, found, declared, _MAX_CHANGES)


def _rebuilt(
    evaluator: Evaluator, failure: Attempt, declared: Mapping[str, str], left: int
) -> Iterator[Found]:
    """Tries the call on other builds. A change that gets further is kept, and the next one adds to it."""
    for example in _other_builds(evaluator, failure, declared):
        if (built := evaluator.try_build(example)).ok:
            finder, found = _call(evaluator, built, declared, thorough=example.setup != failure.example.setup)
            yield finder, found
            if (
                left > 1
                and (found.progress > failure.progress or "unpack" in found.message)
                and example.setup == failure.example.setup
            ):
                yield from _rebuilt(evaluator, found, declared, left - 1)
                return


def _guessed(evaluator: Evaluator, declared: Mapping[str, str]) -> Found:
    """The first call that runs, or a crash that is certainly the code's own."""
    failures = []
    in_parts = None if "call" in declared else packing.evaluator_for(evaluator.code)
    searches = itertools.islice(_searches(in_parts, declared), 8) if in_parts else ()
    for finder, attempt in itertools.chain(searches, _searches(evaluator, declared)):
        if evaluator.code.kind == "function" and returns_early(evaluator.code, attempt):
            raise NoExampleFound(
                "Every call that ran left it by an early return. Which inputs take it further?"
            )
        if attempt.ok or is_certain(evaluator.code, attempt):
            return finder, attempt
        failures.append((finder is not None, attempt))
    built, nearest = max(failures, key=lambda failure: (failure[0], failure[1].progress))
    if built:
        raise _explained(nearest, "call", f"`{nearest.example.call}`")
    raise _explained(nearest, "build", f"`{nearest.example.construction(evaluator.code.name)}`")


def main_call(evaluator: Evaluator, known: KnownExamples) -> Found:
    """Finds the target's main call. An observed call is preferred to a guess.

    A guess that runs wins if the observed caller had doubtful inputs itself, or if only the guess is small
    enough for every check.
    """
    is_watched = evaluator.code.kind in ("module", "function", "autograd")
    observed_calls = known.observed_calls if is_watched and not known.declared else ()
    examples = filter(
        None, (observing.example_of(evaluator, observed_call) for observed_call in observed_calls)
    )
    seen = next((found for found in examples if not returns_early(evaluator.code, found[1])), None)
    if seen and any(value.known for value in seen[1].example.inputs.values()):
        is_small = weight_count(seen[0].model) <= MANY_WEIGHTS
        if is_small or weight_count(next(_builds(Evaluator(evaluator.code), {})).value) > MANY_WEIGHTS:
            return seen
    try:
        finder, attempt = _guessed(evaluator, known.declared)
    except NoExampleFound:
        if seen:
            return seen
        raise
    return seen if seen and not attempt.ok else (finder, attempt)


def _smaller(finder: InputFinder, example: ExampleSpec) -> ExampleSpec:
    """For a large model, the smallest inputs that it takes."""
    if weight_count(finder.model) <= MANY_WEIGHTS or any(
        v.known == "declared" for v in example.inputs.values()
    ):
        return example
    small = example.with_sizes(length=5, height=5, width=7)
    fits = weight_count(finder.model) > 10 * MANY_WEIGHTS and finder.attempt(small).ok
    return small if fits else example


def _forward(code: TargetCode, known: KnownExamples) -> Iterator[Subject]:
    evaluator = Evaluator(code)
    finder, attempt = main_call(evaluator, known)
    evaluator = finder.evaluator if finder else evaluator
    if finder is None or not attempt.ok:
        yield Subject(evaluator, attempt.example, crash=attempt)
        return
    example, broken = _smaller(finder, attempt.example), dict[str, Input]()
    if "call" not in known.declared and tensors(attempt.value):
        oriented = example if example.origin == "observed" else refine.oriented(finder, example)
        example, broken = refine.with_masks(finder, oriented)
    yield Subject(evaluator, example, finder, variants.trials(finder, example), broken)
    for name, extra in itertools.islice(
        refine.with_extras(finder, example), MAX_EXTRAS if tensors(attempt.value) else 0
    ):
        yield Subject(evaluator, refine.with_masks(finder, extra)[0], finder, suffix=f"with_{name}")


def _built_only(code: TargetCode, known: KnownExamples) -> Attempt:
    tries = []
    for built in _builds(Evaluator(code), known.declared):
        if built.ok or is_certain(code, built):
            return built
        tries.append(built)
    nearest = max(tries, key=lambda attempt: attempt.progress)
    raise _explained(nearest, "build", f"`{nearest.example.construction(code.name)}`")


def _method(
    code: TargetCode, main: ExampleSpec, declared: Mapping[str, str], earlier: Sequence[str]
) -> tuple[InputFinder, Attempt]:
    """`earlier` are calls that gave no tensor, one of which may have to come first."""
    if "build" in declared:
        main = replace(declared_examples.construction(Evaluator(code), declared["build"]), setup=main.setup)
    main = replace(main, setup=declared.get("setup", main.setup))
    finder, attempt = methods.search(code, main, declared.get("call"))
    for step in (
        earlier[:2] if not (attempt.ok or declared or main.setup or is_certain(code, attempt)) else ()
    ):
        if (prepared := methods.search(code, replace(main, setup=step)))[1].ok:
            return prepared
    return finder, attempt


def _methods(
    code: TargetCode, known: KnownExamples, main: ExampleSpec, entered: set[Place], is_first: bool
) -> Iterator[Subject]:
    """One subject for each public method that has not run yet."""
    names = [known.only] if known.only else list(dict.fromkeys([*known.methods, *methods.public(code)]))
    earlier: list[str] = []
    failures, crashes = [], []
    for name in [name for name in names if hasattr(code.value, name)][:MAX_METHODS]:
        other = replace(code, method=name)
        declared = known.methods.get(
            name, {"call": known.declared["call"]} if is_first and "call" in known.declared else {}
        )
        if not (declared or known.only) and not entered.isdisjoint(
            place for place, _ in other.entry.statements
        ):
            continue
        finder, attempt = _method(other, main, declared, earlier)
        suffix = "" if is_first else name.strip("_")
        if attempt.ok:
            entered.update(Place(*line) for line in attempt.lines)
            earlier += [methods.as_setup(other, attempt.example)] * (
                attempt.value is None and not finder.evaluator.via
            )
            trials = variants.trials(finder, attempt.example, call_only=code.kind == "module" or not is_first)
            yield Subject(finder.evaluator, attempt.example, finder, trials, suffix=suffix)
            is_first = False
        elif is_certain(other, attempt):
            crashes.append(Subject(finder.evaluator, attempt.example, suffix=name.strip("_"), crash=attempt))
        else:
            failures.append((name, attempt))
    yield from crashes
    if is_first and crashes:
        return
    if is_first and failures:
        name, nearest = max(failures, key=lambda failure: failure[1].progress)
        raise _explained(nearest, "call", f"`{name}({nearest.example.call})`")
    if is_first:
        raise NoExampleFound(
            "It has no method that could be called. Which subclass should be tested in its place?"
        )


def _driven(code: TargetCode, known: KnownExamples) -> Subject:
    """The subject for an optimizer, scheduler, dataset or sampler."""
    evaluator = Evaluator(code)
    declared = (
        declared_examples.construction(evaluator, known.declared["build"])
        if "build" in known.declared
        else None
    )
    attempt = protocols.search(
        evaluator, declared and replace(declared, setup=known.declared.get("setup", ""))
    )
    if not attempt.ok and not (code.kind == "optimizer" and is_certain(code, attempt)):
        raise _explained(attempt, "build", f"`{attempt.example.construction(code.name)}`")
    return Subject(evaluator, attempt.example, crash=None if attempt.ok else attempt)


def has_forward(code: TargetCode) -> bool:
    if code.kind != "module":
        return code.kind in ("function", "autograd", "factory")
    own = next(code.methods("forward"), None)
    return code.function is not torch.nn.Module.forward and not (own and is_stub(own.node))


def deduce(code: TargetCode, known: KnownExamples) -> Iterator[Subject]:
    """The main way to call a target, then the others. Code that insists on a GPU is tested without one."""
    subjects = _subjects(code, known)
    first = next(subjects)
    if first.crash and first.crash.needs_gpu:
        with suppress(NoExampleFound):
            others = _subjects(replace(code, on_cpu=True), known)
            if not (working := next(others)).crash:
                first, subjects = working, itertools.chain([replace(first, suffix="without_a_gpu")], others)
    yield first
    yield from subjects


def _subjects(code: TargetCode, known: KnownExamples) -> Iterator[Subject]:
    if code.kind in NOT_CALLED:
        yield _driven(code, known)
        return
    entered: set[Place] = set()
    if has_forward(code):
        subjects = _forward(code, known)
        first = next(subjects)
        for subject in itertools.chain([first], subjects) if known.only in ("", "forward") else ():
            yield subject
            entered.update(() if subject.crash else (Place(*line) for line in subject.training_run.log.lines))
        if code.kind != "module" or first.crash or known.only == "forward":
            return
        main = first.example
    else:
        built = _built_only(code, known)
        if not built.ok:
            yield Subject(Evaluator(replace(code, method="__init__"), "model"), built.example, crash=built)
            return
        main = built.example
    entered.update(Place(*line) for line in Evaluator(code).try_build(main).lines)
    yield from _methods(code, known, main, entered, is_first=bool(known.only) or not has_forward(code))

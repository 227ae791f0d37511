"""`python -m torchprobe.inside.draft_tests REQUEST`: drafts the tests for every target in some files."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from torchprobe.checks import extra_pins
from torchprobe.checks.category import CALLABLES, categories, drafted_for
from torchprobe.deduce.code import TargetCode
from torchprobe.deduce.deduction import NoExampleFound, deduce
from torchprobe.deduce.subject import NOT_CALLED, Subject
from torchprobe.inside import description, loading
from torchprobe.inside.isolation import OutOfTime, each_isolated, isolated, report, time_limit
from torchprobe.inside.loading import SourceJson
from torchprobe.inside.targets import known_examples
from torchprobe.schema import Group, ObservedCall, Place, Target

# At import, so that the warm worker loads the checks once for all calls.
_CATEGORIES = [category.title for category in categories()]
_TOO_LARGE = "It is large, so only the quick checks ran. Give it a smaller example to run them all"


def _group(subject: Subject) -> Group:
    """A test class with no tests yet."""
    example, code = subject.example, subject.code
    build = "" if code.kind in ("function", "autograd") else example.construction(code.name)
    method = "" if code.method in ("forward", "__call__", "__init__") else f".{code.method}"
    words = f"{code.name}_{subject.suffix}".split("_")
    return Group(
        "Test" + "".join(word[:1].upper() + word[1:] for word in words),
        description.summary(subject, code.name + method),
        subject.example_source,
        build,
        method,
        subject.evaluator.call_as_typed(example),
        example.symbols,
        [],
        computes=subject.kind in CALLABLES,
        parts=description.parts(subject),
    )


def _blank(code: TargetCode, only: str | None) -> Target:
    block, method = code.blocks[0], (only or "").partition(".")[2]
    statements = {name: spans for name, spans in code.statements.items() if method in ("", name)}
    return Target(
        code.name,
        code.kind,
        Place(block.file, block.node.lineno),
        block.node.end_lineno or 0,
        statements=statements,
    )


class Drafter:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self.results = Path(request["results"])
        self.seconds = request["seconds"]

    def draft(self, source: SourceJson, code: TargetCode, notes: list[str]) -> None:
        target = _blank(code, source["only"])
        target.left_out += notes
        known = known_examples(source, code, [ObservedCall(**seen) for seen in source["observed_calls"]])
        try:
            with time_limit(self.seconds):
                for subject in deduce(code, known):
                    if not target.groups and any(
                        v.known == "observed" for v in subject.example.inputs.values()
                    ):
                        target.example = "observed"
                    target.groups.append(group := _group(subject))
                    # One by one, so that a slow target keeps those that were drafted in time.
                    for test in drafted_for(subject, [extra_pins.extra] if source["extra"] else []):
                        group.tests += [test] * all(test.name != other.name for other in group.tests)
                    target.left_out += [*subject.left_out, *[_TOO_LARGE] * subject.is_large]
                    if subject.kind not in NOT_CALLED:
                        target.reaches += sorted(subject.run.log.functions)
        except NoExampleFound as why:
            target.reason = str(why)
        except OutOfTime:
            target.left_out.append(f"Some checks are left out: drafting took over {self.seconds:g} seconds")
            if not target.groups:
                target.reason = (
                    f"It did not finish in {self.seconds:g} seconds. Which small inputs does it end on?"
                )
        except Exception as error:
            target.left_out.append(f"Some checks are left out: {type(error).__name__}: {str(error)[:200]}")
            if not target.groups:
                target.reason = (
                    f"It ran once, then raised {type(error).__name__}: {error}. Which inputs suit it?"
                )
        report(self.results, file=source["file"], target=asdict(target))

    def read(self, source: SourceJson) -> None:
        try:
            loaded = loading.load(source, self.seconds)
        except loading.NotImported as why:
            report(self.results, file=source["file"], error=str(why))
            return
        names = [name for name in vars(loaded.module) if not name.startswith("__")]
        report(self.results, file=source["file"], names=names, as_script=loaded.as_script)
        # Memory that was never filled then holds NaN, so the same code always gives the same draft.
        torch.use_deterministic_algorithms(True, warn_only=True)
        found = [code for code in loaded.targets if not source["extra"] or code.name in source["extra"]]

        def draft(code: TargetCode) -> None:
            self.draft(source, code, [loaded.note] if loaded.note and code is found[0] else [])

        for code, abnormal_end in each_isolated(found, draft):
            target = _blank(code, source["only"])
            target.reason = f"It {abnormal_end}. Does it need other inputs, or is that a bug in native code?"
            report(self.results, file=source["file"], target=asdict(target))

    def read_apart(self, source: SourceJson) -> None:
        if abnormal_end := isolated(partial(self.read, source)):
            fix = "Run it alone with python to see where."
            report(self.results, file=source["file"], error=f"Its import {abnormal_end}. {fix}")


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    torch.set_num_threads(1)
    # The checks use more patterns than Python keeps compiled.
    vars(re)["_MAXCACHE"] = 8192
    drafter = Drafter(request)
    report(drafter.results, categories=_CATEGORIES)
    loading.for_each_source(request, drafter.read_apart)


if __name__ == "__main__":
    main()

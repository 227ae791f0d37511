"""`python -m torchprobe.inside.observe REQUEST`: sees how real code builds and calls each file's targets.

That code is the project's own tests, a short demonstration under `__main__`, and the models that hold other
targets as their layers.
"""

import ast
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from torchprobe.deduce import deduction, methods, refine
from torchprobe.deduce.code import TargetCode, file_text
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.observing import Observer
from torchprobe.deduce.provenance import provenance
from torchprobe.deduce.subject import Subject
from torchprobe.inside import loading
from torchprobe.inside.isolation import OutOfTime, isolated, report, time_limit
from torchprobe.inside.loading import SourceJson
from torchprobe.inside.runner import PYTEST_OPTIONS
from torchprobe.inside.targets import known_examples, targets
from torchprobe.schema import ObservedCall

MAX_DEMONSTRATION_LINES = 20


def _is_parent(code: TargetCode) -> bool:
    """Whether it mentions another class or function of the project."""
    mentioned = (vars(code.module).get(word) for word in set(re.findall(r"\w+", code.body)) - {code.name})
    files = (
        getattr(sys.modules.get(getattr(v, "__module__", "")), "__file__", "")
        for v in mentioned
        if callable(v)
    )
    return (
        code.kind in ("module", "factory")
        and deduction.has_forward(code)
        and any(code.owns(f or "") for f in files)
    )


def _demonstration(module: ModuleType) -> ast.Module | None:
    """A main block that is short and stays inside the process."""
    for node in ast.parse(file_text(str(module.__file__))).body:
        if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            text = ast.unparse(node)
            short = text.count("\n") <= MAX_DEMONSTRATION_LINES and re.search(
                r"torch\.(rand|zeros|ones)", text
            )
            return ast.Module(node.body, []) if short and not re.search(methods.OUTSIDE_WORK, text) else None
    return None


class StopInTime:
    """A pytest plugin. Left alone, pytest would take the end of our time for one failed test, and go on."""

    def pytest_exception_interact(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and call.excinfo.errisinstance(OutOfTime):
            pytest.exit("out of time")


class CallRecorder:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self.results, self.seconds = Path(request["results"]), request["seconds"]

    def _note(self, source: SourceJson, observed_calls: list[ObservedCall]) -> list[ObservedCall]:
        for observed_call in observed_calls:
            report(self.results, file=source["file"], observed_call=asdict(observed_call))
        return observed_calls

    def _watch(self, source: SourceJson, run: Callable[[], object]) -> list[ObservedCall]:
        observer = Observer(loading.ownership(source))
        # However the run ends, the calls that were seen until then are kept.
        with (
            suppress(BaseException),
            register_optimizer_step_pre_hook(loading.refuse_training),
            time_limit(self.seconds / 3),
            observer,
        ):
            run()
        return list(observer.seen.values())

    def _tests(self, source: SourceJson, file: str) -> None:
        folder = Path(file).parent
        arguments = [
            *(o for o in PYTEST_OPTIONS if o != "--noconftest"),
            f"--rootdir={folder}",
            f"--confcutdir={folder}",
            file,
        ]
        sys.path.append(str(folder))
        self._note(source, self._watch(source, partial(pytest.main, arguments, [StopInTime()])))

    def _children(self, source: SourceJson, code: TargetCode, seen: list[ObservedCall]) -> list[ObservedCall]:
        evaluator, known = Evaluator(code), known_examples(source, code, seen)
        with time_limit(self.seconds / 2):
            finder, attempt = deduction.main_call(evaluator, known)
            if attempt.needs_gpu:
                finder, attempt = deduction.main_call(Evaluator(replace(code, on_cpu=True)), known)
            if finder is None or not attempt.ok:
                return []
            example = attempt.example if known.declared else refine.oriented(finder, attempt.example)
            trusted = provenance(Subject(finder.evaluator, example, finder), ["layout"]) != "guessed"
        fresh = Evaluator(finder.code, finder.evaluator.via)
        found = self._watch(source, lambda: fresh.call(fresh.build(example), fresh.inputs(example)))
        # A layer that we made up for its owner says nothing of real ones.
        made_up = [
            text for text in example.settings.values() if re.match(r"torch\.nn\.|stand_in|\[?StandIn", text)
        ]
        return [
            replace(observed_call, sizes=example.symbols, trusted=trusted and not made_up)
            for observed_call in found
            if observed_call.name != code.name
        ]

    def read(self, source: SourceJson) -> None:
        module = loading.load(source, self.seconds).module
        for file in source["tests"]:
            isolated(partial(self._tests, source, file))
        if block := _demonstration(module):
            code = compile(block, str(module.__file__), "exec")
            isolated(lambda: self._note(source, self._watch(source, partial(exec, code, vars(module)))))
        records = map(json.loads, self.results.read_text(encoding="utf-8").splitlines())
        outside = [
            ObservedCall(**record["observed_call"])
            for record in records
            if "observed_call" in record and record["file"] == source["file"]
        ]
        torch.use_deterministic_algorithms(True, warn_only=True)
        held: set[str] = set()
        every = targets(module, loading.ownership(source), None, source["traits_above"])
        parents = list(filter(_is_parent, every))
        # Outermost first: a layer that its owner was seen to call need not be guessed at.
        mentions = {
            one.name: sum(bool(re.search(rf"\b{one.name}\b", other.body)) for other in parents)
            for one in parents
        }
        parents.reverse()
        for parent in sorted(
            parents, key=lambda one: (mentions[one.name] > 1, not inspect.isclass(one.value))
        ):
            if parent.name not in held and (parent.kind == "module" or not held):
                with suppress(BaseException):
                    held.update(
                        seen.name for seen in self._note(source, self._children(source, parent, outside))
                    )


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    torch.set_num_threads(1)
    recorder = CallRecorder(request)

    def read(source: SourceJson) -> None:
        with suppress(loading.NotImported):
            recorder.read(source)

    loading.for_each_source(request, lambda source: isolated(partial(read, source)))


if __name__ == "__main__":
    main()

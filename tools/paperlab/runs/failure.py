"""Decides whether a command's result counts, from its exit code, its log and all that was seen of it."""

from collections.abc import Iterator

from paperlab.runs import crashes
from paperlab.runs.crashes import Crash
from paperlab.runs.inventory import Inventory
from paperlab.runs.launch import WorkFolder
from runbox.executors import Finished
from runwatch import Summary

_NO_TESTS_COLLECTED = 5


def of_tests(finished: Finished, work: WorkFolder, files: Inventory) -> str:
    """Tests provoke errors on purpose, so pytest's word is taken."""
    if cut_short := _cut_short(finished, work):
        return cut_short
    code = finished.outcomes[0].exit_code
    crash = crashes.last_words(work.log, work.view, ())
    return "" if code in (0, _NO_TESTS_COLLECTED) else _told(crashes.ending(code), crash, files)


def of_command(finished: Finished, work: WorkFolder, files: Inventory, watched: Summary) -> str:
    if cut_short := _cut_short(finished, work):
        return cut_short
    if code := finished.outcomes[0].exit_code:
        return _told(crashes.ending(code), crashes.last_words(work.log, work.view, files.items), files)
    if hidden := next(_tracebacks(work, files, watched), None):
        return _told("It went on after an error.", hidden, files)
    for program, ended in _bad_endings(work, files, watched):
        how = "It was cut off." if ended is None else crashes.ending(ended)
        return f"It went on although `{program[:120]}` did not end well. {how}"
    return ""


def _cut_short(finished: Finished, work: WorkFolder) -> str:
    if finished.lost:
        return finished.lost
    [outcome] = finished.outcomes
    if outcome.stopped == "output":
        crashes.shorten_flood(work.log)
    return outcome.reason


def _told(lead: str, crash: Crash, files: Inventory) -> str:
    return f"{lead} {crash} {crashes.advice(crash.error, files)}".strip()


def _tracebacks(work: WorkFolder, files: Inventory, watched: Summary) -> Iterator[Crash]:
    """The observer also sees those that went to a file, or to nowhere."""
    yield from crashes.tracebacks(work.log, work.view, files.items)
    for seen in (one for process in watched.processes for one in process.tracebacks):
        if seen.place and seen.place.file in files.items:
            message = seen.message.partition("\n")[0].replace(f"{work.view}/", "")
            yield Crash(f"{seen.error}: {message}".removesuffix(": "), str(seen.place))


def _bad_endings(work: WorkFolder, files: Inventory, watched: Summary) -> Iterator[tuple[str, int | None]]:
    programs = work.programs()
    yield from ((program.line, program.exit_code) for program in programs if program.exit_code != 0)
    # Scripts started through `sys.executable`. A forked worker, which may be killed, has its parent's words.
    judged = {program.line.partition(" ")[2] for program in programs}
    for process in watched.processes:
        words = [word.removeprefix(f"{work.view}/") for word in process.argv[1:]]
        script = next((word for word in words if not word.startswith("-")), "")
        is_own = "-c" not in words and (
            script in files.items or f"{script.replace('.', '/')}.py" in files.items
        )
        if is_own and " ".join(words) not in judged:
            judged.add(" ".join(words))
            if process.exit_code != 0:
                yield " ".join(["python", *words]), process.exit_code

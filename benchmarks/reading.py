"""What ten times the claims or log lines cost in CPU time, and what a huge log adds to our memory.

python benchmarks/reading.py [--gigabytes 1]
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from paperlab.claims import store
from paperlab.drafting.pair import pair
from paperlab.drafting.plan.reader import PLAN_FILE, read_plan
from paperlab.outputs.reader import read_outputs
from paperlab.outputs.reading import CommandResult

COLUMNS = ("Art", "Cartoon", "Photo", "Sketch")


def pair_claims(folder: Path, count: int) -> Callable[[], None]:
    methods = [f"Net-{number}" for number in range(count // len(COLUMNS))]
    rows = [("Method", *COLUMNS), ["---"] * 5, *((method, *["91.2 ± 0.3"] * 4) for method in methods)]
    (folder / PLAN_FILE).parent.mkdir()
    (folder / PLAN_FILE).write_text("Test accuracy (%):\n\n" + "".join(f"|{'|'.join(r)}|\n" for r in rows))
    results = {method.lower(): {c: {"test_acc": 0.9, "loss": 0.1} for c in COLUMNS} for method in methods}
    (folder / "results.json").write_text(json.dumps(results))

    def work() -> None:
        claims = store.load_or_draft(folder, read_plan(folder)).claims
        outputs = read_outputs([CommandResult("", None, {"results.json": folder / "results.json"})])
        pairing = pair(claims, dict.fromkeys(range(3), outputs))
        store.record_pairing(folder, pairing)
        assert sum(not measurement.reason for measurement in pairing.measurements.values()) == count

    return work


def read_log(folder: Path, count: int) -> Callable[[], None]:
    with (folder / "log").open("w") as log:
        for step in range(count):
            log.write(f"2024-01-02 10:11:12,345 - INFO - [resnet18] training step {step:09d} | ")
            log.write(f"loss {1 / (step + 1):.8f} | lr 1.0e-03\n")

    def work() -> None:
        assert read_outputs([CommandResult("", folder / "log")]).readings[0].count == count

    return work


def measure(prepare: Callable[[Path, int], Callable[[], None]], count: int) -> tuple[float, float]:
    """CPU seconds, and the megabytes added to the peak."""
    with tempfile.TemporaryDirectory() as folder:
        work = prepare(Path(folder), count)
        peak, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        work()
        seconds = time.process_time() - started
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024


def in_fresh_process(*arguments: object) -> tuple[float, float]:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=1.0, help="the huge log's size; 0 leaves it out")
    gigabytes = parser.parse_args().gigabytes
    for name, prepare, usual in (("claims", pair_claims, 100), ("log lines", read_log, 10_000)):
        small, large = (min(in_fresh_process(prepare, n)[0] for _ in range(3)) for n in (usual, 10 * usual))
        print(f"{usual:,} and {10 * usual:,} {name}: {small:.2f} s and {large:.2f} s, {large / small:.1f}×")
    if gigabytes:
        seconds, megabytes = in_fresh_process(read_log, int(gigabytes * 1e9 / 98))
        print(f"A {gigabytes:g} GB log: {megabytes:.0f} MB more memory, {seconds:.0f} s")


if __name__ == "__main__":
    main()

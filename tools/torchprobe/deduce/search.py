"""Best-first search: repair the guess that got furthest into the code."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator

from torchprobe.deduce.evaluator import Attempt
from torchprobe.deduce.example import ExampleSpec


def best_first_search(
    starts: Iterable[ExampleSpec],
    attempt: Callable[[ExampleSpec], Attempt],
    repairs: Callable[[Attempt], Iterator[ExampleSpec]],
    budget: int,
) -> Attempt:
    """The first example that runs, or else the failure that got furthest. `starts` must not be empty."""
    order = itertools.count()
    frontier: list[tuple[float, int, Iterator[ExampleSpec]]] = [(-float("inf"), next(order), iter(starts))]
    seen: set[str] = set()
    best: Attempt | None = None
    while frontier and len(seen) < budget:
        example = next(frontier[0][2], None)
        if example is None:
            heapq.heappop(frontier)
            continue
        key = example.key
        if key in seen:
            continue
        seen.add(key)
        result = attempt(example)
        if result.ok:
            return result
        if best is None or result.progress > best.progress:
            best = result
        heapq.heappush(frontier, (-result.progress, next(order), repairs(result)))
    assert best is not None
    return best

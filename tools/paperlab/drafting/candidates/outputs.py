"""Turns a reading into an `Output` that finds it on every seed."""

import re

from paperlab.claims.schema import Output, Quantity
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.candidates.units import conversion
from paperlab.measuring.patterns import covering
from paperlab.outputs.reading import Reading

_REPEAT = re.compile(r"(?i)((?<![a-z])(?:seed|fold|run|trial|split|repeat|rep)[ _=-]{0,2})(?:\d+|\{seed\})")


def output_for(index: ReadingIndex, quantity: Quantity, reading: Reading) -> Output:
    scale, offset = conversion(quantity, reading)
    return Output(
        file=_on_every_seed(index, reading, "file"),
        key=_on_every_seed(index, reading, "key"),
        command=reading.command,
        scale=scale,
        offset=offset,
        origin="tool",
    )


def pooled(index: ReadingIndex, output: Output) -> Output:
    """Where a script loops over seeds or folds itself, a paper gives their mean."""
    anywhere = {part: _REPEAT.sub(r"\1*", getattr(output, part)) for part in ("file", "key")}
    pool = output.model_copy(update={**anywhere, "pooled": True})
    is_pattern = any(anywhere[part] != getattr(output, part) for part in anywhere)
    found = index.measurer.find(pool, index.seed) if is_pattern else []
    alike = {(_REPEAT.sub("", one.file), _REPEAT.sub("", one.key)) for one in found}
    return pool if len(found) > 1 and len(alike) == 1 else output


def _on_every_seed(index: ReadingIndex, reading: Reading, field: str) -> str:
    """A name may hold the seed or the time. The other seeds' readings are known by their place."""
    names = {index.seed: getattr(reading, field)}
    for seed, run in index.measurer.outputs.items():
        if seed != index.seed:
            plain = Output(file=reading.file, key=reading.key, command=reading.command)
            if index.measurer.find(plain, seed):
                names[seed] = names[index.seed]
                continue
            ours, theirs = (
                [
                    one
                    for one in readings
                    if (one.command, one.labels[-1]) == (reading.command, reading.labels[-1])
                ]
                for readings in (index.measurer.outputs[index.seed].readings, run.readings)
            )
            if len(ours) == len(theirs):
                names[seed] = getattr(theirs[ours.index(reading)], field)
    is_fixed = len(names) > 1 and len(set(names.values())) == 1
    return str(names[index.seed]) if is_fixed else covering(names)

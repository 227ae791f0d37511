"""Checks that schedulers, datasets, samplers and collate functions do what a training loop expects."""

import re
from collections.abc import Iterator

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import bind, promised
from torchprobe.contracts import training
from torchprobe.deduce.protocols import horizon
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("Schedules and data", "formula", rank=46)


@category.check("scheduler")
def schedule(subject: Subject) -> Iterator[Test]:
    steps = horizon(subject.example)
    rates = subject.likely_line(
        "return", among=[at for block in subject.code.methods("get_lr") for at, _ in block.statements]
    )
    yield bind(training.rates_are_sound_to_the_end, steps=steps).test(
        "Clamp the progress to [0, 1], and guard the division where a phase has no steps.",
        if_crash="promised",
        relies_on=("settings",),
        when="before its last step",
        place=rates,
        kind="numerics",
    )
    yield bind(training.schedule_moves_every_group, steps=steps).test(
        "Compute one rate for each of `base_lrs`.", if_wrong="suggested", place=rates
    )
    yield bind(training.schedule_resumes_from_a_checkpoint, steps=steps).test(
        "Compute the rate from `last_epoch` and from attributes that `state_dict()` saves.",
        place=subject.likely_line(r"def (load_)?state_dict", r"self\.\w+ [-+*]= ", among=subject.code.places),
        kind="registration",
    )


@category.check("dataset")
def items(subject: Subject) -> Iterator[Test]:
    length = subject.likely_line(
        "return", among=[at for block in subject.code.methods("__len__") for at, _ in block.statements]
    )
    yield bind(training.every_item_can_be_read).test(
        "Make `__len__` count only the indices that `__getitem__` can serve.",
        if_wrong="suggested",
        if_crash="promised",
        crash_pattern="out of (range|bounds)",
        relies_on=("settings",),
        when="on an index below its length",
        kind="shape",
    )
    yield bind(training.reading_changes_no_item).test(
        "Clone the item before changing it.",
        if_wrong=promised(
            subject.code.body_matches(r"[-+*/]= |\w_\(|\] = ")
            and not subject.code.body_matches("default_rng|Generator|RandomState"),
            "unfounded",
        ),
        clue="inplace",
        kind="input-mutation",
    )
    yield bind(training.items_can_be_batched).test(
        "Make `__len__` count only the whole windows.", relies_on=("settings",), place=length, kind="shape"
    )


@category.check("sampler")
def indices(subject: Subject) -> Iterator[Test]:
    for block in list(subject.code.methods("__len__"))[:1]:
        yield bind(training.gives_as_many_as_its_length).test(
            "Count the last, short batch in `__len__` exactly when it is given.",
            relies_on=("settings",),
            place=subject.likely_line("return", among=[at for at, _ in block.statements]),
            kind="shape",
        )
    yield bind(training.can_be_used_for_a_second_epoch).test(
        "Start afresh in `__iter__`.",
        relies_on=("settings",),
        place=subject.likely_line("iter\\(|yield"),
        kind="memory-or-state",
    )
    if any(re.match(r"tagged\(\)", text) for text in subject.example.settings.values()):
        yield bind(training.indices_are_in_range, count=len(training.tagged())).test(
            "Draw indices below the dataset's length.",
            relies_on=("settings",),
            place=subject.likely_line("rand|range"),
            kind="shape",
        )


@category.check("collate")
def labels(subject: Subject) -> Iterator[Test]:
    yield bind(training.samples_keep_their_labels).test(
        "Put every part of the batch in the same order.",
        if_wrong=promised(subject.ran("sort"), "unfounded"),
        place=subject.likely_line("sort"),
        kind="batch-mixing",
    )

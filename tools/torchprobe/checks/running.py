"""Checks that the code runs and gives finite results, with each of its options."""

import re
from collections.abc import Iterator

from torchprobe.checks.category import CALLABLES, METHODS, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import shapes, training
from torchprobe.contracts.helpers import finite
from torchprobe.deduce import project
from torchprobe.deduce.code import line_at
from torchprobe.deduce.crashes import is_accident, is_certain
from torchprobe.deduce.example import concrete
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import DOMAIN_SWITCH, Variant
from torchprobe.schema import Test

category = Category("Running", "shape", rank=10, needs_real_layers=False)

MAX_CRASHES = 4


@category.check("broken", cheap=True)
def runs_at_all(subject: Subject) -> Iterator[Test]:
    needs_gpu = subject.crash and subject.crash.needs_gpu
    # A device that the code holds in a variable is the user's to choose, and a program has made its choice.
    line = line_at(subject.crash.place).lower() if subject.crash and subject.crash.place else ""
    is_chosen = needs_gpu and (
        ("device" in line and "cuda" not in line) or project.is_a_program(subject.code)
    )
    is_optimizer = subject.code.kind == "optimizer"
    yield bind(training.takes_a_step if is_optimizer else shapes.runs_and_leaves_no_nan).test(
        "Take the device from the input." if needs_gpu else "Correct that line.",
        "Is it meant to run on a GPU only?",
        suffix="" if is_optimizer else "at_all",
        if_wrong="unfounded",
        if_crash=promised(not is_chosen),
        when="on a machine without a GPU" if needs_gpu else "on any input",
        kind="dtype-or-device" if needs_gpu else "",
    )


@category.check("action", "collate", cheap=True)
def acts(subject: Subject) -> Iterator[Test]:
    yield bind(shapes.runs_and_leaves_no_nan).test(
        question="Which inputs is it meant for?", if_wrong="suggested", clue="nonfinite", kind="numerics"
    )


@category.check(*CALLABLES, *METHODS, cheap=True)
def finite_output(subject: Subject) -> Iterator[Test]:
    # Infinity that no operation computed was filled in on purpose, perhaps by a layer that it runs.
    filled = "nonfinite" not in subject.run.clues.found and not finite(subject.run.output)
    masked = filled or bool(subject.main_output.isinf().any() and subject.code.body_matches(r"inf\b|Inf\b"))
    sure = [v for v in subject.variants if (v.certain or not v.name) and not re.search(DOMAIN_SWITCH, v.name)]
    outside_its_domain = subject.run.clues.operations.get("nonfinite", "").endswith("loss")
    # Until it is trained, batch norm in eval mode scales nothing, and a deep network overflows.
    is_untrained = (
        not finite(subject.run.output)
        and any(getattr(layer, "track_running_stats", False) for layer in subject.layers.values())
        and finite(subject.training_run.output)
    )
    yield bind(shapes.output_is_finite, masked=masked).test(
        "Guard that operation: add an epsilon, clamp its argument, or mask with a finite value.",
        "Which range of inputs is it meant for?",
        if_wrong=promised(subject.kind not in METHODS and not (outside_its_domain or is_untrained)),
        relies_on=("values", "settings"),
        clue="nonfinite",
        kind="numerics",
        explains=("autograd", "numerics", "dtype-or-device", "mask-or-causality", "formula"),
        cases=across(sure),
    )


def _is_offered(subject: Subject, variant: Variant) -> bool:
    """A switch offers both of its values. Of numbers, a program needs only those that it passes."""
    value = {**variant.options, **variant.arguments}[variant.name]
    is_passed = value in project.values(subject.code, variant.name)
    return not value.isdigit() or is_passed or not project.is_a_program(subject.code)


@category.check(*CALLABLES, *METHODS, "action")
def other_options(subject: Subject) -> Iterator[Test]:
    failed = [t for t in subject.trials if not t.attempt.ok and not t.attempt.deliberate]
    certain = [t.variant for t in failed if is_certain(subject.code, t.attempt)]
    likely = [t for t in failed if t.variant.certain and t.variant not in certain and not subject.suffix]
    accidents = [
        t.variant
        for t in likely[:MAX_CRASHES]
        if subject.kind in CALLABLES and is_accident(subject.evaluator, t.attempt, t.variant.name)
    ]
    if certain:
        yield bind(shapes.runs_and_leaves_no_nan).test(
            "Correct that line.", suffix="on_each_branch", if_crash="promised", cases=across(certain)
        )
    if accidents:
        yield bind(shapes.runs).test(
            "Make the sizes on that line follow the option, or refuse the option with a clear error.",
            "Is that value meant to work with the other settings as they are?",
            suffix="with_other_options",
            if_crash="promised",
            relies_on=("settings", "parts", "layout"),
            cases=across(accidents, [promised(_is_offered(subject, variant)) for variant in accidents]),
        )


@category.check(*CALLABLES, once=True)
def broken_masks(subject: Subject) -> Iterator[Test]:
    """Tests each mask that only broadcasts on a batch of one, a mistake that a quick try would miss."""
    for name, mask in subject.broken.items():
        yield bind(shapes.runs).test(
            "Expand the mask over the heads and the queries, so that its batch axis meets the scores'.",
            f"Which shape does `{name}` have?",
            suffix=f"with_a_{name}_for_each_sample",
            if_crash="promised",
            when="on a batch of more than one",
            kind="mask-or-causality",
            cases=across([Variant(arguments={name: concrete(mask.source, subject.example.sizes)})]),
        )


@category.check(*CALLABLES, once=True)
def never_empty(subject: Subject) -> Iterator[Test]:
    if subject.ran(pattern := r": ?-[a-z(]") and subject.main_output.numel():
        yield bind(shapes.output_is_not_empty).test(
            "Slice to `size - n`.",
            place=subject.likely_line(pattern),
            relies_on=("layout",),
            explains=("shape", "mask-or-causality"),
            cases=across(subject.variants),
        )


@category.check("module", cheap=True)
def training_mode(subject: Subject) -> Iterator[Test]:
    if subject.code.body_matches(r"self\.training"):
        yield bind(shapes.runs, training=True).test(
            "Correct that line.",
            suffix="in_training_mode",
            # Training often needs arguments that evaluation does without.
            if_crash=promised(
                not subject.finder or set(subject.finder.parameters) <= set(subject.example.inputs)
            ),
            relies_on=("settings", "parts", "layout"),
            when="in training mode",
            kind="mode",
        )

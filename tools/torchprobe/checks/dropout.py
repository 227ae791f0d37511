"""Checks that dropout acts in training, and keeps the expected value."""

import re
from collections.abc import Iterator

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import batches, modes
from torchprobe.deduce import setting_rules
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Test

category = Category("Dropout", "mode", rank=34)


def _rates(subject: Subject) -> list[str]:
    pattern = setting_rules.DROPOUT + ("|p|prob|rate" if subject.code.name_matches("drop") else "")
    return [
        name
        for name, value in subject.settings.items()
        if re.fullmatch(pattern, name) and type(value) in (int, float)
    ]


@category.check("module", once=True)
def dropout_acts(subject: Subject) -> Iterator[Test]:
    names = [name for name in _rates(subject) if subject.variant(name, "").options]
    # torch's recurrent layers drop between layers only.
    deeper = {
        n: "2" for n, value in subject.settings.items() if value == 1 and re.fullmatch("(n|num)_layers", n)
    }
    for name in [name for name in names if subject.code.body_matches(rf"\b{name}\b")][:3]:
        variant = Variant({**{other: "0.5" if other == name else "0.0" for other in names}, **deeper})
        switched_off = bind(modes.dropout_acts_in_training, after_eval=False).passes(subject, variant)
        held = re.findall(rf"self\.(\w+) *=.*\b{name}\b", subject.code.body)
        passed_on = len(re.findall(rf"(?<![\w.]){name}\b(?! *=)", subject.code.body)) > len(held) + 1
        unused = not passed_on and all(len(re.findall(rf"self\.{h}\b", subject.code.body)) == 1 for h in held)
        # An attribute that is set in several places may hold the rate only under another option.
        holders = [h for h in held if len(re.findall(rf"self\.{h} *=(?!=)", subject.code.body)) == 1]
        called = any(subject.ran(rf"^(?!\s*((el)?if|assert) ).*self\.{attribute}\b") for attribute in holders)
        ignored = (unused and not subject.example.config) or (
            called and not subject.code.body_matches(r"nn\.(LSTM|GRU|RNN)")
        )
        yield bind(modes.dropout_acts_in_training, after_eval=switched_off).test(
            "Keep the rate as it is, and choose by `self.training` at each call."
            if switched_off
            else "Apply the dropout in `forward`, keep its result, and pass `training=self.training`.",
            f"Which other option does `{name}` need?",
            suffix=f"by_{name}" if names[1:] else "",
            if_wrong=promised(switched_off or ignored),
            place=subject.likely_line(*(rf"self\.{attribute}\b" for attribute in held), r"\.eval\(\)", name),
            explains=("memory-or-state", "registration", "formula"),
            cases=across([variant]),
        )


@category.check("module", once=True)
def dropping_layer(subject: Subject) -> Iterator[Test]:
    """Checks for a layer that only drops, such as DropPath or zoneout."""
    names = _rates(subject) or [name for name in subject.settings if "zoneout" in name]
    if not names or not subject.code.name_matches("drop|zoneout|stochastic"):
        return
    bare = not subject.weights and subject.keeps_shape
    if bare and not subject.code.docs_match(
        "zoneout|alpha|token|patch|word|not? (re)?scal|without (re)?scal"
    ):
        yield bind(modes.training_and_eval_agree_on_average, x=subject.float_inputs[0]).test(
            "Keep with probability 1 - p, and divide by that.",
            place=subject.likely_line("bernoulli|rand", "return"),
            cases=across([Variant({names[0]: "0.25"})]),
        )
    has_state = list(subject.run.model.buffers()) or "write" in subject.training_run.clues.found
    zero = Variant(dict.fromkeys(names, "0.0"))
    if (
        subject.ran(r"self\.training")
        and not has_state
        and "random" in subject.training_run.clues.found
        and "keep" not in names[0]
    ):
        yield bind(modes.modes_agree_when_nothing_is_dropped).test(
            "In evaluation, weigh each branch by its chance in training.",
            place=subject.likely_line(rf"1 - .*{names[0]}", names[0]),
            cases=across([zero]),
        )
    per_sample = subject.code.name_matches("drop_?path") or (
        subject.code.name_matches("stochastic_depth") and subject.code.docs_match("(per.|each )sample")
    )
    if bare and per_sample and subject.outputs.shape[0] == "batch":
        yield bind(batches.drops_whole_samples_one_by_one).test(
            "Draw a mask of shape (batch, 1, ..., 1).",
            place=subject.likely_line("shape|size", "bernoulli|rand"),
            kind="batch-mixing",
            cases=across([Variant({names[0]: "0.5"})]),
        )

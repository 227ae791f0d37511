"""Checks that a call or a constructor does not change the tensors, lists and configs that it is given."""

import inspect
import re
from collections.abc import Iterator

from torchprobe.checks.category import ALL_FINDING_KINDS, CALLABLES, METHODS, Category
from torchprobe.checks.drafting import RawCode, across, bind, promised
from torchprobe.contracts import state
from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import construct, setting_rules
from torchprobe.deduce.example import keyword_list
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Test

category = Category("In-place operations", "input-mutation", rank=30, needs_real_layers=False)

_MEANT = (
    r"(?<!not )(?<!never )(modif|updat|chang|mutat|overwrit|fill|operat|appli|done"
    r"|work)\w* (\w+ ){0,4}in.?place|^\W*in.?place|in.?place (version|variant|op)"
)


def _in_place_by_design(subject: Subject) -> bool:
    switched_on = any(
        value is True for name, value in subject.settings.items() if "inplace" in name.replace("_", "")
    )
    return (
        switched_on
        or subject.code.name.endswith("_")
        or subject.code.method.endswith("_")
        or subject.code.docs_match(_MEANT)
        or subject.code.body_matches("mark_dirty")
    )


@category.check(*CALLABLES, *METHODS, cheap=True)
def inputs_unchanged(subject: Subject) -> Iterator[Test]:
    if not any(value.shape for value in subject.example.inputs.values()) or _in_place_by_design(subject):
        return
    returned = subject.run.output if isinstance(subject.run.output, tuple) else [subject.run.output]
    handed_back = [
        given for given in subject.run.inputs.values() if any(given is value for value in returned)
    ]
    extends = any(isinstance(given, list | dict) for given in handed_back)
    updates = (
        subject.code.name_matches(r"update|(^|_)ema|init|fill|accumulate|cache") and not subject.has_model
    )
    # The parent model may pass a tensor that nothing else needs.
    observed = any(value.known == "observed" for value in subject.example.inputs.values())
    # Nobody overwrites the whole of an argument by accident: `x = y` is shorter than `x[:] = y`.
    runs = (subject.run, subject.training_run)
    writes_back = any(run.clues.overwrote(tensor) for run in runs for tensor in tensors(run.inputs))
    is_meant = (
        updates or extends or writes_back or subject.kind in METHODS or (observed and subject.ran(r"inplace"))
    )
    yield bind(state.leaves_its_inputs_alone).test(
        "Use the out-of-place form of that operation, or clone first.",
        "Is it meant to write into its argument?",
        if_wrong=promised(not is_meant),
        clue="inplace",
        place=subject.likely_line(r"\.(pop|append|insert|reverse)\(", r"\] = "),
        explains=(
            "autograd",
            "memory-or-state",
            "mode",
            "formula",
            "batch-mixing",
            "mask-or-causality",
        ),
        cases=across(subject.variants),
    )


@category.check("module", "object", "action", once=True, cheap=True)
def arguments_unchanged(subject: Subject) -> Iterator[Test]:
    containers = ("[", "{", "torch.linspace")
    given = {name: text for name, text in subject.example.settings.items() if text.startswith(containers)}
    for parameter in construct.parameters(subject.code):
        if parameter.name in subject.example.settings or not subject.code.body_matches(
            rf"\b{parameter.name}\b"
        ):
            continue
        if isinstance(parameter.default, list | dict) and not re.search("[<(]", repr(parameter.default)):
            given[parameter.name] = repr(parameter.default)
        elif parameter.default is None:
            texts = [
                text
                for text in setting_rules.candidates(subject.code, parameter)[:2]
                if text.startswith(containers)
            ]
            building = (
                t
                for t in texts
                if subject.evaluator.try_build(subject.example.with_settings({parameter.name: t})).ok
            )
            if text := next(building, None):
                given[parameter.name] = text
    if given and subject.code.kind != "function":
        edits = r"\.(insert|append|reverse|pop|extend|sort|update|\w+_\()|\[.*\] ?.?= | [-+*/]="
        changes = f"({'|'.join(given)})({edits})"
        others = {name: text for name, text in given.items() if name not in subject.example.settings}
        yield bind(state.leaves_its_arguments_alone).test(
            "Copy it before changing it.",
            place=subject.likely_line(changes, among=subject.code.places),
            explains=("input-mutation",),
            cases=across([Variant(others)]),
        )


@category.check("module", once=True, cheap=True)
def config_unchanged(subject: Subject) -> Iterator[Test]:
    config = subject.example.config
    if config and subject.code.body_matches(
        pattern := rf"(?<![\w.]){config.parameter}(\.\w+ [-+*/]*= |\[.*\] [-+*/]*= |\.pop\()"
    ):
        arguments = keyword_list({config.parameter: "config", **config.others})
        build = RawCode(f"lambda config: {subject.code.alias}({arguments})")
        yield bind(state.leaves_its_config_alone, config=RawCode(config.factory), build=build).test(
            "Work on a copy, or in a local variable.", place=subject.likely_line(pattern)
        )


@category.check("module", once=True, cheap=True)
def defaults_unchanged(subject: Subject) -> Iterator[Test]:
    plain = (int, float, str, bool, tuple, type(None))
    mutable = [
        p.name
        for p in subject.code.constructor
        if not isinstance(p.default, plain) and not inspect.isclass(p.default)
    ]
    if (mutable or subject.code.body_matches(r"(?m)^    \w+ = (\[|nn\.)")) and " at 0x" not in repr(
        subject.run.model
    ):
        yield bind(state.instances_start_alike).test(
            "Default to None, and make a new one in the constructor.",
            place=subject.likely_line(r"\.(insert|reverse|pop|extend)\(|\+= ?\[", *mutable),
            explains=ALL_FINDING_KINDS,
        )


@category.check("module", "function", "method")
def earlier_output_survives(subject: Subject) -> Iterator[Test]:
    if "write" in subject.run.clues.found:
        yield bind(state.later_calls_leave_earlier_outputs_alone).test(
            "Return a clone, or allocate for each call.",
            if_wrong=promised(not subject.code.title_matches("cache") and subject.kind != "method"),
            clue="inplace",
            kind="memory-or-state",
        )


@category.check("module", "function", once=True)
def any_strides(subject: Subject) -> Iterator[Test]:
    if subject.float_inputs and subject.ran("as_strided"):
        yield bind(state.takes_inputs_that_are_not_contiguous, x=subject.float_inputs[0]).test(
            "Use the input's own strides.", kind="shape", place=subject.likely_line("as_strided")
        )

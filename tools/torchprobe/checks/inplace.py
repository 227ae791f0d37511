"""What the caller passes in stays the caller's."""

import inspect
import re
from collections.abc import Iterator

from torchprobe.checks.drafting import Source, across, promised, use
from torchprobe.checks.topic import CALLABLES, EVERYTHING, METHODS, Topic
from torchprobe.contracts import state
from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import construct
from torchprobe.deduce import settings as table
from torchprobe.deduce.example import keyword_list
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.draft import Test

topic = Topic(
    "In-place operations",
    "inputs are left as they were",
    "input-mutation",
    rank=30,
    needs_real_layers=False,
)

_MEANT = (
    r"(?<!not )(?<!never )(modif|updat|chang|mutat|overwrit|fill|operat|appli|done"
    r"|work)\w* (\w+ ){0,4}in.?place|^\W*in.?place|in.?place (version|variant|op)"
)


def _in_place_by_design(s: Subject) -> bool:
    switched_on = any(
        value is True for name, value in s.settings.items() if "inplace" in name.replace("_", "")
    )
    return (
        switched_on
        or s.code.name.endswith("_")
        or s.code.method.endswith("_")
        or s.code.says(_MEANT)
        or s.code.does("mark_dirty")
    )


@topic.check(*CALLABLES, *METHODS, cheap=True)
def inputs_unchanged(s: Subject) -> Iterator[Test]:
    if not any(value.shape for value in s.example.inputs.values()) or _in_place_by_design(s):
        return
    returned = s.run.output if isinstance(s.run.output, tuple) else [s.run.output]
    handed_back = [given for given in s.run.inputs.values() if any(given is value for value in returned)]
    extends = any(isinstance(given, list | dict) for given in handed_back)
    updates = s.code.named(r"update|(^|_)ema|init|fill|accumulate|cache") and not s.has_model
    # Its owner may hand it a tensor that nothing else needs.
    observed = any(value.known == "observed" for value in s.example.inputs.values())
    # Nobody overwrites the whole of an argument by accident: `x = y` is shorter than `x[:] = y`.
    runs = (s.run, s.training_run)
    writes_back = any(run.clues.overwrote(tensor) for run in runs for tensor in tensors(run.inputs))
    is_meant = updates or extends or writes_back or s.kind in METHODS or (observed and s.ran(r"inplace"))
    yield use(state.leaves_its_inputs_alone).test(
        "Use the out-of-place form of that operation, or clone first.",
        "Is it meant to write into its argument?",
        wrong=promised(not is_meant),
        clue="inplace",
        place=s.suspect(r"\.(pop|append|insert|reverse)\(", r"\] = "),
        explains=(
            "autograd",
            "memory-or-state",
            "mode",
            "formula",
            "batch-mixing",
            "mask-or-causality",
        ),
        cases=across(s.variants),
    )


@topic.check("module", "object", "action", once=True, cheap=True)
def arguments_unchanged(s: Subject) -> Iterator[Test]:
    containers = ("[", "{", "torch.linspace")
    given = {name: text for name, text in s.example.settings.items() if text.startswith(containers)}
    for parameter in construct.parameters(s.code):
        if parameter.name in s.example.settings or not s.code.does(rf"\b{parameter.name}\b"):
            continue
        if isinstance(parameter.default, list | dict) and not re.search("[<(]", repr(parameter.default)):
            given[parameter.name] = repr(parameter.default)
        elif parameter.default is None:
            texts = [text for text in table.candidates(s.code, parameter)[:2] if text.startswith(containers)]
            building = (
                t for t in texts if s.evaluator.try_build(s.example.with_settings({parameter.name: t})).ok
            )
            if text := next(building, None):
                given[parameter.name] = text
    if given and s.code.kind != "function":
        edits = r"\.(insert|append|reverse|pop|extend|sort|update|\w+_\()|\[.*\] ?.?= | [-+*/]="
        changes = f"({'|'.join(given)})({edits})"
        others = {name: text for name, text in given.items() if name not in s.example.settings}
        yield use(state.leaves_its_arguments_alone).test(
            "Copy it before changing it.",
            place=s.suspect(changes, among=s.code.places),
            explains=("input-mutation",),
            cases=across([Variant(others)]),
        )


@topic.check("module", once=True, cheap=True)
def config_unchanged(s: Subject) -> Iterator[Test]:
    config = s.example.config
    if config and s.code.does(
        pattern := rf"(?<![\w.]){config.parameter}(\.\w+ [-+*/]*= |\[.*\] [-+*/]*= |\.pop\()"
    ):
        build = Source(
            f"lambda config: {s.code.alias}({keyword_list({config.parameter: 'config', **config.others})})"
        )
        yield use(state.leaves_its_config_alone, config=Source(config.factory), build=build).test(
            "Work on a copy, or in a local variable.", place=s.suspect(pattern)
        )


@topic.check("module", once=True, cheap=True)
def defaults_unchanged(s: Subject) -> Iterator[Test]:
    plain = (int, float, str, bool, tuple, type(None))
    mutable = [
        p.name
        for p in s.code.constructor
        if not isinstance(p.default, plain) and not inspect.isclass(p.default)
    ]
    if (mutable or s.code.does(r"(?m)^    \w+ = (\[|nn\.)")) and " at 0x" not in repr(s.run.model):
        yield use(state.instances_start_alike).test(
            "Default to None, and make a new one in the constructor.",
            place=s.suspect(r"\.(insert|reverse|pop|extend)\(|\+= ?\[", *mutable),
            explains=EVERYTHING,
        )


@topic.check("module", "function", "method")
def earlier_output_survives(s: Subject) -> Iterator[Test]:
    if "write" in s.run.clues.found:
        yield use(state.later_calls_leave_earlier_outputs_alone).test(
            "Return a clone, or allocate for each call.",
            wrong=promised(not s.code.titled("cache") and s.kind != "method"),
            clue="inplace",
            kind="memory-or-state",
        )


@topic.check("module", "function", once=True)
def any_strides(s: Subject) -> Iterator[Test]:
    if s.reals and s.ran("as_strided"):
        yield use(state.takes_inputs_that_are_not_contiguous, x=s.reals[0]).test(
            "Use the input's own strides.", kind="shape", place=s.suspect("as_strided")
        )

"""An example of how to call some code, and the table that makes tests of the contracts that it must keep."""

import copy
import inspect
import re

import pytest
import torch

from torchprobe.contracts.helpers import (
    copied,
    each,
    floats,
    main_tensor,
    nudged,
    reseed,
    with_layers_in_eval,
)

# Pinned values are left out of a row's test id, so that the id stays the same when they are updated.
PINNED_PARTS = ("output", "gradients", "probabilities", "buffers", "trained", "saved", "checksum")


def _no_inputs():
    return {}


class Example:
    """One way to build and call the code under test.

    `build` takes the `settings` and gives the object, and `setup` prepares it. It is then called on the
    `inputs`: through `method`, or as `call` says. A plain `function` needs none of those. The parameters of
    `inputs` are the sizes that a test may vary, and `constants` are the inputs that have no gradient.
    """

    def __init__(
        self,
        build=None,
        *,
        settings=dict,
        setup=None,
        function=None,
        method="__call__",
        call=None,
        inputs=None,
        constants=(),
        nudge=True,
    ):
        self.build, self.settings, self.setup = build, settings, setup
        self.function, self.method, self.caller = function, method, call
        self.make_inputs, self.constants, self.nudge = inputs or _no_inputs, constants, nudge
        sizes = inspect.signature(self.make_inputs).parameters
        self.default_sizes = {name: parameter.default for name, parameter in sizes.items()}
        self.options, self.arguments = {}, {}

    def varied(self, options=(), arguments=()):
        """The same with other settings, or with other sizes and arguments in the call."""
        other = copy.copy(self)
        other.options, other.arguments = (
            {**self.options, **dict(options)},
            {**self.arguments, **dict(arguments)},
        )
        return other

    @property
    def sizes(self):
        return {name: self.arguments.get(name, size) for name, size in self.default_sizes.items()}

    def all_settings(self):
        return {**self.settings(), **copy.deepcopy(self.options)}

    def new(self, seed=0, *first):
        """The object as constructed. A function gets an empty module, so that contracts need no two cases."""
        # What the caller hands over is the same for every seed, as it would be on loading a checkpoint.
        reseed(1000)
        settings = self.all_settings()
        reseed(seed)
        model = self.build(*first, **settings) if self.build else torch.nn.Module()
        if self.setup:
            self.setup(model)
        if isinstance(model, torch.nn.Module) and any(
            map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])
        ):
            self.call(model.eval(), self.inputs())
            model.train()
        return model

    def model(self, training=False, seed=0):
        """The object with its weights moved off their first values, in the mode asked for."""
        model = self.new(seed)
        if not isinstance(model, torch.nn.Module):
            return model
        if self.nudge:
            nudged(model, seed + 2)
        model.train(training)
        return model

    def inputs(self, seed=1, **changes):
        sizes, changes = self.sizes, {**self.arguments, **changes}
        reseed(seed)
        made = self.make_inputs(**{name: changes.get(name, size) for name, size in sizes.items()})
        return {
            **with_layers_in_eval(made),
            **copied({name: value for name, value in changes.items() if name not in sizes}),
        }

    def axes(self, size):
        """For each input that has the named size, the axis that has it."""
        usual, larger = self.inputs(), self.inputs(**{size: 2 * self.sizes[size]})
        found = {}
        for name, value in usual.items():
            if isinstance(value, torch.Tensor):
                pairs = enumerate(zip(value.shape, larger[name].shape, strict=True))
                changed = [axis for axis, (before, after) in pairs if before != after]
                found.update({name: changed[-1]} if changed else {})
        return found

    def tracked(self, inputs):
        """A copy of the inputs that records gradients."""
        inputs = copied(inputs)
        for tensor in floats([value for name, value in inputs.items() if name not in self.constants]):
            tensor.requires_grad_()
        return inputs

    def call(self, model, inputs):
        """The call itself, on these very tensors."""
        if self.caller:
            return self.caller(model, **inputs)
        return (self.function or getattr(model, self.method))(**inputs)

    def run(self, model, inputs):
        """The call on clones of the inputs, always with the same random numbers."""
        inputs = each(torch.clone, inputs)
        reseed(0)
        return self.call(model, inputs)

    def output(self, model, inputs):
        return main_tensor(self.run(model, inputs))


class Row:
    """One case of a test: changes to how the example is built or called, and facts for the contract."""

    def __init__(self, build=(), call=(), xfail="", **facts):
        self.options, self.arguments, self.xfail, self.facts = dict(build), dict(call), xfail, facts

    @property
    def label(self):
        changes = {**self.options, **self.arguments, **self.facts}
        texts = [
            f"{name}={'tensor' if isinstance(value, torch.Tensor) else value}".replace("torch.", "")
            for name, value in changes.items()
            if name not in ("pinned", "error", *PINNED_PARTS)
        ]
        return re.sub(r"[^\w=.,+-]", "", ",".join(texts), flags=re.ASCII)[:80] or "default"


class Check:
    """A contract, with the rows to try it on and the facts that it needs. `xfail` is an open question."""

    def __init__(self, contract, rows=None, /, *, suffix="", xfail="", **facts):
        self.contract, self.rows, self.xfail, self.facts = contract, rows, xfail, facts
        self.name = "_".join(filter(None, ("test", contract.__name__, suffix)))

    def apply(self, example, row):
        return self.contract(example.varied(row.options, row.arguments), **{**self.facts, **row.facts})

    def as_test(self):
        def once(table):
            self.apply(table.example, Row())

        def for_each(table, row):
            self.apply(table.example, row)

        def marks(question):
            return [pytest.mark.xfail(reason=question)] if question else []

        if self.rows is None:
            once.pytestmark = marks(self.xfail)
            return once
        rows = [pytest.param(row, id=row.label, marks=marks(row.xfail)) for row in self.rows]
        return pytest.mark.parametrize("row", rows)(for_each)


class Table:
    """A subclass gets one test for each of its `checks`, which runs on its `example`."""

    def __init_subclass__(cls):
        for entry in cls.checks:
            check = entry if isinstance(entry, Check) else Check(entry)
            setattr(cls, check.name, check.as_test())


def holds_for(*subjects, kind, fix, promised=True, relies_on=()):
    """Marks a contract that all `subjects` must keep, such as every "module" or "function".

    Breaking it is a finding of that `kind`: a bug if PyTorch itself promises it, and otherwise a warning.
    """

    def mark(contract):
        ground = "promised" if promised else "suggested"
        contract.applies = subjects, {"kind": kind, "fix": fix, "if_wrong": ground, "relies_on": relies_on}
        return contract

    return mark

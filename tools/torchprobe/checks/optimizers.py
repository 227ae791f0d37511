"""Checks that an optimizer does what a training loop expects, and follows the rule that it is named after."""

import inspect
import re
from collections.abc import Iterator

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import across, bind, promised, row
from torchprobe.contracts import training
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.formulas.formula import readings
from torchprobe.formulas.table import RULES
from torchprobe.schema import Test

category = Category("Optimizer steps", "formula", rank=45)

# Options that must change the steps of any optimizer that takes them.
_OTHER_VALUES = {
    "lr": "0.02",
    "weight_decay": "0.3",
    "momentum": "0.5",
    "betas": "(0.5, 0.7)",
    "alpha": "0.5",
    "rho": "0.5",
    "eps": "0.5",
    "maximize": "True",
}


# Any other word in the name, as in "OptimisticSGD", makes it another rule.
_PLAIN_NAME = r"(my|custom|simple|manual|fused|plain|basic|naive|vanilla|mini|hf)?_?({})_?(optim|optimizer)?"
_RULE_DEFAULTS = {
    "lr": 1.0,
    "betas": (0.9, 0.999),
    "eps": 1e-8,
    "weight_decay": 0,
    "momentum": 0,
    "alpha": 0.99,
    "nesterov": False,
}


def optimizer_variants(subject: Subject) -> list[Variant]:
    """A variant for each other option value with which the optimizer takes a step."""
    defaults = {p.name: p.default for p in subject.code.constructor}
    changes = {
        name: value
        for name, value in _OTHER_VALUES.items()
        if name in defaults and str(defaults[name]) != value
    }
    if len(str(defaults.get("betas")).split(",")) != 2:
        changes.pop("betas", None)
    changes.update(
        {
            name: str(not value)
            for name, value in defaults.items()
            if type(value) is bool and not re.search("capturable|fused|differentiable", name)
        }
    )
    variants = (Variant({name: value}) for name, value in changes.items())
    return [variant for variant in variants if bind(training.takes_a_step).passes(subject, variant)]


@category.check("optimizer")
def descends(subject: Subject) -> Iterator[Test]:
    updates = subject.likely_line(r"p\w*(\.data)?(\.add|\.sub| = | -= )")
    yield bind(training.state_stays_bounded).test(
        "Correct the moments' bias on a copy: what is stored must stay the plain average.",
        place=subject.likely_line(r"(div|mul)_\(.*\*\*", r"(div|mul)_\(", among=subject.code.places),
        kind="memory-or-state",
        explains=("formula", "registration", "numerics"),
    )
    yield bind(training.lowers_a_convex_loss).test(
        "Subtract the update from the parameter itself, in place.",
        "Does it need a smaller learning rate?",
        place=updates,
        explains=("formula",),
        cases=[row(Variant(), steps=20), row(Variant(), "suggested", steps=300)],
    )


@category.check("optimizer")
def options_act(subject: Subject) -> Iterator[Test]:
    variants = [variant for variant in optimizer_variants(subject) if variant.name in _OTHER_VALUES]
    contract = bind(training.option_changes_the_steps)
    idle = [variant.name for variant in variants if not contract.passes(subject, variant)]
    grounds = [
        promised(
            v.name in ("lr", "weight_decay", "maximize")
            or not re.search(rf"\[['\"]{v.name}['\"]\]", subject.code.blocks[0].text)
        )
        for v in variants
    ]
    if variants:
        yield contract.test(
            "Apply it in `step`.",
            "Which other option does it need?",
            place=subject.likely_line(*(rf"['\"]{name}['\"]|{name} ?= ?{name}" for name in idle)),
            cases=across(variants, grounds),
        )


@category.check("optimizer")
def serves_a_training_loop(subject: Subject) -> Iterator[Test]:
    stateful = [
        Variant(),
        *(v for v in optimizer_variants(subject) if v.name in ("weight_decay", "momentum")),
    ]
    if "lr" in subject.example.settings:
        yield bind(training.follows_the_learning_rate_in_param_groups).test(
            'Read `group["lr"]` at each step.', place=subject.likely_line(r"self\.lr|defaults\[")
        )
    yield bind(training.skips_parameters_without_a_gradient).test(
        "`continue` where `p.grad is None`.",
        if_crash="promised",
        crash_pattern="NoneType",
        when="on a parameter with no gradient",
        place=subject.likely_line("grad is None"),
    )
    yield bind(training.leaves_the_gradients_alone).test(
        "Use the out-of-place form, as in `grad = grad.add(p, alpha=weight_decay)`.",
        clue="inplace",
        place=subject.likely_line(r"grad\w*(\.data)?\.\w+_\("),
        kind="input-mutation",
        cases=across(stateful),
    )
    yield bind(training.state_does_not_alias_the_gradient).test(
        "Store a clone.",
        place=subject.likely_line(r"state\w*\[.*\] = (?!torch|0)"),
        kind="memory-or-state",
        explains=("formula", "input-mutation"),
        cases=across(stateful),
    )
    yield bind(training.resumes_from_a_checkpoint).test(
        "Keep it in `self.state` or in the group.",
        place=subject.likely_line(r"self\.\w+ \+= "),
        kind="registration",
    )
    yield bind(training.zero_gradients_and_weights_are_safe).test(
        "Add an epsilon to that divisor.", clue="nonfinite", kind="numerics"
    )


@category.check("optimizer")
def known_rule(subject: Subject) -> Iterator[Test]:
    given = {p.name: p.default for p in subject.code.constructor[1:]}
    given.update({name: subject.evaluator.evaluate(text) for name, text in subject.example.settings.items()})
    given.update({"betas": (given["beta1"], given["beta2"])} if {"beta1", "beta2"} <= set(given) else {})
    known = (*_RULE_DEFAULTS, "beta1", "beta2", "correct_bias", "bias_correction")
    for pattern, rule in RULES.items():
        if not re.fullmatch(_PLAIN_NAME.format(pattern), subject.code.name.lower()):
            continue
        values = {
            n: given.get(n, _RULE_DEFAULTS[n])
            for n in inspect.signature(rule).parameters
            if n in _RULE_DEFAULTS
        }
        variants = [
            Variant(),
            *(v for v in optimizer_variants(subject) if v.name in values and v.name != "nesterov"),
        ]
        variants += [Variant({"nesterov": "True", "momentum": "0.5"})] * (
            {"nesterov", "momentum"} <= set(given)
        )
        contracts = [
            bind(training.follows_the_rule, rule=rule, values={**values, **choice})
            for choice in readings(rule)
        ]
        best = max(
            contracts, key=lambda contract: sum(contract.passes(subject, variant) for variant in variants)
        )
        differs = any(value for name, value in given.items() if name not in known)
        decay = [r"weight_decay.*(add|mul|\*)|(add|mul).*weight_decay"] * best.passes(subject)
        yield best.test(
            f"Compare `step`, line by line, with `{rule.__name__}` among the suite's contracts.",
            f"Is it meant to differ from {rule.__name__}?",
            if_wrong=promised(
                not differs and (rule.__name__ == "adamw" or not subject.code.docs_match("decoupl"))
            ),
            place=subject.likely_line(*decay, r"\*\*", r"add_|addcdiv_"),
            cases=across(variants),
        )

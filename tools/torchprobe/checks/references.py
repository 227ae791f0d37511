"""Checks that code which is named after a known formula, or states one in its docs, computes that formula."""

import re
from collections.abc import Iterator
from dataclasses import replace

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import BoundContract, RawCode, across, bind, promised
from torchprobe.contracts import meaning
from torchprobe.contracts.helpers import floats
from torchprobe.deduce.code import snake
from torchprobe.deduce.subject import Subject
from torchprobe.formulas import matching
from torchprobe.formulas.equations import documented_formulas
from torchprobe.formulas.formula import Formula
from torchprobe.formulas.matching import Fit
from torchprobe.formulas.table import FORMULAS
from torchprobe.schema import Ground, Test

category = Category("Known formulas", "formula", rank=70)

_MATCHES = 1e-3
_EXACT = 2e-6
_RESEMBLES = 0.7
_DEFINITION = r"(?m)\.\. math::|\\frac|^\W*[\w(), ]+ = .*[\w)] ?[-+*/^] ?[\w(]"


def _contract(subject: Subject, fit: Fit, why: str) -> BoundContract:
    binding = fit.binding
    # With a stop-gradient or a surrogate, the code rightly has other gradients than the formula.
    plain = (
        subject.accepts_grad
        and subject.kind != "autograd"
        and not subject.ran(r"detach|no_grad|\.data\b|\.apply\(|clamp")
    )
    return bind(
        meaning.matches,
        formula=RawCode(fit.reference) if isinstance(fit.reference, str) else fit.reference,
        why=why or f"The output is not that of {binding.formula.title}.",
        given=binding.inputs,
        weights=binding.weights,
        values=fit.values,
        reduction=fit.reduction,
        widen=matching.enlarged(subject, binding),
        training=binding.formula.training,
        slope=next(
            (name for name in binding.inputs.values() if name in subject.float_inputs and plain), None
        ),
        tolerance=1e-5 if fit.error < _EXACT else 1e-3,
    )


def _tests(subject: Subject, fit: Fit, wrong: Ground, why: str = "") -> Iterator[Test]:
    contract, title, variant = _contract(subject, fit, why), fit.binding.formula.title, fit.binding.variant
    label = re.sub(r"\W+", "_", re.sub("^(the|a) ", "", title).lower())
    written = fit.reference.partition(": ")[2] if isinstance(fit.reference, str) else fit.reference.__doc__
    yield contract.test(
        f"Compute `{written}`.",
        f"Is it meant to differ from {title}?",
        suffix=label,
        if_wrong=wrong,
        place=subject.likely_line(
            r"\b(var|std|sqrt|rsqrt|exp|log|pow|softmax|sigmoid|tanh)\w*\(|\*\*", r"[-+*/] ", "return"
        ),
        explains=("formula",),
        cases=across([variant]),
    )
    small = replace(contract, facts={**contract.facts, "small": True, "slope": None})
    if fit.error < _MATCHES and contract.facts["widen"] and small.passes(subject, variant):
        yield small.test(suffix=f"{label}_on_small_inputs", if_wrong="unfounded", cases=across([variant]))


def _builds_on(subject: Subject, formula: Formula) -> bool:
    """Whether the subject holds torch's own layer of that name, and so is meant to compute something more."""
    held = [type(x).__name__ for x in subject.layers.values() if type(x).__module__.startswith("torch.nn")]
    return bool(formula.names) and any(re.search(formula.names, snake(name)) for name in held)


@category.check(*CALLABLES, once=True)
def known_formula(subject: Subject) -> Iterator[Test]:
    if not floats(subject.run.output):
        return
    own = list(documented_formulas(subject))
    bindings = filter(None, (matching.bind(subject, formula) for formula in [*own, *FORMULAS]))
    fits = list(
        filter(None, (matching.closest(subject, binding, binding.formula.references) for binding in bindings))
    )
    matched = [fit for fit in fits if fit.error < _MATCHES]
    for fit in matched:
        # Among so many readings, one may come near a relative's value by chance.
        yield from _tests(
            subject, fit, promised(fit.binding.understood or fit.error < _EXACT / 4, "unfounded")
        )
    for fit in sorted(fits, key=lambda fit: (not fit.binding.understood, fit.error)):
        formula = fit.binding.formula
        # No mismatch is reported if a related formula matches in the same mode.
        if any(other.binding.formula.training == formula.training for other in matched):
            continue
        for why, mistake in formula.mistakes.items():
            if (slip := matching.closest(subject, fit.binding, [mistake])) and slip.error < _MATCHES / 10:
                yield from _tests(subject, fit, "promised", why)
                return
        if fit.binding.understood:
            # Docs that give a definition which we cannot read may define another thing of that name.
            redefined = not own and re.search(_DEFINITION, subject.code.summary)
            # A name may be an everyday word, so the docs or the result must bear it out.
            is_named = not formula.names or re.search(formula.names, subject.code.summary.lower())
            is_meant = is_named or fit.likeness > _RESEMBLES
            # Over two elements, where a sound author puts an epsilon shows in the result.
            is_narrow = (
                any(2 in subject.example.inputs[name].shape[1:] for name in subject.float_inputs[:1])
                and fit.error < 0.05
            )
            # A loss may hand its terms back one by one, for the caller to add up.
            is_in_terms = sum(output.dim() == 0 for output in floats(subject.run.output)) > 1
            is_sure = formula.complete and is_meant and not (redefined or is_narrow or is_in_terms)
            yield from _tests(subject, fit, promised(is_sure and not _builds_on(subject, formula)))
            return

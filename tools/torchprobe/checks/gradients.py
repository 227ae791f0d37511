"""Checks that gradients reach every weight, are correct, and stop or reverse where the docs say so."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised, resized
from torchprobe.contracts import gradients
from torchprobe.contracts.helpers import backward, finite, floats, total
from torchprobe.deduce.code import file_text
from torchprobe.deduce.subject import Subject, TracedCall
from torchprobe.deduce.variants import DOMAIN_SWITCH, Variant
from torchprobe.schema import Ground, Test

category = Category("Gradients", "autograd", rank=35)

_SURROGATE = (
    r"straight.?through|\bste\b|_ste|ste_|surrogate|revers|grl|grad\w*.?(scal|mult|clip|revers|norm)"
    r"|(scal|clip|mult)\w*.?grad|quanti[sz]|binar(i[sz]|y act)|\bsign|round|spik|heaviside|gumbel|guided"
    r"|lower.?bound|trunc"
)
_PATHWISE = r"reparam|\bvae|variational|\bsac\b|soft actor|pathwise|(backprop\w*|differentiat\w+) through"
_STOPS = (
    r"stop.?grad|\bsg\b|detach|no.?grad|frozen|freeze|teacher|target net|\bema\b|momentum|moving average"
    r"|not (be )?(trained|learn|updated|differentia)|fixed"
)


_KEEP_THE_GRAPH = (
    "Keep the value a tensor throughout, with no `.data`, `.item()`, `.detach()`, `torch.tensor()` or "
    "`.sample()`."
)


def _differentiable(subject: Subject) -> bool:
    return bool(floats(subject.run.output)) and (
        bool(subject.float_inputs) or any(w.requires_grad for w in subject.weights.values())
    )


@category.check(*CALLABLES, "method", cheap=True)
def backward_runs(subject: Subject) -> Iterator[Test]:
    is_trained = subject.kind != "method" or subject.is_loss
    if (
        is_trained
        and _differentiable(subject)
        and finite(subject.run.output)
        and (subject.accepts_grad or subject.has_model)
    ):
        writes = "write" in subject.training_run.clues.found or subject.code.body_matches(
            r"[-+*/]= |\.[a-z]+_\("
        )
        sure = [
            v for v in subject.variants if (v.certain or not v.name) and not re.search(DOMAIN_SWITCH, v.name)
        ]
        yield bind(gradients.backward_gives_finite_gradients).test(
            "Use the out-of-place form of that operation, or keep its argument away from where its slope is "
            "infinite.",
            "Is it meant to be trained through?",
            if_wrong=promised(_is_trained_through(subject)),
            if_crash=promised(_is_trained_through(subject), "unfounded"),
            crash_pattern=r"inplace|in-place|gradient|backward|grad_fn",
            when="in the backward pass",
            clue="nonfinite",
            place=subject.likely_line(r"[^=<>!][-+*/]= ", r"\w_\(", r"inplace=True", r"\] = "),
            explains=("autograd", "memory-or-state", "initialisation", "numerics"),
            kind="" if writes or subject.kind == "autograd" else "numerics",
            cases=across(sure),
        )


def _is_trained_through(subject: Subject) -> bool:
    """A bare function may as well prepare data or compute a metric, and then needs no gradient."""
    return (
        subject.kind != "function"
        or subject.is_loss
        or subject.is_layer_part
        or subject.code.docs_match("differentia|gradient|backprop")
    )


def _tiny(subject: Subject) -> bool:
    """Whether our example may be so small that a softmax has only one element to choose from."""
    sizes = [size for name, size in subject.example.symbols.items() if name != "batch"]
    # Strides may have shrunk an ordinary length to one.
    larger = resized(**{name: 8 * size for name, size in subject.example.symbols.items() if name != "batch"})
    watched = subject.evaluator.attempt(subject.example, lambda: subject.watch(larger), traced=False)
    if watched.ok and "lone softmax" not in watched.value.clues.found:
        return True
    return min(sizes, default=0) < 4 or any(
        re.search("patch|window|heads?$", name) and value == 1 for name, value in subject.settings.items()
    )


def _is_rounded_away(subject: Subject, run: TracedCall, weight: torch.Tensor) -> bool:
    """Whether a step function such as `round` zeroes a matrix's gradient, in code that is meant to train."""
    steps = not {"round", "sign", "floor"}.isdisjoint(run.clues.names)
    return (
        steps and weight.dim() > 1 and not subject.code.docs_match("post.training|inference|frozen|hash|lsh")
    )


def _starved(subject: Subject, variant: Variant | None = None) -> dict[str, Ground]:
    """The trainable weights that get no gradient, each with the ground for expecting one."""
    run = subject.watch(variant, training=True)
    backward(run.output)
    grounds: dict[str, Ground] = {}
    is_lone = "lone softmax" in run.clues.found and not _tiny(subject)
    for name, weight in run.model.named_parameters():
        if not weight.requires_grad or (
            weight.grad is not None and (weight.grad.is_sparse or weight.grad.any())
        ):
            continue
        attribute = name.split(".")[0]
        uses = len(
            re.findall(
                rf"\.{attribute}\b(?! *(:[^=]*)?=[^=]|\.(weight|bias|append|apply)\b)", subject.code.body
            )
        )
        if weight.grad is not None:
            is_flat = is_lone or _is_rounded_away(subject, run, weight)
            grounds[name] = "promised" if is_flat else "unfounded"
        elif attribute in subject.example.settings and id(weight) not in run.clues.touched:
            grounds[name] = "unfounded"  # A layer that we passed in, perhaps where a switch belongs.
        elif id(weight) in run.clues.touched:
            meant = "cut" not in run.clues.found and (
                subject.code.docs_match(_STOPS) or re.search(_STOPS + "|_k\\b|target|key_enc", name)
            )
            grounds[name] = (
                "suggested"
                if meant or ("write" in run.clues.found and subject.code.docs_match(_STOPS))
                else "promised"
            )
        elif (
            uses == 0
            and not subject.code.body_matches(r"getattr\(|children\(\)|_modules|add_module")
            and attribute in subject.code.blocks[0].text
        ):
            # A layer that the class itself never calls may be there for its owner to call.
            elsewhere = re.search(rf"(?<!self)\.{attribute}\b", file_text(subject.code.entry.file))
            grounds[name] = promised(subject.code.body_matches(rf"self\.{attribute} *=") and not elsewhere)
        else:
            grounds[name] = "suggested" if subject.ran(rf"self\.{attribute}\b") else "unfounded"
    return grounds


@category.check("module", once=True, cheap=True)
def every_weight_learns(subject: Subject) -> Iterator[Test]:
    if not any(weight.requires_grad for weight in subject.weights.values()) or not floats(subject.run.output):
        return
    grounds = _starved(subject)
    if subject.code.title_matches(r"expert|\bmoe|mixture|stochastic|drop|switch|rout"):
        grounds = {
            n: "unfounded" if v == "suggested" or re.search(r"\.\d", n) else v for n, v in grounds.items()
        }
    ground = promised(
        "promised" in grounds.values(), "suggested" if "suggested" in grounds.values() else "unfounded"
    )
    excused = [name for name, own in grounds.items() if own != ground or ground == "unfounded"]
    blamed = [name for name in grounds if name not in excused]
    clues = subject.training_run.clues.found
    lone = "lone softmax" in clues and not _tiny(subject)
    rounded = any(_is_rounded_away(subject, subject.training_run, subject.weights[name]) for name in blamed)
    variants = [
        v
        for v in subject.variants[1:]
        if v.is_significant and not grounds and set(_starved(subject, v).values()) <= {"promised"}
    ]
    fix = "Use the weight itself in `forward`, with no `.data`, `.detach()` or `.item()` on the way."
    if lone:
        fix = "Take the softmax over the axis that holds the choices."
    elif rounded:
        fix = "Pass the gradient straight through: `w + (rounded - w).detach()`."
    yield bind(gradients.every_weight_gets_a_gradient, unused=excused, nonzero=lone or rounded).test(
        fix,
        "Is it meant to stay as it is? Then make it a buffer, or freeze it.",
        if_wrong=promised(ground != "suggested"),
        relies_on=("layout",) if lone else (),
        clue="lone softmax"
        if lone
        else "cut"
        if "cut" in clues
        else "detach"
        if ground == "promised"
        else "",
        place=subject.likely_line(
            *[r"(round|sign|floor)\("] * rounded, *(rf"self\.{n.split('.')[0]}\b" for n in blamed)
        ),
        explains=("initialisation", "formula", "autograd"),
        cases=across([Variant(), *variants]),
    )


def _ground_of_slopes(subject: Subject) -> Ground:
    clues = subject.run.clues.found
    if subject.code.docs_match(_SURROGATE) or not _is_trained_through(subject):
        return "unfounded"
    if subject.code.title_matches(r"accuracy|metric|score$|psnr|evaluat|to_numpy") and not subject.is_loss:
        return "unfounded"
    if not any(tensor.requires_grad for tensor in floats(subject.run.output)):
        return (
            "promised"
            if subject.is_loss or subject.code.docs_match(r"reparam|differentiable|rsample") or "cut" in clues
            else "unfounded"
        )
    if subject.kind == "autograd" or subject.ran(r"\.apply\("):
        return "promised"
    first = subject.run.inputs[subject.float_inputs[0]]
    severed = (
        torch.autograd.grad(total(subject.run.output), first, allow_unused=True, retain_graph=True)[0] is None
    )
    on_purpose = subject.weights and subject.ran(rf"\b{subject.float_inputs[0]}\.detach\(")
    if (
        severed
        and not on_purpose
        and subject.example.inputs[subject.float_inputs[0]].role == "data"
        and not subject.code.docs_match(_STOPS)
    ):
        return "promised"
    if (
        len(subject.float_inputs) == 1
        and subject.code.name_matches("focal|dice|entropy")
        and not subject.code.docs_match(_STOPS)
    ):
        return "promised" if "detach" in clues or "cut" in clues else "suggested"
    if (
        subject.ran(r"\.sample\(")
        and subject.code.docs_match(_PATHWISE)
        and not subject.code.docs_match(_STOPS)
    ):
        return "promised"
    if "detach" in clues or subject.ran(r"detach\(|no_grad"):
        return (
            "promised"
            if subject.code.docs_match(r"reparam|\bvae|variational|(fully|is) differentiable")
            and not subject.code.docs_match(_STOPS)
            else "unfounded"
            if subject.code.docs_match(_STOPS)
            else "suggested"
        )
    return "promised" if "cut" in clues and not subject.code.docs_match(_STOPS) else "suggested"


@category.check(*CALLABLES)
def gradcheck(subject: Subject) -> Iterator[Test]:
    names = [name for name in subject.float_inputs if subject.example.inputs[name].role != "target"]
    if not names or not floats(subject.run.output) or not subject.accepts_grad:
        return
    custom, clues = subject.kind == "autograd" or subject.ran(r"\.apply\("), subject.run.clues.found
    # Rounding to float32 on the way hides the small steps that finite differences take.
    if (
        subject.ran(r"\.float\(\)|float32|\.half\(\)")
        and not custom
        and "cut" not in clues
        and subject.main_output.requires_grad
    ):
        return
    lines = [place for block in subject.code.methods("backward") for place, _ in block.statements]
    stopped = {"cut", "detach"} & set(clues)
    yield bind(
        gradients.gradients_match_finite_differences, names=names, thorough=subject.kind == "autograd"
    ).test(
        "Correct `backward`, and multiply by the upstream gradient." if custom else _KEEP_THE_GRAPH,
        "Is that gradient meant to be stopped?",
        if_wrong=_ground_of_slopes(subject),
        clue="" if custom else "cut" if "cut" in clues else "detach",
        place=subject.likely_line("return", among=lines)
        if lines
        else subject.likely_line(r"\.(apply|sample)\("),
        explains=("formula",),
        cases=across([v for v in subject.variants if not v.name or custom or (v.branches and not stopped)]),
    )


@category.check("autograd")
def upstream_gradient(subject: Subject) -> Iterator[Test]:
    if subject.float_inputs and subject.main_output.requires_grad:
        lines = [place for block in subject.code.methods("backward") for place, _ in block.statements]
        clips = subject.code.title_matches(r"(clip|clamp|norm)\w*.?grad|grad\w*.?(clip|clamp|norm)")
        yield bind(gradients.backward_follows_the_upstream_gradient, x=subject.float_inputs[0]).test(
            "Return a new tensor: the upstream gradient times the local one.",
            if_wrong=promised(not clips, "unfounded"),
            place=subject.likely_line(r"\w_\(|\] = |[*+]= ", "return", among=lines),
            explains=("autograd",),
        )


@category.check(*CALLABLES, once=True)
def estimator(subject: Subject) -> Iterator[Test]:
    if (
        not subject.keeps_shape
        or not subject.accepts_grad
        or subject.main_output.min() == subject.main_output.max()
    ):
        return
    if subject.code.title_matches(r"grad\w*.?revers|revers\w*.?grad|\bgrl\b"):
        yield bind(gradients.gradient_passes, x=subject.float_inputs[0], signs=[-1]).test(
            "Negate the gradient in `backward`.", suffix="reversed", place=subject.likely_line("return")
        )
    elif subject.code.docs_match(r"straight.?through|\bste\b"):
        signs = [1, -1] if subject.weights or subject.code.docs_match("softmax") else [1]
        yield bind(gradients.gradient_passes, x=subject.float_inputs[0], signs=signs).test(
            "Write it as `x + (quantised - x).detach()`.",
            suffix="straight_through",
            place=subject.likely_line("detach", "round|sign"),
            explains=("autograd",),
        )


@category.check("module", once=True)
def commitment(subject: Subject) -> Iterator[Test]:
    names = [name for name in subject.settings if re.fullmatch(r"beta|commit\w*", name)]
    if names and subject.float_inputs and subject.code.title_matches(r"\bvq|vector.?quant|codebook"):
        yield bind(
            gradients.weight_scales_the_pull_on_the_input, x=subject.float_inputs[0], option=names[0]
        ).test(
            "Put the weight on the term in which the code, not the encoder's output, is detached.",
            place=subject.likely_line(rf"{names[0]}.*detach|detach.*{names[0]}", names[0]),
        )


def _documented_as_fixed(subject: Subject, name: str) -> bool:
    """Whether the docs stop the gradient of this input, in a clause about it alone or as `sg(name)`."""
    stops = (
        r"stop.?grad|no gradients?|not receive|detached|treated as (a )?const"
        r"|(never|not) (\w+ )?(backprop|propagat|flow)"
    )
    stem = name.split("_")[0]
    others = "|".join({other.split("_")[0] for other in subject.float_inputs} - {stem}) or "$^"
    clauses = re.split(r"[.;,]\s|\n\s*\w+:|\bso\b|\bonly\b|\bwhile\b", subject.code.summary)
    about_it = (
        text
        for text in clauses
        if re.search(rf"\b({name}|{stem})\b", text) and not re.search(rf"\b({others})\b", text)
    )
    wrapped = (
        re.search(rf"(sg|stop_?grad\w*)[\[(]{name}[\])]", subject.code.summary)
        and len(re.findall(r"\bsg[\[(]", subject.code.summary)) < 2
    )
    return bool(wrapped) or any(re.search(stops, text, re.I) for text in about_it)


@category.check("module", "function", once=True)
def stopped_inputs(subject: Subject) -> Iterator[Test]:
    delegated = re.search("caller|already|expected to be|should be detached", subject.code.summary)
    for name in subject.float_inputs if subject.is_loss and subject.accepts_grad and not delegated else ():
        if _documented_as_fixed(subject, name):
            yield bind(gradients.no_gradient_reaches, name=name).test(
                f"Use `{name}.detach()`.", suffix=name, place=subject.likely_line(rf"\b{name}\b")
            )


@category.check("module", "function", once=True)
def gradient_of_a_gradient(subject: Subject) -> Iterator[Test]:
    if not subject.ran(pattern := r"\bgrad\("):
        return
    fix, place = "Pass `create_graph=True`.", subject.likely_line(pattern)
    critics = [name for name, value in subject.example.inputs.items() if value.text.startswith("torch.nn.")]
    if critics and subject.is_loss:
        yield bind(gradients.penalty_reaches_the_critic, critic=critics[0]).test(fix, place=place)
    elif subject.weights and all(weight.requires_grad for weight in subject.weights.values()):
        is_trained_on = (
            subject.is_loss
            or subject.code.docs_match("penalty|pinn|residual|force")
            or subject.code.body_matches("penalty")
        )
        yield bind(gradients.weights_get_the_whole_gradient).test(
            fix, if_wrong=promised(is_trained_on), place=place
        )

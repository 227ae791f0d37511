"""Checks that one sample of a batch does not affect the result for another."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import batches
from torchprobe.contracts.helpers import reseed, tensors
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.tracing import ResultLog
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Ground, Place, Test

category = Category("Batch independence", "batch-mixing", rank=40)

_MEANT_TO_MIX = (
    r"batch.?(re)?norm|mini.?batch|(across|over|within|from|of) (the |a |each )?(whole "
    r"|entire )?batch(?! (and|size|dim|ax))"
    r"|batch.?(stat|wise|hard|all|mean|level)|in-batch|cross.?batch|mixup|cutmix|mix.?style|sinkhorn"
    r"|capacity|whiten"
    r"|per.?tensor|pairwise|info.?nce|nt.?xent|simclr|barlow|vicreg|negatives|covarian|correlat|\bmmd"
    r"|normali[sz]\w* (the )?advantage|advantages? (are |is )?normal|similarity matrix"
)
_POOLED_LOSS = (
    r"dice|iou|jaccard|tversky|f.?(1|beta|score)|lovasz|contrast|clip|nce|rank|auc|cox|mcc|calibrat"
    r"|mutual|hard|ohem|top.?k|min(ing|er)"
    r"|rmse|root|psnr|snr|spectral|converg|relative|balanc|ortho|varian|diversity|uniform|scale.?inv"
    r"|silog|berhu|r2|perplex|weighted|aux"
)
_PER_SAMPLE_LOSS = (
    r"focal|entropy|bce|nll|mse|mae|l1|l2|huber|smooth|hinge|kl|triplet|cosine|quantile|pinball|bpr|dpo"
    r"|ppo|policy|value|td|elbo|vae|distil|regress"
)
_SUSPECTS = (
    r"dim ?= ?0|\(0\)",
    r"\.repeat\(|\.tile\(",
    r"\.(view|reshape)\(",
    r"\.(mean|sum|max|min|std|norm)\(\)",
    r"\[: ?\w+\.(size|shape)",
)
_EXPLAINS = ("mask-or-causality", "formula")


def _batched(subject: Subject) -> list[str]:
    return subject.inputs_where(lambda value: "batch" in value.shape)


def _separable(subject: Subject) -> bool:
    """Whether every input that carries the batch is one tensor that can be cut along it."""
    wrapped = [
        v
        for v in subject.example.inputs.values()
        if "batch" in v.source and not (v.is_tensor and v.shape.count("batch") == 1)
    ]
    return bool(_batched(subject)) and not wrapped and subject.example.sizes["batch"] > 1


def _first_mixing(subject: Subject) -> tuple[str, Place] | None:
    """The name and line of the first operation whose result mixes two samples."""
    steps = []
    for changed in (None, 0, 1):
        model, inputs, fresh = subject.model(), subject.inputs(), subject.inputs(seed=5)
        for name in _batched(subject) if changed is not None else ():
            axis = subject.example.inputs[name].shape.index("batch")
            inputs[name].select(axis, changed).copy_(fresh[name].select(axis, changed))
        reseed(0)
        with torch.no_grad(), ResultLog(subject.code.owns) as results:
            subject.evaluator.call(model, inputs)
        steps.append(results.steps)
    for (name, place, base), (*_, first), (*_, second) in zip(*steps, strict=False):
        if (
            base.shape == first.shape == second.shape
            and ((base != first) & (base != second) & ~base.isnan()).any()
        ):
            return name, place
    return None


def _ground(subject: Subject, operation: str) -> Ground:
    if subject.code.docs_match(_MEANT_TO_MIX) and not subject.code.docs_match(
        r"independent|per.(sample|example|instance|image)|each (sample|example)"
    ):
        return "unfounded" if "batch" in subject.code.prose.lower() else "suggested"
    if operation == "batch_norm":
        return (
            "promised"
            if subject.ran(r"batch_norm\(")
            and subject.code.body_matches("running_mean")
            and not subject.code.body_matches("track_running")
            else "suggested"
        )
    lead = subject.example.inputs[_batched(subject)[0]]
    per_sample = subject.docs_match_unconditionally(
        r"per.(sample|example|instance|image|row)|each (sample|example|row)|independent"
    )
    # The rows of a matrix may be the members of one sample.
    one_sample = subject.code.docs_match(
        r"node|graph|\bsets?\b|point|\bbag|token|seq|atten|instance|frame"
    ) or subject.inputs_where(lambda value: value.role in ("adjacency", "edges"))
    has_samples = len(lead.shape) > 2 or lead.fill == "ids" or not one_sample
    return (
        "promised"
        if subject.hints.names_batch or per_sample or (subject.weights and has_samples)
        else "suggested"
    )


@category.check(*CALLABLES, cheap=True)
def independence(subject: Subject) -> Iterator[Test]:
    if (
        not _separable(subject)
        or subject.outputs.shape.count("batch") != 1
        or not subject.main_output.is_floating_point()
    ):
        return
    single = tensors(subject.evaluator.try_call(subject.example.with_sizes(batch=1)).value)
    alone = (
        not subject.random
        and bool(single)
        and single[subject.outputs.main].dim() == subject.main_output.dim()
    )
    thresholds = subject.ran(r"\.(a?max|a?min|norm|quantile|median)\(\)|torch\.(a?max|a?min|norm)\(\w+\)")
    louder = [
        name for name in _batched(subject) if subject.example.inputs[name].fill == "normal" and thresholds
    ][:1]
    contract = bind(
        batches.samples_are_independent, axis=subject.outputs.shape.index("batch"), louder=louder, alone=alone
    )
    # An option that names a layout or the batch changes what a sample is.
    variants = [
        v
        for v in subject.same_layout_variants
        if v.name not in _batched(subject) and not re.search("batch|track_running|norm$", v.name)
    ]
    mixing = None if contract.passes(subject) else _first_mixing(subject)
    place = mixing[1] if mixing else subject.likely_line(*_SUSPECTS)
    fix = "Reduce, normalise and reshape along the axes of one sample, never along the batch's."
    if mixing and re.search("multi_head|transformer|lstm|gru|rnn", mixing[0]):
        fix = "Give that layer `batch_first=True`."
        built = subject.likely_line(
            r"nn\.(LSTM|GRU|RNN|MultiheadAttention|Transformer\w*Layer)\((?!.*batch_first)"
        )
        place = place if built == subject.likely_line() else built
    yield contract.test(
        fix,
        "Is the first axis a batch, and are its samples meant to interact?",
        if_wrong=_ground(subject, mixing[0] if mixing else ""),
        relies_on=("layout",),
        place=place,
        explains=_EXPLAINS,
        cases=across(variants),
    )


@category.check(*CALLABLES, once=True)
def keeps_the_batch(subject: Subject) -> Iterator[Test]:
    lost = (
        "batch" in subject.outputs.free
        and not subject.outputs.follows["batch"]
        and subject.main_output.dim() > 0
    )
    pools = subject.is_loss or subject.code.docs_match(_MEANT_TO_MIX + "|pos|bias|mask")
    if lost and subject.weights and subject.hints.names_batch and not pools:
        yield bind(batches.gives_one_result_for_each_sample).test(
            "Index or reduce the time axis, not the batch's.",
            relies_on=("layout",),
            place=subject.likely_line(r"\[-1\]", *_SUSPECTS),
        )


@category.check(*CALLABLES, once=True)
def loss_of_a_batch(subject: Subject) -> Iterator[Test]:
    if not subject.is_loss or subject.main_output.dim() or not _separable(subject) or subject.random:
        return
    masks = [
        name
        for name in subject.inputs_where(lambda value: value.role in ("mask", "lengths"))
        if name in _batched(subject)
    ]
    readings = [bind(batches.loss_adds_up_over_samples, how=how, masks=masks) for how in ("mean", "sum")]
    holding = next((reading for reading in readings if reading.passes(subject)), None)
    normalised = subject.ran(
        r"/.*(sum\(|count|num_pos|n_pos|numel|total|valid|denom)|ignore_index|weight="
        r"|\[\w*(mask|valid|pos|keep)\w*\]"
    )
    per_sample = subject.docs_match_unconditionally(
        r"per.(sample|example|pair|image)|each (sample|example|pair)"
        r"|(mean|averaged?) over (the )?(batch|samples)"
    )
    pooled = (
        subject.code.title_matches(_POOLED_LOSS)
        or subject.code.docs_match(_MEANT_TO_MIX.replace("|over", ""))
        or subject.ran(r"@.*\.[tT]\b|cdist|\.t\(\)")
    )
    known = subject.code.title_matches(_PER_SAMPLE_LOSS) or subject.hints.names_batch
    sure = (per_sample and not subject.code.docs_match("negatives|contrastive|in-batch")) or (
        known and not pooled and not normalised
    )
    variants = [
        v
        for v in subject.same_layout_variants
        if not re.search("reduc|batch|weight|average|ignore|size", v.name) and v.name not in masks
    ]
    yield (holding or readings[0]).test(
        'Keep the loss per sample (`reduction="none"`, equal shapes) until one final reduction.',
        "Are its samples meant to interact, or to weigh differently?",
        if_wrong=promised(sure, "unfounded" if pooled or normalised else "suggested"),
        relies_on=("layout",),
        place=subject.likely_line(r"(cross_entropy|nll_loss|_loss|Loss)\((?!.*none)", *_SUSPECTS, "return"),
        explains=("formula",),
        cases=across(variants if holding else [Variant()]),
    )

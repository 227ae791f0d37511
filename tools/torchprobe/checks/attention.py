"""Checks of attention layers: the heads, the scale of the scores, and the softmax axis."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import RawCode, across, bind, promised, without_masks
from torchprobe.contracts import meaning
from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import setting_rules
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("Attention", "formula", rank=72)

_ORDERED = (
    r"\bpos|_pos|rotary|rope|causal|window|local|conv|relative|alibi|shift|tri[lu]|arange|cumsum"
    r"|block_size|chunk_size|pool|spatial|cls|\[:, ?-?\d"
)


_PLAIN_LAYERS = ("Linear", "Dropout", "LayerNorm", "Softmax", "Sequential", "ModuleList", "Identity")
_WRONG_SCALES = {
    "1.0": "The scores are not divided by the square root of the head's width.",
    "(q.shape[1] * q.shape[-1]) ** -0.5": "The scores are scaled by the model's width, not by one head's.",
    "1 / q.shape[-1]": "The scores are divided by the head's width, not by its square root.",
    "q.shape[-1] ** 0.5": "The scores are multiplied by the square root of the head's width.",
    "q.shape[1] ** -0.5": "The scores are scaled by the number of heads, not by their width.",
    "q.shape[2] ** -0.5": "The scores are scaled by the sequence's length, not by the head's width.",
}


@category.check("module", "function", once=True)
def order_does_not_matter(subject: Subject) -> Iterator[Test]:
    shape, bare = subject.outputs.shape, without_masks(subject)
    if not subject.code.title_matches("attention|attn|mha") or shape.count("length") != 1 or subject.random:
        return
    others = [value for name, value in subject.example.inputs.items() if name not in bare.arguments]
    placed = any(value.role in ("mask", "lengths") or value.shape.count("length") > 1 for value in others)
    if not (
        placed or subject.ran(_ORDERED) or subject.code.docs_match("causal|position(al)? (enc|emb|bias)")
    ):
        plain = all(type(layer).__name__ in _PLAIN_LAYERS for layer in list(subject.layers.values())[1:])
        yield bind(meaning.positions_are_treated_alike, axis=shape.index("length")).test(
            "Split the heads with `view(b, n, heads, d).transpose(1, 2)`, and transpose back to merge them.",
            if_wrong=promised(plain and subject.ran(r"\.(view|reshape)\("), "unfounded"),
            relies_on=("layout",),
            place=subject.likely_line(r"\.(view|reshape)\((?!.*(transpose|permute))"),
            kind="shape",
            explains=("mask-or-causality", "formula", "shape"),
            cases=across([bare]),
        )


def _layouts(subject: Subject) -> Iterator[dict[str, object]]:
    """Each way in which the module's linear layers could make the queries, keys, values and output."""
    layers = [name for name, layer in subject.layers.items() if isinstance(layer, torch.nn.Linear)]
    packings = {3: [""], 2: ["keys with values"], 1: ["side by side", "head by head"]}
    for body, last in ((layers[:-1], layers[-1:]), (layers, [])):
        ordered = sorted(
            body,
            key=lambda name: next(
                (i for i, p in enumerate("qkv") if re.search(rf"(?i)(^|[._w]){p}", name)), 3
            ),
        )
        for packing in packings.get(len(body), ()):
            for causal in (False, True):
                yield {
                    "layers": [*(ordered if len(body) == 3 else body), *last],
                    "packing": packing,
                    "causal": causal,
                }


@category.check("module", once=True)
def multi_head_attention(subject: Subject) -> Iterator[Test]:
    if (
        not subject.code.title_matches("attention|attn|mha")
        or not subject.float_inputs
        or subject.main_output.dim() != 3
    ):
        return
    heads = next(
        (v for n, v in subject.settings.items() if re.fullmatch(setting_rules.HEADS, n) and type(v) is int), 1
    )
    chosen = subject.code.docs_match(r"unscaled|no scal|without scal|\bt5\b|mup|μp|luong")
    usual = heads > 1 or subject.code.docs_match("scaled|transformer")
    for scale, why in {"": "The output is not that of multi-head attention.", **_WRONG_SCALES}.items():
        for layout in _layouts(subject):
            contract = bind(
                meaning.matches_multi_head_attention,
                names=subject.float_inputs,
                heads=heads,
                why=why,
                **layout,
            )
            if contract.attempt(
                subject, without_masks(subject), scale=RawCode(f"lambda q: {scale or None}")
            ).ok:
                yield contract.test(
                    "Divide the scores by the square root of one head's width.",
                    if_wrong=promised(usual and not chosen),
                    place=subject.likely_line(r"sqrt|\*\* ?-?0?\.5|scale", "matmul|@|einsum"),
                    cases=across([without_masks(subject)]),
                )
                return


@category.check("module", "function", once=True)
def weights_sum_to_one(subject: Subject) -> Iterator[Test]:
    shapes, returned = subject.outputs.shapes, tensors(subject.run.output)
    if (
        not subject.code.title_matches("attention|attn")
        or len(shapes) != 2
        or subject.code.docs_match("slot|inverted|sink|capsule")
    ):
        return
    over_keys = shapes[1][-1:] in (("length",), ("context",)) and returned[1].is_floating_point()
    if (
        over_keys
        and subject.ran("softmax|Softmax")
        and returned[1].min() >= 0
        and returned[1].sum(-1).min() > 0
    ):
        why = "The attention weights of one query do not sum to 1 over the keys."
        yield bind(meaning.is_normalised, axis=-1, why=why, position=1).test(
            "Take the softmax over the keys' axis.",
            suffix="over_the_keys",
            relies_on=("layout",),
            place=subject.likely_line("(?i)softmax"),
        )

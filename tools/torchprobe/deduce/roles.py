"""Guesses what each argument of a call is for (a mask, ids, a target and so on), and lists tensors to try."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from torchprobe.deduce import setting_rules, usage
from torchprobe.deduce.code import TargetCode, snake
from torchprobe.deduce.example import Axis, Input, Shape, literal

_ROLES = (
    ("mask", r"(?!.*(ratio|prob|value|token|idx|_id))\w*mask\w*|valid|is_pad\w*|padding|keep"),
    ("lengths", r"\w*(lengths|_lens|seqlens)|lens|ilens|valid_len|x_len"),
    ("edges", r"edge_(index|list)"),
    ("adjacency", r"adj\w*"),
    ("pairs", r"edges|edge_feat\w*|pair\w*"),
    ("positions", r"(\w+_)?pos|(\w+_)?positions?|(pos|position)_(ids?|idx)"),
    (
        "ids",
        r"\w*_(ids?|idx|indices|tokens)|ids?|idx|indices|index|tokens?|segments?|words|text|users?"
        r"|items?|codes|token_types",
    ),
    ("time", r"t|times?|time_?steps?|steps?|noise_level"),
    ("flags", r"dones?|terminals?|terminated|truncated|not_dones?|same|is_\w+"),
    ("target", r"\w*(labels?|targets?)|y|y_true|gt|ground_truth|truth|true|actions?|gold|classes"),
    ("boxes", r"\w*box(es)?_?\w?"),
    ("log_probabilities", r"\w*(log_?probs?|logps?|lprobs|log_p|log_q)\w*"),
    ("probabilities", r"(\w+_)?(probs?|probabilities)(_\w+)?"),
    ("positive", r"(?!.*log)(\w+_)?(std|sigma|var|variance|scale|stddev|weights?|rate)(_?\w)?"),
    ("context", r"k|v|keys?|values?|context|ctx|memory|mem|kv|enc\w*|source|x_kv"),
    ("condition", r"cond\w*|\w*emb|style|c|w|z|latent"),
    ("state", r"h|hx|h0|h_prev|c_prev|hidden|state|prev_\w+|carry"),
)
_SCALARS = (
    r"dim|axis|n|size|shape|length|\w*_(len|length|size|dim|rate|prob|ratio|factor|steps|coef\w*)|sz"
    r"|top_?k|(n|num)_\w+|"
    r"eps\w*|alpha|beta|gamma|lam\w*|tau|temp\w*|margin|delta|thresh\w*|p|device|dtype|training"
    r"|reduction|mode|\w*heads?|"
    r"max_\w+|min_\w+|d_model|stride|dilation|offset|discount|\w*smoothing|clip\w*|bits|height|width"
    r"|channels|window|radius|"
    r"model|module|net|critic|discriminator|fn|func|sublayer|layer|conv|bn|linear|ignore_index"
    r"|\w*pad_(idx|id)|pad|momentum|decay"
)
_FEW_WORDS = r"((?!(?:0|false|zeros?)\b)\w+\W+){0,4}?"  # that do not go on to the other value
_HIDING = (
    rf"(true|1|ones?|non-?zero)\W+{_FEW_WORDS}(pad|ignor|mask(ed)? ?out|masked|hidden|hide|block"
    r"|not (be )?(allowed|attend)|exclu|invalid)"
)
_KEEPING = (
    rf"(true|1|ones?|non-?zero)\W+{_FEW_WORDS}(real|valid|keep|kept|attend|allow|visible|count|non-?pad"
    r"|not (be )?(pad|mask)|unmask|includ|present|take)"
)
_ZERO_HIDES = r"\b(false|0|zeros?)\W+(\w+\W+){0,3}?(pad|ignor|masked|hidden|block)"


@dataclass(frozen=True)
class KnownSizes:
    """The first input's layout and the model's sizes, to which the other arguments are fitted."""

    code: TargetCode
    layout: Shape
    widths: tuple[int, ...]
    vocabulary: int
    classes: int
    levels: tuple[int, ...] = ()
    """A list of widths that the model was built with, as for a feature pyramid."""


def _counts(code: TargetCode, name: str) -> bool:
    """Whether an argument is used where only a whole number can be."""
    counting = r"\b(a?range|eye|linspace)\(|\b(size|shape)=\(|\b(zeros|ones|empty|full|randn?)\(\(?"
    return bool(re.search(rf"({counting})([^()]*[ ,])?{name}[,)]", code.entry.text))


def _is_of_a_linear_map(code: TargetCode, name: str) -> bool:
    multiplied = r"(@ *|(mm|matmul|linear)\(([\w.]+, )?)(w|W|weights?)\b"
    return bool(re.fullmatch(r"w|weights?|b|bias", name) and re.search(multiplied, code.entry.text))


def role_of(code: TargetCode, parameter: inspect.Parameter, first: bool) -> str:
    name, kind = snake(parameter.name), setting_rules.annotated_type(parameter)
    as_tensor = re.search(
        rf"(?<![\w.]){parameter.name}(\.(shape|size|dim|to|view|float|unsqueeze|sum|mean|log)\b|\[[:.])",
        code.entry.text,
    )
    if kind in ("bool", "int", "float", "str", "module") or type(parameter.default) in (
        bool,
        int,
        float,
        str,
    ):
        return "setting"
    use = usage.of(code, parameter.name)
    is_plain = _counts(code, parameter.name) or use.kind in ("number", "module", "record", "optimizer")
    is_plain = is_plain or bool(
        code.comparisons.get(parameter.name) or usage.classes_that_serve(code, parameter.name)
    )
    if kind != "tensor" and is_plain and (use.kind == "record" or not as_tensor):
        return "setting"
    if kind != "tensor" and not as_tensor and re.fullmatch(_SCALARS, name) and not (first and name == "p"):
        return "setting"
    role = next((role for role, pattern in _ROLES if re.fullmatch(pattern, name)), "data")
    if role == "time" and first and not code.docs_match("time|diffusion|step|sinus"):
        return "data"
    if (
        role == "data"
        and not first
        and re.search(rf"~ ?{parameter.name}\b|masked_fill_?\({parameter.name}\b", code.entry.text)
    ):
        return "mask"
    if (
        role in ("data", "target")
        and code.docs_match("box|x1|xyxy")
        and not code.docs_match("xywh|cxcy|cent(er|re)")
        and code.name_matches("iou")
    ):
        return "boxes"
    if not first and _is_of_a_linear_map(code, name):
        return "offset" if name.startswith("b") else "matrix"
    if name == "y" and not (code.is_loss or code.docs_match("label|class")):
        return "data"
    return "data" if first and role in ("context", "condition", "state", "target") else role


def documented_polarity(code: TargetCode, name: str) -> bool | None:
    """Whether the docs say that True hides a position; None if they do not say."""
    about = code.docs_about(name)
    hiding, keeping = re.search(_HIDING, about), re.search(_KEEPING, about)
    if hiding and keeping:
        return hiding.end() < keeping.end()
    if hiding or keeping:
        return bool(hiding)
    return False if re.search(_ZERO_HIDES, about) else None


def _time_axis(layout: Shape) -> Axis:
    return next(
        (axis for axis in layout if axis in ("length", "context")), layout[1] if len(layout) > 1 else "length"
    )


def masks(code: TargetCode, name: str, shapes: list[Shape]) -> Iterator[Input]:
    hides = documented_polarity(code, name)
    if hides is None:
        hides = bool(re.search(r"key_padding|is_pad|ignore", name))
    forms = ["{}", "{}.float()"]
    if re.search(r"additive|added to|-inf", code.docs_about(name)) or re.search(
        rf"\+=? *{name}\b", code.body
    ):
        forms.insert(0, "additive({})")
    for form in forms:
        for shape in shapes:
            spatial = {"height", "width"} & set(shape) or len(shape) < 2
            fill = "flags" if spatial else "padding" if "batch" in shape else "triangle"
            yield Input(fill, shape, text=form, role="mask", hides=hides and not form.startswith("add"))


def mask_shapes(name: str, layout: Shape, keys: Axis | None = None) -> list[Shape]:
    time = _time_axis(layout)
    keys = keys or time
    if "height" in layout:
        return [("batch", 1, *layout[2:]), layout, ("batch", *layout[2:]), ("batch", time)]
    rows: list[Shape] = [("batch", keys), ("batch", time), ("batch", 1, 1, keys), ("batch", 1, keys)]
    squares: list[Shape] = [(time, keys), ("batch", time, keys), ("batch", 1, time, keys), (time, time)]
    square_first = re.fullmatch(r"attn_mask|causal_mask|tgt_mask|memory_mask|look_ahead_mask", name)
    return [*(squares[:1] if square_first else ()), *rows, *squares, ("batch", time, 1), layout, ("batch",)]


def _targets(known_sizes: KnownSizes, name: str) -> Iterator[Input]:
    layout, code = known_sizes.layout, known_sizes.code
    channels_first = len(layout) > 3 or (len(layout) == 3 and isinstance(layout[1], int))
    axis = 1 if channels_first or len(layout) < 3 else len(layout) - 1
    classes = layout[axis] if len(layout) > 1 else 2
    ids = [
        Input("ids", layout[:axis] + layout[axis + 1 :], classes),
        Input("ids", layout[:1], known_sizes.classes),
    ]
    hard = [Input("one_hot" if channels_first else "binary", layout), Input("binary", layout)]
    real = [Input("normal", layout)]
    if code.docs_match(r"\bkl|kullback|soft[ _-]?(target|label)|distill") and not code.docs_match("smooth"):
        real.insert(0, Input("normal" if "logit" in name else "simplex", layout))
    if code.docs_match(r"-1 or 1|1 or -1|[-−]1, ?\+?1\}|±1"):
        hard = [Input("signs", layout), Input("signs", layout[:1])]
    indexes = code.body_matches(
        r"(?<!binary_)cross_entropy|CrossEntropy|nll_loss|NLL|gather|one_hot|scatter|\.eq\("
    )
    if code.title_matches(
        r"dice|jaccard|iou|tversky|bce|binary|multi_?label|hinge|margin"
    ) or code.body_matches("binary_cross|BCE|sigmoid"):
        order = ids + hard + real if indexes and not code.body_matches("to_onehot") else hard + ids + real
    else:
        order = ids + hard + real if indexes or re.search("label|action|class", name) else real + ids + hard
    yield from order
    yield from (Input(fill, layout[:1]) for fill in ("binary", "normal"))
    yield Input("ids", layout, known_sizes.classes)
    yield Input("float_ids", (layout[0], 1, *layout[2:]), classes)
    yield Input("ids", ("batch", "length"), known_sizes.vocabulary)


def _fitted(known_sizes: KnownSizes, name: str, role: str) -> Iterator[Input]:
    layout, time = known_sizes.layout, _time_axis(known_sizes.layout)
    rows: list[Shape] = [("batch", width) for width in known_sizes.widths[:3]]
    sequences: list[Shape] = [("batch", time), ("batch",), (time,)]
    by_role = {
        "lengths": [Input("lengths", shape, time) for shape in (("batch",), ("batch", 1))],
        "edges": [Input("ids", (2, "context"), layout[0])],
        "adjacency": [
            Input("binary", (*layout[:-1], *layout[-2:-1])),
            Input("binary", (time, time)),
            Input("unit", (layout[0], layout[0]), text="{}.to_sparse()"),
        ],
        "pairs": [Input("normal", ("batch", time, time, layout[-1]))],
        "positions": [Input("positions", shape) for shape in (("batch", time), (time,))],
        "ids": [Input("ids", shape, known_sizes.vocabulary) for shape in (*sequences, layout)],
        "time": [Input("ids", ("batch",), 10), Input("unit", ("batch",)), Input("unit", ("batch", 1))],
        "flags": [Input(fill, shape) for fill in ("binary", "flags") for shape in (layout, layout[:1])],
        "boxes": [Input("boxes", ("batch", 4))],
        "log_probabilities": [Input("log_simplex" if len(layout) > 1 else "log_unit", layout)],
        "probabilities": [Input("simplex" if len(layout) > 1 else "unit", layout)],
        "positive": [Input("positive", shape) for shape in (layout, layout[:1], layout[-1:])],
        "matrix": [Input("normal", shape) for shape in ((10, layout[-1]), (layout[-1], 10))],
        "offset": [Input("normal", (10,))],
        "context": [Input("normal", tuple("context" if axis == "length" else axis for axis in layout))],
        "condition": [Input("normal", shape) for shape in rows],
        "state": [Input("normal", shape) for shape in (*rows, (1, *rows[0]))],
    }
    if role == "mask":
        yield from masks(known_sizes.code, name, mask_shapes(name, layout))
    elif role == "target":
        yield from _targets(known_sizes, name)
    else:
        yield from by_role.get(role, ())
    if role != "mask":
        yield Input("normal", layout)
        yield from (Input("normal", shape) for shape in (*rows[:1], layout[:1]))


def _is_list(code: TargetCode, parameter: inspect.Parameter) -> bool:
    name = parameter.name
    walked = re.search(
        rf"(for .* in (\w+\(([\w.]+, )?)?|cat\(|stack\(|list\(){name}\b(?!\.)|\b{name}\.pop\(",
        code.entry.text,
    )
    documented = re.match(rf"{name}\W+(a |the )?(list|tuple|sequence) of", code.docs_about(name))
    return setting_rules.annotated_type(parameter) == "sequence" or bool(walked or documented)


def _lists(known_sizes: KnownSizes, first: Input) -> list[Input]:
    """Two like tensors; or one for each level, of one size or each half as large as the last."""
    found = [replace(first, text="[{}, {}]")]
    if known_sizes.levels and len(first.shape) > 1:
        axis = 1 if "height" in first.shape else len(first.shape) - 1
        levels = [
            replace(first, shape=(*first.shape[:axis], n, *first.shape[axis + 1 :]))
            for n in known_sizes.levels
        ]
        same = [level.source for level in levels[1:]]
        halved = [re.sub("(height|width)", rf"\1 // {2**depth}", text) for depth, text in enumerate(same, 1)]
        found = [
            *(replace(levels[0], text="[{}, " + ", ".join(rest) + "]") for rest in (halved, same)),
            *found,
        ]
    return found


def options(known_sizes: KnownSizes, parameter: inspect.Parameter, role: str) -> list[Input]:
    """Values for one argument that suit the first's layout, the most likely first."""
    if role == "setting":
        values = setting_rules.candidates(
            known_sizes.code,
            parameter,
            known_sizes.layout[-1] if isinstance(known_sizes.layout[-1], int) else 12,
        )
        if re.fullmatch(r"(seq_?|q_|query_)?(len|length)|sz|n|n_pos\w*", parameter.name) or (
            not setting_rules.rule_for(parameter.name) and _counts(known_sizes.code, parameter.name)
        ):
            values.insert(0, "length")
        if parameter.name == "dim" and re.search(r"dim ?= ?dim|[(\[]dim[)\]]", known_sizes.code.entry.text):
            values.insert(0, "-1")
        if usage.of(known_sizes.code, parameter.name).is_called:
            values.insert(2, "StandInLayer()")
        return [literal(value) for value in values]
    found = [replace(value, role=role) for value in _fitted(known_sizes, snake(parameter.name), role)]
    if (use := usage.of(known_sizes.code, parameter.name)).kind == "mapping":
        entries = ", ".join(f'"{key}": {{}}' for key in use.keys or ["a"])
        return [replace(value, text=f"{{{entries}}}") for value in found[:3] if not value.text] + found
    return [*_lists(known_sizes, found[0]), *found] if _is_list(known_sizes.code, parameter) else found


def shaped(known_sizes: KnownSizes, parameter: inspect.Parameter, role: str, shape: Shape) -> list[Input]:
    """Values for one argument whose shape is known."""
    if role == "mask":
        return list(masks(known_sizes.code, parameter.name, [shape]))
    if _is_list(known_sizes.code, parameter):
        return options(known_sizes, parameter, role)
    about = known_sizes.code.docs_about(parameter.name)
    found = options(known_sizes, parameter, role)
    if role == "target" and shape != known_sizes.layout:
        found.sort(key=lambda value: value.shape != shape)
    if (
        role in ("target", "flags", "data")
        and re.search(r"\b0 or 1|\b1 for|\{0, ?1\}|binary|\b0/1", about[:90])
        and "logit" not in about[:90]
    ):
        found.insert(0, Input("binary", role=role))
    elif (
        role in ("data", "target")
        and re.search(r"(?<!log.)probabilit|in \[0, ?1\]", about[:90])
        and "logit" not in about[:90]
    ):
        found.insert(
            0, Input("simplex" if re.search("sum|distribution|softmax", about) else "unit", role=role)
        )
    elif (
        role == "data"
        and re.search(r"\b(ids|indices|integers?|long)\b", about[:60])
        and "float" not in about[:90]
    ):
        found.insert(0, Input("ids", high=known_sizes.vocabulary, role="ids"))
    return list(dict.fromkeys(replace(value, shape=shape) for value in found if value.fill != "literal"))

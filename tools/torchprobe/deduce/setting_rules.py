"""Values to try for an argument that is not a tensor, from its name, annotation and default."""

import inspect
import re
from dataclasses import dataclass
from functools import cache

from torchprobe.deduce import usage
from torchprobe.deduce.code import TargetCode, snake

_COUNT = r"(n|num|no|nb|number_of)_?"
_WIDTH = r"(dims?|size|channels?|chans?|chns?|ch|c|features?|feats?|planes?|width|units|filters|nc)"
HEADS = rf"(\w+_)?({_COUNT})?(attn_|attention_|q_|query_)?heads?(_num|_count)?|h|nh"
KEY_HEADS = r".*(kv|key_value|query_group).*(heads?|groups?)|num_query_groups"
DROPOUT = (
    r"(?!use_|is_|has_).*(drop(out)?|pdrop)(_?(p|prob|rate|ratio|path|path_rate|connect))?\d?|dropout_\w+"
    r"|drop_\w*(rate|prob)|.*dropout_prob"
)
LAYERS = (
    rf"(\w+_)?({_COUNT}(\w+_)?(layers?|blocks?|levels?|stages?|steps|res_units|convs?|flows?|hops|iter\w*)"
    r"|depth|layers?_num)|N"
)
CLASSES = rf"({_COUNT})?(class(es)?|labels?|categories|actions?|cls|tags)(_num|_count|_dim|_size)?"
VOCABULARY = (
    rf".*vocab.*|{_COUNT}(tokens?|embeddings?|words?|items?|users?|codes?|entities)|codebook_size|ntoken"
)
MAX_LENGTH = (
    r".*max_?(seq|sequence|position|pos|len|time|target|source|context).*|n_(ctx|positions?)"
    r"|(context|ctx)_(len|length|size)"
)
OUT_WIDTH = rf"(out|output)_?{_WIDTH}|({_WIDTH}|d|n|num)_?(out|output)s?|oup|cout|nout|odim"
IN_WIDTH = rf"(in|input)_?{_WIDTH}|({_WIDTH}|d|n|num)_?(in|input)s?|inp|cin|nin|idim"
MODEL_WIDTH = (
    r"dim|d|d_model|(embed|embedding|emb|model|feature|feat)_?(dims?|size)|n_embd|(num_)?(channels|features)"
)
WHOLE_RUN = (
    r"(?!.*warm)(\w*(total|max|train\w*|decay)_?(steps?|epochs?|iter\w*)|t_?(max|total)"
    r"|(n|num)_?(steps|epochs|iter\w*)|epochs)"
)
WARM_UP = r"\w*warm_?up(_(steps?|epochs?|iter\w*))?"
EPSILON = r"(\w+_)?(eps|epsilon)"


@dataclass(frozen=True)
class NameRule:
    """The values to try for an argument whose name matches the pattern."""

    pattern: str
    values: tuple[str, ...]
    sized: bool = False
    """Whether a large default is worth replacing, to keep the suite quick."""
    width: bool = False


def _rule(pattern: str, values: str, sized: bool = False, width: bool = False) -> NameRule:
    return NameRule(pattern, tuple(values.split(" | ")), sized, width)


# The first row that matches wins. `W` stands for the model's width.
_RULES = (
    _rule(
        r"((\w+_)?(use|with)|is|has|add|apply|return|do|enable|learn|no)_\w+|bias|affine|training|causal",
        "False | True",
    ),
    _rule(r"spatial_dims?|dimensions|ndims?|n_?dims?|num_spatial_dims|conv_dim", "2 | 3 | 1"),
    _rule(KEY_HEADS, "2 | 1", sized=True),
    _rule(
        r"(head|qk|kv|k|v|key|value)_?(dim|size|channels)|dim_(per_)?head|d_(head|k|v|kv)|\w+_head_dim",
        "6 | 8 | 16 | 32",
        True,
    ),
    _rule(HEADS, "2 | 4 | 1", sized=True),
    _rule(r"(\w+_)?groups?(_size|_num)?|cardinality", "2 | 1 | 4", sized=True),
    _rule(DROPOUT + r"|p|prob", "0.25 | 0.0"),
    _rule(r"(layer|block)_?(idx|index|id|number)|index|idx|\w*offset|start(_\w+)?|shift(_size)?", "1 | 0"),
    _rule(
        r"(pad|padding|blank|bos|sos|eos|unk|mask)_?(token_)?(idx|id|index|value|token)|pad_token", "0 | 1"
    ),
    _rule(r"ignore_(index|label|idx)", "-100"),
    _rule(LAYERS, "2 | 1 | 3 | [1, 1]", sized=True),
    _rule(
        r"layers|depths|blocks|num_blocks_\w+",
        "2 | [1, 1, 1, 1] | [12, 16, 10] | [torch.nn.Linear(W, W)] | [1, 1]",
    ),
    _rule(
        r"\w*(kernel|filter)_(sizes|widths|list)|kernels|\w*scales|pool_sizes", "[3, 5] | [1, 2] | [3, 3, 3]"
    ),
    _rule(r"dilations|\w*_rates|rates|strides|\w+_mults|\w+_multipliers", "[1, 2] | [1, 1] | [1, 2, 4]"),
    _rule(
        r"upsample_kernel_size|(patch|window|pool|chunk|tile|segment|win)_?(size|len|length)?",
        "2 | 4 | (2, 2) | 3",
        True,
    ),
    _rule(r"\w*kernel(_?size|_width)?|k_?size|ks|filter_(size|length)|d_conv", "3 | (3, 3) | 1 | 2"),
    _rule(r"\w*stride|dilation(_rate)?|halo(_size)?|radius", "1 | 2 | (1, 1)"),
    _rule(r"pad(ding)?", "1 | 0 | (1, 1)"),
    _rule(r"block_size", "20 | 2 | 4 | 16", sized=True),
    _rule(MAX_LENGTH, "20 | 32 | 64", sized=True),
    _rule(
        r"(\w+_)?(seq|sequence)_?(len|length|size)|length|(num_|n_)?(time)?steps|T|(num|n)_(patches|frames)",
        "7 | 16",
        True,
    ),
    _rule(
        r"(img|image|fmap|spatial|grid|feature_map)_?(size|shape|res\w*)|\w*resolution|height",
        "8 | 16 | (8, 8) | 32 | (8, 8, 8)",
        True,
    ),
    _rule(VOCABULARY, "23 | 32", sized=True),
    _rule(CLASSES, "5 | 2", sized=True),
    _rule(
        r"(top_?)?k|\w*_top_?k|\w*(factor|mult|multiplier|expansion|expand|ratio|reduction|upscale)|r",
        "2 | 1 | 4 | 0.5",
    ),
    _rule(r"(lora_)?rank|lora_r|(max_)?batch_size", "3 | 4", sized=True),
    _rule(EPSILON, "1e-5"),
    _rule(r"lr|learning_rate", "0.1"),
    _rule(r"betas", "(0.9, 0.99) | torch.linspace(0.01, 0.2, 10)"),
    _rule(
        r"temp(erature)?|tau|margin|\w*(alpha|beta|lambd?a?_?|lam|coeff?|scale|sigma|std|delta"
        r"|thresh(old)?)\d?",
        "0.7 | 2 | 1",
    ),
    _rule(r"gamma|discount|momentum|decay|\w+_decay|keep_prob", "0.9 | 2.0"),
    _rule(
        r"\w*smooth\w*|init_\w+|\w+_init|clip\w*|\w+_weight|\w+_(prob|rate|frac|fraction)|q|quantile",
        "0.2 | 1",
    ),
    _rule(r"theta|base|max_period", "100.0 | torch.nn.Linear(W, W)"),
    _rule(r"min(_\w+)?|low(er)?", "0.1 | 1"),
    _rule(r"max(_\w+)?|high|upper", "4 | 0.9"),
    _rule(r"(\w+_)?device", '"cpu"'),
    _rule(r"(\w+_)?dataset|data_source", "tagged() | torch.arange(23)"),
    _rule(r"dtype", "torch.float32"),
    _rule(r"axis|\w+_axis|dim\d", "-1 | 1"),
    _rule(
        r"(\w+_)?(act|activation|nonlinearity|nonlin|acti)(_(fn|func|function|layer|name|type|cls))?",
        '"relu" | torch.nn.ReLU() | torch.nn.ReLU | "gelu"',
    ),
    _rule(
        r"norm(_(layer|name|type|fn|cls))?",
        '"batch" | torch.nn.LayerNorm | torch.nn.BatchNorm2d | None | "instance"',
    ),
    _rule(r"encoder_layer", "torch.nn.TransformerEncoderLayer(W, 2, 16, batch_first=True)"),
    _rule(r"decoder_layer", "torch.nn.TransformerDecoderLayer(W, 2, 16, batch_first=True)"),
    _rule(
        r"(\w+_)?(loss|criterion|loss_fn|loss_func\w*)", "torch.nn.MSELoss() | torch.nn.CrossEntropyLoss()"
    ),
    _rule(r"(\w+_)?(bn|batch_?norm)", "torch.nn.BatchNorm2d(W) | False"),
    _rule(r"(?!(d|n|num)_)(\w+_)?conv", "torch.nn.Conv2d(W, W, 3, padding=1) | False"),
    _rule(r"(?!(d|dim|n|num)_)(\w+_)?embedding", "torch.nn.Embedding(23, W) | W"),
    _rule(
        r"critic|discriminator|disc|net_?d|D",
        "torch.nn.Sequential(torch.nn.Linear(W, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))",
    ),
    _rule(
        r"(?!(d|dim|n|num)_)(\w+_)?(fn|func|function|module|model|net|network|layer|block|sublayer"
        r"|backbone|encoder|decoder|linear|branch)"
        r"|teacher|student|online|attn|attention|ffn?|feed_forward|mlp|f|g|body|wrapped",
        "torch.nn.Linear(W, W) | torch.nn.Conv2d(W, W, 1) | torch.nn.Identity() | torch.nn.Identity",
    ),
    _rule(r"modules|experts|branches|fns|transforms|flows", "[torch.nn.Linear(W, W), torch.nn.Linear(W, W)]"),
    _rule(r"(normalized|input|in)_shape", "W | (W,) | (4, 8, 8)", width=True),
    _rule(r"\w*shape|(output|out|target)_sizes", "(4, 6) | 4 | (6,) | (4, 6, 8)"),
    _rule(
        r"\w*(_dims|_sizes|_list|_widths)|dims|sizes|widths|hiddens", "[12, 16, 10] | W | [16, 16] | [4, 8]"
    ),
    _rule(r"mean|mu", "0.5 | [0.4, 0.5, 0.6]"),
    _rule(r"(class_|pos_)?weights?", "torch.linspace(0.5, 1.5, 5) | 0.7 | None"),
    _rule(r"\w*matrix", "1 - torch.eye(5)"),
    _rule(OUT_WIDTH + "|planes", "10 | 16 | 4 | (4, 4)", True, True),
    _rule(r"(in|input|img|image)_?(channels?|chans?|chns?|ch|c|planes?|nc)|c_?in", "4 | 16 | 3", True, True),
    _rule(IN_WIDTH, "8 | 16 | (8, 8)", True, True),
    _rule(r"hidden_size|hidden_dim|num_hiddens", "16 | 12 | 32", True, True),
    _rule(r"\w*(hidden|hid|inner|intermediate|mlp|ffn?|feedforward|mid)\w*", "14 | 16", True, True),
    _rule(
        r"\w*(latent|cond|context|style|time|bottleneck|state|z)_?(emb_)?" + _WIDTH, "6 | 12 | 16", True, True
    ),
    _rule(
        rf"(\w+_)?{_WIDTH}\d?|{MODEL_WIDTH}|(dim|d)_\w+|\w*(embd?|embed|feat|dim|chan)\w*|nf|ngf|ndf",
        "W | 16 | 4 | 32 | 1 | [4, 8]",
        True,
        True,
    ),
    _rule(rf"{_COUNT}\w+|\w+_(num|count)|n|m", "4 | 2 | 1", sized=True),
    _rule(WHOLE_RUN, "20"),
    _rule(WARM_UP, "5"),
)
_BY_TYPE = {
    "bool": ("False", "True"),
    "int": ("4", "2", "1", "16"),
    "float": ("0.5", "1.0"),
    "sequence": ("[4, 8]", "(2, 2)", "[1, 2, 4]", "(2, 2, 2)", "[(3, 4, 8, 8), (3, 6, 4, 4)]"),
    "module": ("torch.nn.Linear(W, W)", "torch.nn.Identity()", "torch.nn.Conv2d(W, W, 1)"),
    "tensor": ("torch.linspace(0.5, 1.5, W)", "torch.eye(W)"),
    "optimizer": ("torch.optim.SGD(torch.nn.Linear(W, W).parameters(), lr=0.1)", "torch.optim.SGD"),
}
_ANYTHING = (
    "4",
    "0.5",
    "1",
    "True",
    "[4, 8]",
    "torch.nn.Linear(W, W)",
    "torch.linspace(0.5, 1.5, W)",
    "None",
)
_ANNOTATED = (
    ("sequence", r"^(typing\.|collections\.abc\.)?(list|tuple|sequence|iterable)[^|]*(\| none)?$"),
    ("bool", r"^bool"),
    ("int", r"^int\b(?!.*(str|tuple|sequence|list|float))"),
    ("float", r"^float\b(?!\[)"),
    ("module", r"^(torch\.)?(nn\.)?(modules\.module\.)?module\b|^(typing\.|collections\.abc\.)?callable"),
    ("tensor", r"^(torch\.)?\w*tensor|^(float|int|bool)\["),
    ("optimizer", r"^[\w.]*optimizer$"),
    ("str", r"^(str\b(?!.*tuple)|(typing\.)?literal)"),
)


@cache
def rule_for(name: str) -> NameRule | None:
    return next(
        (r for r in _RULES if re.fullmatch(r.pattern, name) or re.fullmatch(r.pattern, snake(name))), None
    )


def annotation_text(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return ""
    plain = inspect.isclass(annotation)
    text = annotation.__name__ if plain else str(annotation)
    return re.sub(r"^(typing\.)?Optional\[(.*)\]$", r"\2", text.strip("'\""))


def annotated_type(parameter: inspect.Parameter) -> str:
    text = annotation_text(parameter).lower()
    return next((kind for kind, pattern in _ANNOTATED if re.search(pattern, text)), "")


def type_of(source: str) -> str:
    if source[0] in "[(" or source == "tagged()":
        return "sequence"
    if source.startswith("torch.nn"):
        return "module"
    kinds = {
        "bool": "True|False",
        "int": r"-?\d+|W",
        "float": r"[\d.e-]+",
        "str": "[\"'].*",
        "tensor": r".*torch\..*",
    }
    return next((kind for kind, pattern in kinds.items() if re.fullmatch(pattern, source)), "")


def choices(code: TargetCode, parameter: inspect.Parameter) -> list[str]:
    """The strings that an argument is annotated with or compared to."""
    found = (
        re.findall(r"['\"]([\w.+-]+)['\"]", annotation_text(parameter))
        if annotated_type(parameter) == "str"
        else []
    )
    found += code.comparisons.get(parameter.name, ())
    return [f'"{text}"' for text in dict.fromkeys(found) if re.fullmatch(r"[\w.+ -]+", text)]


def _has_value(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and parameter.default is not None


def _as_used(code: TargetCode, parameter: inspect.Parameter, annotated: str) -> list[str]:
    """Values of the type that the code's own use of an argument shows it to have."""
    use = usage.of(code, parameter.name)
    if annotated in ("bool", "int", "float", "str", "sequence") or _has_value(parameter):
        return []
    if use.kind == "record":
        fields = (inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in sorted(use.attributes))
        values = [f"{f.name}={'(4,)' if f.name == 'shape' else candidates(code, f)[0]}" for f in fields]
        return [
            f"stand_in({', '.join([*kind, *values])})" for kind in [[repr(k)] for k in use.classes] or [[]]
        ]
    rule = rule_for(parameter.name)
    if rule and use.kind == "tensor" and not use.methods:
        return []  # A device has a `type` too, and much has a `shape`.
    if rule and any(type_of(value) == use.kind for value in rule.values):
        return [value for value in rule.values if type_of(value) == use.kind]
    return list(_BY_TYPE.get(use.kind, ()))


def is_unexplained(code: TargetCode, parameter: inspect.Parameter) -> bool:
    """Whether nothing shows what an argument is: not its name, annotation, default or use."""
    told = rule_for(parameter.name) or annotated_type(parameter) or choices(code, parameter)
    return not (told or usage.of(code, parameter.name).kind or _has_value(parameter))


def prefers_project_value(code: TargetCode, parameter: inspect.Parameter, theirs: str, ours: str) -> bool:
    """Whether to try the project's own value before ours, because we are unsure of the argument's type."""
    kinds = [type_of(text).replace("float", "int") for text in (theirs, ours)]
    is_small = all(int(number) <= 64 for number in re.findall(r"(?<![\w.])\d+(?![\w.])", theirs))
    use = usage.of(code, parameter.name)
    if (
        theirs == "None"
        or use.attributes
        or use.methods
        or not is_small
        or _has_value(parameter)
        or annotated_type(parameter)
    ):
        return False
    return is_unexplained(code, parameter) or (kinds[0] != kinds[1] and kinds[1] in ("int", "sequence"))


def candidates(code: TargetCode, parameter: inspect.Parameter, width: int = 12) -> list[str]:
    """Source text for the argument, the most likely first."""
    rule, kind = rule_for(parameter.name), annotated_type(parameter)
    values = [*choices(code, parameter), *(rule.values if rule else ())]
    cases = re.findall(rf"(?<![\w.]){parameter.name} == (\d+):", code.body)
    if len(cases) > 1 and not any(map(str.isdigit, values[:1])):
        values[:0] = cases
    if parameter.name == "block_size" and code.body_matches(r"[%/] ?(self\.)?block"):
        values.insert(0, "2")
    if not kind and re.search(rf"(ModuleList\(|Sequential\(\*){parameter.name}\)", code.body):
        values.insert(0, "[torch.nn.Linear(W, W), torch.nn.Linear(W, W)]")
    spelled = rf"((?!self\.)\w+\.)?{parameter.name}"
    is_told = usage.of(code, parameter.name).kind in ("tensor", "mapping", "record")
    if (
        not kind
        and not is_told
        and re.search(
            rf"in (enumerate\(|zip\()?{spelled}\b(?!\.)|len\({spelled}\)|(?<![\w.]){spelled}\[",
            code.body,
        )
    ):
        kind = "sequence"
    fitting = [v for v in values if type_of(v) == kind or (kind, type_of(v)) == ("float", "int")]
    if kind == "sequence" and values and not fitting:
        fitting = [f"({values[0]}, {values[0]})"]
    values = [
        *_as_used(code, parameter, kind),
        *fitting,
        *_BY_TYPE.get(kind, ()),
        *values,
        *(() if rule or kind else _ANYTHING),
    ]
    return list(dict.fromkeys(re.sub(r"\bW\b", str(width), value) for value in values or ["None"]))

"""Reads shapes from docstrings, comments, annotations, unpacked sizes and einops patterns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from torchprobe.deduce import setting_rules
from torchprobe.deduce.code import TargetCode, named_parameters
from torchprobe.deduce.example import Axis, Shape

Words = tuple[str, ...]

_TOKEN = r"(?:\.\.\.|…|\*|len\(\w+\)|#?[\w]+(?: ?[*+/-]+ ?\w+)*)"
_SHAPE = re.compile(
    rf"(?<![\w\])])[(\[] ?({_TOKEN}(?:(?:, ?| x ){_TOKEN})*,?) ?[)\]]|\b([A-Z]\w*(?: x \w+)+)\b"
    r"|\b([BN]C(?:D?HW|HWD|[LT]))\b"
)
_NOT_AXES = r"optional|tensor|int|float|bool|str|true|false|none|default|tuple|list|required|torch|\d{4}"
_RESULT = r"->|→|\b(?:returns?|outputs?|gives|produces|yields)\b"
_BATCH = r"b|bs|bsz|n?_?batch\w*|num_batch\w*|mb"
_SAMPLES = r"((n|num)_)?(clip|image|video|sentence|utterance|document|graph|env|episode|patient|shape|cloud)s"
_ROWS = r"n|m|(num|n)_(nodes|samples|points|rows|boxes|examples|pairs)|nodes"
_TIME = (
    r"[tlsnmij]\d?|[tlsn]_?(q|k|kv|c|x|y|in|src|tgt|enc|dec|s|t)"
    r"|\w*(seq|time|len|step|token|frame|position|patch|node|point|sample|field|item|quer|key)\w*"
)
_ALIASES = (
    (r"(n_?|num_?)?heads?|nh|n_?h", setting_rules.HEADS),
    (r"head_?(dim|size)|d_?(k|v|h|head)|dim_head|hd|hs", r"head_?(dim|size)|dim_head|d_(k|head)"),
    (r"v|vocab\w*", setting_rules.VOCABULARY),
    (r"k|(n_?|num_?)?(class|label|action)\w*", setting_rules.CLASSES),
)


@dataclass
class Hints:
    """Shapes as their authors wrote them."""

    inputs: dict[str, Words] = field(default_factory=dict)
    documented: set[str] = field(default_factory=set)
    """The inputs whose shapes the docs give, rather than the code."""
    results: list[Words] = field(default_factory=list)
    loose: list[Words] = field(default_factory=list)
    """Shapes that name no argument."""

    @property
    def names_batch(self) -> bool:
        shapes = [*self.inputs.values(), *self.loose[:1]]
        return any(map(_has_batch, shapes))


def _has_batch(words: Words) -> bool:
    return any(_is_batch(words, index) for index in range(len(words)))


def _is_batch(words: Words, index: int) -> bool:
    if re.fullmatch(_BATCH, words[index], re.IGNORECASE):
        return True
    others = any(re.fullmatch(_BATCH, word, re.IGNORECASE) for word in words)
    if index == 0 and len(words) > 1 and not others and re.fullmatch(_SAMPLES, words[0], re.IGNORECASE):
        return True
    sequence_first = index == 1 and len(words) == 3 and words[0].upper() in ("L", "S", "T")
    return words[index].lower() == "n" and not others and (sequence_first or (index == 0 and len(words) > 2))


def _words(match: re.Match[str]) -> Words | None:
    if match[3]:
        return tuple(match[3])
    words = tuple(w.strip("# ") for w in re.split(r",| x ", match[1] or match[2]) if w.strip())
    lone = len(words) == 1 and not (
        match[0].endswith((",)", "]")) or re.fullmatch(_BATCH + "|n", words[0], re.I)
    )
    numbers = all(re.fullmatch(r"\d+", word) for word in words)
    return None if lone or numbers or any(re.fullmatch(_NOT_AXES, w, re.I) for w in words) else words


def _read_prose(text: str, names: list[str], hints: Hints) -> None:
    """Give each shape to the arguments named since the last one, or to the result."""
    text = re.sub(r":math:|[`\\{}]|\btext\b", "", text)
    text = re.sub(r"(?m)^\s*(>>>|\.\.\. ).*$", "", text)
    mention = "|".join(map(re.escape, names)) or "$^"
    end, in_result, described = 0, False, list[str]()
    for match in _SHAPE.finditer(text):
        if (words := _words(match)) is None:
            continue
        lead, end = re.split(r"\n\s*\n", text[end : match.start()])[-1], match.end()
        entries = list(
            re.finditer(rf"\b((?:(?:{mention})(?:, | and |/)?)+)\**\s*(?:\([^()]*\))?\s*(?::|--|$)", lead)
        )
        near = lead.rsplit("\n", 1)[-1].rsplit(". ", 1)[-1]
        owners = re.findall(rf"\b(?:{mention})\b", entries[-1][1] if entries else near)
        owners = [name for name in owners if name not in hints.inputs and (entries or name != "a")]
        if re.search(_RESULT, lead[entries[-1].end() :] if entries and owners else lead, re.I):
            is_description = bool(entries and owners) and not re.search(
                r"->|→|\n\s*:?return", lead[entries[-1].end() :], re.I
            )
            in_result = not is_description
        elif owners and (entries or "\n" in lead):
            in_result = False
        if in_result:
            hints.results.append(words)
        elif owners:
            hints.inputs.update(dict.fromkeys(described := owners, words))
        elif (
            described
            and re.search(r"unbatched|^\W*or\W*$", lead)
            and _has_batch(words)
            and not _has_batch(hints.inputs[described[0]])
        ):
            hints.inputs.update(dict.fromkeys(described, words))
        else:
            hints.loose.append(words)


def _read_code(code: TargetCode, name: str) -> Words | None:
    """What the first statements that touch an argument show of its shape."""
    text = "".join(line for _, line in code.entry.statements)
    text = re.split(rf"\n\s*{name} = (?!rearrange|{name}\.(?:to|float|contiguous)\()", text)[0]
    if found := re.search(rf"(?m)^\s*\(?((?:\w+, *)+\w+)\)? *= *{name}\.(?:shape|size\(\))\s*$", text):
        return tuple(word.strip() for word in found[1].split(","))
    if found := re.search(rf"(?m)^\s*((?:\w+, *)+\w+) *= *\*{name}\.shape((?:, *[\w.]+)*)\s*$", text):
        words = [word.strip() for word in found[1].split(",")]
        return tuple(words[: len(words) - found[2].count(",")])
    if found := re.search(rf"(?:rearrange|reduce|repeat)\(\s*{name},\s*['\"]([^'\"]+?)->", text):
        return tuple(word.replace(" ", "_").strip("()") for word in re.findall(r"\([^)]*\)|\S+", found[1]))
    return None


def read(code: TargetCode) -> Hints:
    parameters = named_parameters(code.function)
    names = [parameter.name for parameter in parameters]
    hints = Hints()
    for parameter in parameters:
        if found := re.search(r"\w\[.*Tensor.*['\"]([\w .*#]+)['\"]\]", str(parameter.annotation)):
            hints.inputs[parameter.name] = tuple(
                "..." if w[0] == "*" else w.strip("#") for w in found[1].split()
            )
    comments = re.findall(r"(?m)^\s*(?:#+ ?(.*)|(\w+)(?:: [^#=]*)?(?:=[^#(]*)?, *#+ ?(.*))$", code.entry.text)
    remarks = [whole or f"{name}: {note}" for whole, name, note in comments]
    summary = code.summary if code.method == "forward" else code.entry.prose
    _read_prose(summary, names, hints)
    results, loose = list(hints.results), list(hints.loose)
    _read_prose(
        "\n\n".join(remarks[:1] + [r for r in remarks[1:] if re.match(rf"({'|'.join(names)})\b", r)]),
        names,
        hints,
    )
    hints.results, hints.loose = results or hints.results, loose or hints.loose
    hints.documented = set(hints.inputs)
    for name in names:
        if name not in hints.inputs and (words := _read_code(code, name)):
            hints.inputs[name] = words
    return hints


class AxisBinder:
    """Turns the words of documented shapes into axes. The same word always gives the same axis."""

    def __init__(self, numbers: Mapping[str, int], width: int) -> None:
        self.numbers = numbers
        self.width = width
        self.bound: dict[str, Axis] = {}

    def shape(self, words: Words, features: bool = True) -> Shape:
        """`features` says that the last axis holds features, as it does not in ids and masks."""
        axes: list[Axis] = []
        for index, word in enumerate(words):
            if word in ("...", "…", "*"):
                axes += [] if "batch" in axes else ["batch"]
                axes += ["length"] * (
                    len(words) <= 2 and not any(re.fullmatch(_TIME, w, re.I) for w in words)
                )
                axes += [self.width] * (len(words) == 1)
                continue
            if word == "_" or word not in self.bound:
                self.bound[word] = self._axis(words, index, features, axes)
            axes.append(self.bound[word])
        return tuple(axes)

    def known(self, word: str) -> Axis | None:
        """The axis that a word certainly stands for."""
        if word.isdigit():
            return int(word)
        return self.bound.get(word, self.numbers.get(word))

    def _axis(self, words: Words, index: int, features: bool, before: list[Axis]) -> Axis:
        word, last = words[index].lower(), index == len(words) - 1
        if _is_batch(words, index) or (index == 0 and len(words) <= 2 and re.fullmatch(_ROWS, word)):
            return "batch"
        if (number := self._number(words[index])) is not None:
            return number
        lowered = [w.lower() for w in words]
        if word in ("h", "height") and ("w" in lowered or "width" in lowered):
            return "height"
        if word in ("w", "width") and len(words) > 2:
            return "width"
        if word in ("d", "depth") and len(words) == 5 and "w" in lowered and "c" in lowered:
            return "depth"
        for spelling, setting in _ALIASES:
            if re.fullmatch(spelling, word) or (
                word == "h" and index < 3 and len(words) == 4 and setting == setting_rules.HEADS
            ):
                fallback = 2 if setting == setting_rules.HEADS else 6 if "head" in setting else 5
                return next((v for k, v in self.numbers.items() if re.fullmatch(setting, k)), fallback)
        if word == "_" and index == 0:
            return "batch"
        is_time = re.fullmatch(_TIME, word) and not re.search(r"dim|feat|emb", word)
        if is_time or (
            not (last and features) and not re.fullmatch(r"c|d|_|\w*(ch|dim|feat|emb|hid|c_?in)\w*", word)
        ):
            return "length" if "length" not in (*self.bound.values(), *before) else "context"
        if word == "_" and len(words) == 3 and index == 1:
            return "length"
        return self.width

    def _number(self, word: str) -> int | None:
        """The value of a word such as `3`, `dim` or `2 * dim`."""
        if re.fullmatch(setting_rules.MAX_LENGTH, word):
            return None
        product = 1
        for factor in word.split("*"):
            value = self.numbers.get(factor.strip(), int(factor) if factor.strip().isdigit() else None)
            if value is None:
                return None
            product *= value
        return product

"""Works out what the numbers on one printed line are called.

A log repeats a few shapes of line, so each shape is worked out once:
`layout_of` sees only the text between the numbers.
"""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.units import tidy, unit_named
from paperlab.outputs.reading import IN_BRACKETS
from paperlab.outputs.rows import MAX_LABEL, axis_named, is_bookkeeping, label_of, setting_named
from paperlab.outputs.unnamed import WITHIN_WORDS, Unnamed, has_decimal_comma, unnamed_in

_UNSPACED = "\u0e00-\u0e7f\u2e80-\ud7af"  # scripts that put no space between a word and a number
# A number that stands alone, unlike those in `resnet18`, `CIFAR-10`, `Acc@1`, `5-shot` and `1.2.3`.
NUMBERS = re.compile(
    r"(?=[-+.\d]|nan|NaN|inf)"  # spares every other character the checks that follow
    rf"(?:(?<![\w.@^])|(?<=[{_UNSPACED}])(?=\d+[.%％]))(?<![\w)]-)(?<![(\[ ][x×])(?<![x×]1e-)(?<!\^-)"
    r"([-+]?(?>(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?|\.\d+)(?>[eE][-+]?\d{1,3})?+"
    r"|-?(?:nan|NaN|inf)\b)"
    r"(?=(?:ms|s|[kKMG]B?|dB|x|it|min|h)?(?!\w))(?!\.\d|-[A-Za-z])"
)
_UNIT = re.compile(r"\s?([%％]|[A-Za-zµ]{1,12}\b)(?P<per>/[a-z]+\b)?(?![/=:])")
_BREAK = re.compile(r"[|,;:\t\[\]{}]|\s[-–—*]+\s|-+>|=>|→|\s{2,}")
_NAME_THEN_BREAK = re.compile(r"%? [^\W\d][\w @-]*\.?[,;|] ?")
_PAIR = re.compile(r"([A-Za-z_][\w.-]*)=([A-Za-z][\w.+/-]*)")
_EDGES = " \t=:'\"*#>~-.(≈"
_BEFORE_A_COUNT = ("the", "on", "over", "of", "after", "last", "for", "across", "from", "with")
_WHOLE_SETTINGS = ("length", "len", "size", "rank", "width", "depth")  # with decimals, they were measured
_SPREAD = re.compile(r"\s?%?\s?(?:±|\+/?-)\s?")
_LIMIT = re.compile(r"(?:^[^<]*(?<![-=>])>=?|(?<!<)<=?|[≥≤])\s*$")
_BUILT_IN = re.compile(r"tensor\(|np\.float\d*\(|array\(|device='[^']*'|grad_fn=<\w*>|dtype=[\w.]+")
_ACTIVITY = re.compile(
    r"(?i)\s*(?:[=#*~>-]{2,}|#|(?:training|running|evaluating|starting|fitting|testing)\b)"
)


@dataclass(frozen=True)
class Value:
    index: int  # which of the line's numbers
    labels: tuple[str, ...]  # after the line's own
    unit: str = ""
    out_of: bool = False  # "9871/10000": a share of the next number
    per: str = ""
    has_twin: bool = False  # "71.9 (76.1)"
    rest: tuple[str, ...] = ()  # the texts after it, around the numbers that have no name


@dataclass
class Layout:
    labels: list[tuple[str, int | None]] = field(default_factory=list)  # text, and the number that ends it
    values: list[Value] = field(default_factory=list)
    step: int | None = None
    axis: str = ""
    horizon: int | None = None  # the number that the step counts up to
    is_heading: bool = False
    unnamed: list[Unnamed] = field(default_factory=list)
    hides_numbers: bool = False  # within words, as in `3.2GFLOPs`
    has_score: bool = False  # under a metric's name, or else with decimals and in no sentence


@lru_cache(maxsize=2048)
def layout_of(gaps: tuple[str, ...], whole: tuple[bool, ...]) -> Layout:
    """`gaps` are the texts around the numbers, and `whole` says which numbers have no decimals."""
    layout = _Reader(gaps, whole).read()
    taken = {value.index for value in layout.values if not value.out_of}
    if layout.values and layout.step is not None:
        taken.add(layout.step)
    layout.unnamed = unnamed_in(gaps, whole, taken)
    layout.unnamed += [
        Unnamed(one.index + 1, one.labels[-1] + IN_BRACKETS, one.unit)
        for one in layout.values
        if one.has_twin
    ]
    if (step := layout.step) is not None and step + 1 < len(whole) and gaps[step + 1].strip() in ("/", "of"):
        layout.horizon = step + 1
    names = [one.labels[-1] for one in layout.values]
    is_prose = layout.step is None and any(len(re.findall(r"[^\W\d]{2,}", gap)) > 3 for gap in gaps)
    has_decimals = not all(whole[one.index] for one in layout.values)
    layout.has_score = any(parse_name(name).metric for name in names) or (has_decimals and not is_prose)
    layout.hides_numbers = any(map(WITHIN_WORDS.search, gaps))
    return layout


class _Reader:
    def __init__(self, gaps: tuple[str, ...], whole: tuple[bool, ...]) -> None:
        self.gaps = [_BUILT_IN.sub("", gap) for gap in gaps]
        self.whole = whole
        self.layout = Layout()
        self.scope: tuple[str, ...] = ()  # a name in mid-line holds for the values after it
        self.pending = ""  # a metric whose number is still to come
        self.pers = [found["per"] or "" if (found := _UNIT.match(gap)) else "" for gap in self.gaps]
        self.metrics = [bool(parse_name(gap).metric) for gap in self.gaps]
        # "93.1 UAS, 81.2 LAS": a break parts each name from the next number, and the line ends in one.
        self.names_follow = (
            len(whole) > 1
            and not any(whole)
            and all(map(_NAME_THEN_BREAK.fullmatch, (*gaps[1:-1], f"{gaps[-1]},")))
        )

    def read(self) -> Layout:
        for index in range(len(self.whole)):
            self._read_number(index)
        layout = self.layout
        self._read_tail()
        layout.values = [replace(one, rest=self._rest_after(one)) for one in layout.values]
        is_announcement = _ACTIVITY.match(self.gaps[0]) or not layout.values
        layout.is_heading = bool(is_announcement) and layout.step is None and not any(self.metrics[:-1])
        return layout

    def _rest_after(self, value: Value) -> tuple[str, ...]:
        layout = self.layout
        named = {*(one.index for one in layout.values), *(index for _, index in layout.labels), layout.step}
        later = range(value.index + 1, len(self.whole))
        end = next((index for index in later if index in named), None)
        rest = self.gaps[value.index + 1 :] if end is None else [*self.gaps[value.index + 1 : end], ""]
        return tuple(rest) if len(rest) > 1 or any(map(str.isalnum, rest[0])) else ()

    def _read_number(self, index: int) -> None:
        gap, after = self.gaps[index], self.gaps[index + 1]
        is_awaited = self.pending and gap.strip() == ":"  # "test MRR at step 500: 0.33"
        if index and not is_awaited and (gap.strip() in ("/", "of", ":") or _SPREAD.fullmatch(gap)):
            return
        *before, name = _pieces(gap) or [""]
        unit = self._take_unit(index + 1)
        is_named = parse_name(name).metric or axis_named(name) or setting_named(name)
        if not is_named and (later := self._name_after(index)):
            before, name = [*before, name] if parse_name(name).words else before, later
        self._note_labels(before)
        if self.pending and (not name or axis_named(name)):
            self._note_value(index, "", unit)
        elif not name:
            self._read_nameless(index, unit)
        elif names := self._names_of_several(index, name):
            self.layout.values += [Value(index + at, (*self.scope, one)) for at, one in enumerate(names)]
        elif axis_named(name.split()[-1]) and parse_name(name).metric != "convergence":
            self._read_step(index, name)
        elif not (unit and self.layout.values) and self._is_setting(index, name, after):
            self._note_setting(index, name)
        elif not self._is_part_of_a_sentence(index, name):
            self._note_value(index, name, unit)

    def _names_of_several(self, index: int, name: str) -> list[str]:
        """ "mlp psnr/ssim: 31.0/0.94", "train/test acc: 0.9/0.8"."""
        found = re.fullmatch(r"(.*?)([^\s/]+(?: ?/ ?[^\s/]+)+)(.*)", name)
        parts = [part.strip() for part in found[2].split("/")] if found else []
        between = self.gaps[index + 1 : len(self.whole)][: len(parts) - 1]
        if not found or len(between) < len(parts) - 1 or any(gap.strip(" %") != "/" for gap in between):
            return []
        names = [f"{found[1]}{part}{found[3]}" for part in parts]
        return names if any(parse_name(one).metric for one in names) else []

    def _is_part_of_a_sentence(self, index: int, name: str) -> bool:
        """A count, as in "training the MLP for 10 epochs", is no result."""
        if self.pending or parse_name(name).metric or not self.whole[index]:
            return False
        is_counted = index + 1 == len(self.whole) and re.match(r" [A-Za-z]", self.gaps[index + 1])
        return bool(is_counted) or name.split()[-1].lower() in ("for", "on", "with", "of", "in", "to", "has")

    def _take_unit(self, place: int) -> str:
        gap = self.gaps[place]
        found = _UNIT.match(gap)
        if not found:
            return ""
        unit, rest = unit_named(tidy(found[1])), gap[found.end() :]
        names_next = gap.startswith(" ") and place < len(self.whole) and not rest.strip() and unit != "%"
        if names_next or not (unit or found["per"] in ("/s", "/it", "/sec")):
            return ""
        self.gaps[place] = rest
        return unit

    def _name_after(self, index: int) -> str:
        """ "91.2% test accuracy"."""
        after = self.gaps[index + 1]
        first = _BREAK.split(after)[0]
        ends_there = first != after or index + 1 == len(self.whole)
        is_a_name = parse_name(first).metric or (self.names_follow and first.strip(_EDGES))
        if ends_there and is_a_name and not re.match(r":|\s{2}", after[len(first) :]):
            self.gaps[index + 1] = after[len(first) :]
            return first.strip(_EDGES)
        return ""

    def _read_nameless(self, index: int, unit: str) -> None:
        values = self.layout.values
        if values and values[-1].out_of and unit == "%":  # the exact share is already there
            return
        if index == 0 and self.gaps[0].strip() in ("[", "") and self.whole[0] and self.gaps[1][:1] in "/,]":
            self.layout.step, self.layout.axis = 0, "step"

    def _read_step(self, index: int, name: str) -> None:
        *words, last = name.split()
        rest = parse_name(" ".join(words))
        if rest.pick == "best" and not rest.metric and len(self.whole) == 1:
            self._note_value(index, name, "")
            return
        if rest.metric:
            self.pending = " ".join(words)
        elif rest.words not in ((), ("end",)) or rest.split or rest.pick in ("best", "first"):
            self._note_labels([] if self.layout.values else [" ".join(words)])
        if self.layout.step is None:
            self.layout.step, self.layout.axis = index, axis_named(last)

    def _is_setting(self, index: int, name: str, after: str) -> bool:
        setting = setting_named(name)
        counts_data = name.split()[-1].lower() in _BEFORE_A_COUNT and self.whole[index]
        is_score = parse_name(name).metric or parse_name(name).is_held_out
        if counts_data and is_score and not self.layout.values and index + 1 < len(self.whole):
            self.pending = name.removesuffix(" last")  # "Accuracy on the 10000 test images: 54 %"
            return True
        if setting in _WHOLE_SETTINGS and not self.whole[index] and "step" not in name:
            return False
        if self.layout.step is not None and (setting in known.SCHEDULED or not setting):
            return False
        if setting:
            return (
                len(self.whole) > 1
                or self.metrics[-1]
                or bool(_ACTIVITY.match(self.gaps[0]))
                or setting == "seed"
            )
        leads = not self.layout.values and any(self.metrics[index + 1 :])
        closed = after.lstrip("% ")[:1] in (":", "]", ")")
        if parse_name(name).metric:
            return leads and (closed or parse_name(name).metric == "sparsity") and not self.pending
        return leads and (self.whole[index] or closed or self.gaps[index].endswith("="))

    def _note_setting(self, index: int, name: str) -> None:
        if not (self.pending and name.startswith(self.pending)):
            self.layout.labels.append((f"{name}=", index))

    def _note_labels(self, pieces: list[str]) -> None:
        if self.layout.values:
            self.scope = tuple(pieces) or self.scope
        else:
            self.layout.labels.extend((piece, None) for piece in pieces)

    def _note_value(self, index: int, name: str, unit: str) -> None:
        if self.pending and not parse_name(name).metric:
            name = f"{self.pending} {name}".strip()
        self.pending = ""
        if _LIMIT.search(self.gaps[index]) or has_decimal_comma(self.gaps, self.whole, index):
            return
        labels = (*self.scope, name)
        if self.layout.values and parse_name(name).metric and not self.scope:
            labels = (*self._carried_over(name, self.gaps[index]), name)
        out_of = self.gaps[index + 1].strip() == "/" and parse_name(name).metric in known.COMPLEMENTS
        out_of = out_of and all(self.whole[index : index + 2])
        if not unit and index + 2 < len(self.gaps) and _SPREAD.fullmatch(self.gaps[index + 1]):
            unit = self._take_unit(index + 2)
        after = [gap.strip(" %") for gap in self.gaps[index + 1 : index + 3]]
        has_twin = len(after) == 2 and after[0] == "(" and after[1].startswith(")")
        per = self.pers[index + 1].lstrip("/")
        self.layout.values.append(Value(index, labels, "fraction" if out_of else unit, out_of, per, has_twin))

    def _carried_over(self, name: str, gap: str) -> tuple[str, ...]:
        """In "mlp test loss 0.3 acc 0.9", the accuracy too is the MLP's, and on the test set."""
        own = parse_name(name)
        carried = []
        first = self.layout.values[0].labels[-1]
        subject = re.split(r"\s+", first)
        while subject and parse_name(" ".join(subject)).metric:
            subject.pop()
        subject = [word for word in subject if word.lower() not in (*known.SPLITS, *known.PICKS)]
        if (
            subject
            and parse_name(first).metric
            and not own.words
            and known.QUALIFIERS.isdisjoint(parse_name(first).words)
        ):
            carried.append(" ".join(subject))
        for earlier in reversed(self.layout.values):
            if split := next(filter(None, (parse_name(label).split for label in earlier.labels)), ""):
                if not own.split and "|" not in gap and "_" not in earlier.labels[-1]:
                    carried.append(split)
                break
        return tuple(carried)

    def _read_tail(self) -> None:
        """ "accuracy 0.91 (mlp)", "0.91 on the test set"."""
        tail = self.gaps[-1].strip(" .")
        if self.layout.values and re.match(r"[(\[][A-Za-z]|(?:on|for|with) |\w+=[A-Za-z]", tail.lstrip(", ")):
            self.layout.labels.extend(
                (piece, None) for piece in _pieces(tail) if not parse_name(piece).metric
            )


def _pieces(gap: str) -> list[str]:
    """The names in a stretch of text, the last of which belongs to the number that follows."""
    gap = _PAIR.sub(
        lambda pair: "|" if is_bookkeeping(*pair.groups()) else f"|{label_of(*pair.groups())}|", gap
    )
    pieces = (piece.strip(_EDGES).lstrip(")%/ ") for piece in _BREAK.split(gap))
    return [piece[:MAX_LABEL] for piece in pieces if any(map(str.isalpha, piece))]

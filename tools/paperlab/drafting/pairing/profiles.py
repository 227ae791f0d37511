"""What a claim asks for and what a reading offers, in the same terms."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import PurePosixPath

from paperlab.claims.schema import Better, Quantity
from paperlab.drafting.pairing.dataset_names import names_in, numbered_names
from paperlab.drafting.pairing.initials import TOKEN, Initials
from paperlab.measuring.patterns import without_stamps
from paperlab.names import vocabulary as known
from paperlab.names.parsing import Name, anchor_of, parse_name
from paperlab.names.spelling import FACETS, with_letters_spelt_out
from paperlab.names.subjects import subject_of
from paperlab.outputs.file_kinds import chosen_stem, has_generated_name
from paperlab.outputs.reading import REPEATS, STDOUT, Reading

Words = tuple[str, ...]

MAX_ALIKE = 200
MANY_POINTS = 20

NAMING_FLAG = re.compile(
    r"(?i)(?:--|\b)(?:model|method|arch\w*|algo\w*|net\w*|backbone|variant)(?:[ =]|: ?| = )([A-Za-z][\w.-]*)"
)
_ARGUMENT = re.compile(r"\s+(?=--?[A-Za-z]|[\w.]+=|&&|\||>)")
# Scripts like to print the paper's number beside their own.
_HEARSAY = re.compile(
    r"(?i)(?<![a-z])"
    r"(?:paper|published|reported|expected(?![ _](?:cal|ret))|reference|(?<!to.)target)(?![a-z])"
)
_LIST = re.compile(r"--[\w-]+(?: \S+ \S|[ =]\S+,\S)")  # `--models mlp cnn` is about no one of them
_CONTAINER = re.compile(r"(?i)(?:per|by)[_ -][a-z]+")  # `per_class` says nothing that its entries do not
_SOME_RESULT = known.word_set("value score result estimate metric performance scalar")
_DIRECTED = re.compile(r"(\S+)\s*(?:→|->|[- ]to[- ])\s*(\S+)")


@dataclass(frozen=True)
class ClaimProfile:
    quantity: Quantity
    metric: str
    split: str
    says_final: bool
    says_mean: bool
    labels: tuple[Words, ...]  # the metric's other words come last
    words: frozenset[str]  # of all its labels
    required: frozenset[str]  # those without which it is another metric
    directed: tuple[Words, ...]  # words whose order matters: "MNIST → USPS"
    caption: Words  # of its table
    subject: frozenset[str]  # the caption's proper names
    better: Better | None
    in_its_table: frozenset[str] = frozenset()  # the words of all the table's rows and columns

    @property
    def is_expected(self) -> bool:
        return not self.quantity.not_run and not getattr(self.quantity, "out_of_scope", "")


@dataclass(frozen=True)
class ReadingProfile:
    reading: Reading
    metric: str
    split: str
    pick: str
    unit: str
    at: float | None
    parts: tuple[Words, ...]  # the words of each part of its key
    quantity_words: Words  # those that stand in the number's own name
    qualifiers: frozenset[str]  # those that, unless the claim has them too, make it another metric
    surroundings: tuple[tuple[Words, ...], ...]  # its headings, file and command, the nearest first
    method: Words  # what `--model` or the like names
    about: tuple[Words, ...]  # the names of what its run was on, such as a data set
    names: frozenset[str]  # words that are written as one with their number: `cifar10`
    is_no_result: bool  # it is somebody else's number, or only counts something

    @property
    def words(self) -> frozenset[str]:
        return frozenset(word for part in self.parts for word in part)

    @property
    def source(self) -> tuple[str, int]:
        return self.reading.file, self.reading.command

    @property
    def run(self) -> tuple[object, ...]:
        """What the readings of one training run have in common."""
        return self.source, frozenset(self.reading.context), self.words

    @property
    def is_series(self) -> bool:
        return self.reading.count > 1

    @property
    def is_one_of_many(self) -> bool:
        return self.is_series and self.reading.axis == REPEATS

    @cached_property
    def holds_events(self) -> bool:
        """True if its steps are uneven, as with the returns of episodes: each value is then one sample."""
        steps = [point.step for point in self.reading.points if point.step is not None]
        if len(steps) < MANY_POINTS or self.pick or "mean" in self.words:
            return False
        strides = Counter(after - before for before, after in pairwise(steps))
        return 2 * max(strides.values()) < len(steps)


def claim_profile(quantity: Quantity) -> ClaimProfile:
    name = parse_name(quantity.metric or ("" if quantity.of else quantity.name))
    names = [parse_name(label) for label in quantity.of]
    own = tuple(word for word in name.words if word not in ("mean", "macro") or not name.metric)
    labels = (*(one.label for one in names), own)
    arrows = filter(None, map(_DIRECTED.search, (*quantity.of, quantity.metric)))
    return ClaimProfile(
        better=quantity.better or known.better_of(name.metric),
        quantity=quantity,
        metric=name.metric,
        split=next((one.split for one in (*names, name) if one.split), ""),
        says_final=any(one.pick == "last" for one in (name, *names)),
        says_mean="mean" in name.words,
        labels=labels,
        words=frozenset(word for label in labels for word in label),
        required=frozenset(word for word in own if word in known.QUALIFIERS or anchor_of(word) == "top"),
        directed=tuple(parse_name(arrow[0]).words for arrow in arrows),
        caption=parse_name(quantity.group).words,
        subject=subject_of(quantity.group),
    )


def reading_profiles(
    readings: Sequence[Reading], commands: Sequence[tuple[str, str]], initials: Initials
) -> list[ReadingProfile]:
    """`commands` are each command's text and label. Long runs of similar readings are thinned first."""
    readings = _thinned(readings, initials.tokens | FACETS)
    meant = with_letters_spelt_out({reading.labels[-1] for reading in readings})
    every = [_offered(reading, *commands[reading.command - 1], initials, meant) for reading in readings]
    offers = [offer for offer in every if offer.reading.named]
    offers = _with_eval_placed(offers)
    # Beside `val_acc`, a plain `acc` that is logged as often is the training accuracy.
    held_out = {
        (offer.run, offer.metric) for offer in offers if offer.split not in ("", "train") and offer.is_series
    }
    return [
        replace(offer, split="train")
        if not offer.split and offer.is_series and (offer.run, offer.metric) in held_out
        else offer
        for offer in offers
    ] + [offer for offer in every if not offer.reading.named]


def _thinned(readings: Sequence[Reading], wanted: set[str]) -> Sequence[Reading]:
    """Where a run logs a score for each image, keeps those that the plan may name and the extremes."""
    if len(readings) <= MAX_ALIKE:
        return readings
    tokens = [frozenset(TOKEN.findall(reading.key.lower())) for reading in readings]
    usual = {token for token, count in Counter(chain.from_iterable(tokens)).items() if count > MAX_ALIKE}
    alike: dict[object, list[int]] = defaultdict(list)
    for place, (reading, own) in enumerate(zip(readings, tokens, strict=True)):
        alike[reading.file, reading.command, reading.named, own & usual].append(place)
    telling = wanted - usual
    kept: set[int] = set()
    for places in alike.values():
        if len(places) > MAX_ALIKE:
            ordered = sorted(places, key=lambda place: readings[place].mean)
            named = [place for place in places if not telling.isdisjoint(tokens[place])]
            places = [ordered[0], ordered[-1], places[-1], *named]
        kept.update(places)
    return [readings[place] for place in sorted(kept)]


def _with_eval_placed(offers: list[ReadingProfile]) -> list[ReadingProfile]:
    """Beside a test score, `eval` is the validation set; beside a validation score, the test set."""
    splits = {(offer.run, offer.metric, offer.split) for offer in offers}

    def placed(offer: ReadingProfile) -> ReadingProfile:
        free = [split for split in ("test", "validation") if (offer.run, offer.metric, split) not in splits]
        return replace(offer, split=free[0]) if len(free) == 1 else offer

    return [placed(offer) if offer.split == "held-out" else offer for offer in offers]


def _offered(
    reading: Reading, command: str, label: str, initials: Initials, meant: Mapping[str, str]
) -> ReadingProfile:
    labels = [text for text in reading.labels[:-1] if not _CONTAINER.fullmatch(text)] + [reading.labels[-1]]
    names = [parse_name(initials.respell(meant.get(text, text))) for text in labels]
    path = PurePosixPath("" if reading.file == STDOUT else reading.file)
    stem = without_stamps(chosen_stem(path.name))
    folders = without_stamps(str(path.parent)).split("/")
    place = max((index for index, name in enumerate(names) if name.metric), default=None)
    # A metric that only a heading or the file's name gives: "Test accuracy:" over "mlp 0.91".
    outer = [parse_name(text) for text in (*reading.context[:1], stem) if "=" not in text]
    main = names[place] if place is not None else next((name for name in outer if name.metric), Name())
    parts = tuple(name.words if name.metric == main.metric else name.label for name in names)
    after = [] if place is None else [*main.trailing, *(word for part in parts[place + 1 :] for word in part)]
    beside = [word for part in (parts if place is None else parts[place : place + 1]) for word in part]
    qualifiers = {*after, *(word for word in beside if word in known.QUALIFIERS or anchor_of(word) == "top")}
    is_tally = not (main.metric or parts[-1]) and _is_tally(reading.labels[-1])
    # In a row whose field `metric` says "fid", `num_gpus` is still no FID.
    is_setting = place is not None and not names[-1].metric and set() < set(parts[-1]) <= known.ROUTINE
    arguments = [one for one in _ARGUMENT.split(command.replace("{seed}", "")) if not _LIST.match(one)]
    methods = NAMING_FLAG.findall(" ".join((*reading.context, *arguments)))
    facets = [*reversed(names), *([main] if place is None else [])]
    return ReadingProfile(
        reading=reading,
        metric=main.metric,
        split=next((name.split for name in facets if name.split), "") or _outer_split(reading, path, command),
        pick=next((name.pick for name in facets if name.pick), ""),
        unit=reading.unit or names[-1].unit or main.unit,
        at=next((name.at for name in facets if name.at is not None), None),
        parts=parts,
        quantity_words=parts[-1 if place is None else place],
        qualifiers=frozenset(qualifiers - {"mean", "macro"}),
        surroundings=(
            *((parse_name(initials.respell(heading)).words,) for heading in reading.context),
            tuple(parse_name(initials.respell(part)).words for part in (*folders, stem)),
            tuple(parse_name(initials.respell(argument)).label for argument in arguments),
            (parse_name(label).words,),
        ),
        is_no_result=is_tally
        or not reading.named
        or is_setting
        or any(_HEARSAY.search(text) for text in reading.labels if "=" not in text),
        about=names_in(reading.context, tuple(arguments), (*folders[1:], stem)),
        names=numbered_names(" ".join((*reading.labels, *reading.context, reading.file, command))),
        method=parse_name(methods[0]).words if len(methods) == 1 else (),
    )


def _is_tally(name: str) -> bool:
    """Of the names that say nothing, `score` and `test` may be results, but `task` and `eval_samples` not."""
    words = {word.removesuffix("s") for word in re.findall(r"[a-z]+", name.lower())}
    return words.isdisjoint(_SOME_RESULT) and not words.isdisjoint(known.FILLERS)


def _outer_split(reading: Reading, path: PurePosixPath, command: str) -> str:
    """`test_results.json` names a split; `train.log` and "Training the MLP" do not."""
    stated = re.search(r"(?i)split[ =](\w+)", " ".join((*reading.context, command)))
    if stated and stated[1].lower() in known.SPLITS:
        return known.SPLITS[stated[1].lower()]
    if has_generated_name(path.name):
        return parse_name(path.parent.name).split
    for text in (*reading.context[:1], path.stem):
        split = parse_name(text).split if "=" not in text else ""
        is_activity = split == "train" and not re.search(
            r"(?i)train(?:ing)?[ _](?:set|split|metrics|results)\b", text
        )
        if split and not is_activity and not (reading.count > 1 and text != path.stem):
            return split
    folder = known.SPLITS.get(path.parent.name.lower(), "")
    return folder if folder in ("test", "validation") else ""

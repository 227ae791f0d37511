"""Finds inputs on which a built target runs."""

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from torchprobe.contracts.helpers import backward, each, finite, tensors
from torchprobe.deduce import construct, hints, roles, setting_rules
from torchprobe.deduce.code import TargetCode, line_at, named_parameters
from torchprobe.deduce.evaluator import Attempt, Evaluator, is_lazy
from torchprobe.deduce.example import SIZES, ExampleSpec, Input, Shape, literal
from torchprobe.deduce.resizing import resizings
from torchprobe.deduce.search import best_first_search

_WIDTH_ATTRIBUTES = ("in_features", "in_channels", "input_size", "embed_dim", "num_features", "num_channels")
_FEATURE_AXES: tuple[Shape, ...] = (("height", "width"), ("length",), ("depth", "height", "width"))
_RECURRENT_STATE = r"hidden$|states?$|^(prev_|last_)?[hc](x|0|_\w+)?$|cell|carry"
_VOLUME_SIZES = {"length": 5, "height": 7, "width": 9}
# From mild to last resort. The shape checks then try the sizes that had to be given up.
_TAMER_SIZES = (
    {"length": 8, "context": 12, "depth": 4, "height": 8, "width": 12},
    {"length": 16, "context": 16, "depth": 8, "height": 16, "width": 32},
    {"length": 8, "context": 8, "depth": 8, "height": 8, "width": 8},
    {"length": 32, "context": 32, "depth": 16, "height": 32, "width": 32},
    {"length": 64, "context": 64, "depth": 32, "height": 64, "width": 64},
    {"batch": 1},
)


def _computes_nothing(code: TargetCode, statement: ast.stmt) -> bool:
    """Whether it only hands back arguments and constants."""
    parts, given = list(ast.walk(statement)), {p.name for p in named_parameters(code.function)}
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    return names <= given and not any(isinstance(part, ast.Call | ast.BinOp) for part in parts)


def returns_early(code: TargetCode, attempt: Attempt) -> bool:
    """Whether a call left by a guard at the top, before most of the function."""
    body, file = code.entry.node.body, code.entry.file
    guards = [
        n for n in body[:-1] if isinstance(n, ast.If) and isinstance(n.body[-1], ast.Return) and not n.orelse
    ]
    taken = [n for n in guards if len(n.body) == 1 and (file, n.body[0].lineno) in attempt.lines]
    plain = [guard for guard in taken if _computes_nothing(code, guard.body[0])]
    # A layer that only acts in training is tested in training too.
    passed = (file, body[-1].lineno) in attempt.lines
    return attempt.ok and not passed and any("training" not in ast.unparse(guard.test) for guard in plain)


class InputFinder:
    """Searches for inputs on which one built model runs."""

    def __init__(self, evaluator: Evaluator, example: ExampleSpec, model: Any) -> None:
        self.evaluator, self.code, self.example, self.model = evaluator, evaluator.code, example, model
        self.hints = hints.read(self.code)
        self.layers: list[Any] = list(model.modules()) if isinstance(model, torch.nn.Module) else []
        self.lazy = is_lazy(model)
        self.shuns_early_returns = False
        self.fixed: dict[str, Input] = {}
        """Arguments that the search must leave as they are."""
        self.parameters = {p.name: p for p in evaluator.parts or named_parameters(self.code.function)}
        if not self.parameters and evaluator.by_position:
            self.parameters = {"x": inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)}
        self.roles = {
            name: roles.role_of(self.code, parameter, first=index == 0)
            for index, (name, parameter) in enumerate(self.parameters.items())
        }
        self.required = [name for name, p in self.parameters.items() if p.default is p.empty]
        self.required = self.required or [n for n in list(self.parameters)[:1] if self.roles[n] != "setting"]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The whole numbers that the model was built with, by name."""
        defaults = {p.name: p.default for p in self.code.constructor}
        held = getattr(self.model, "__dict__", {})
        given = {name: int(text) for name, text in self.example.settings.items() if text.isdigit()}
        return {k: v for k, v in {**held, **defaults, **given}.items() if type(v) is int and v > 0}

    @cached_property
    def lengths(self) -> dict[str, int]:
        """What `len(name)` stands for in a documented shape."""
        values = {p.name: p.default for p in self.code.constructor}
        for name, text in self.example.settings.items():
            with suppress(ValueError, SyntaxError):
                values[name] = ast.literal_eval(text)
        return {f"len({name})": len(v) for name, v in values.items() if isinstance(v, list | tuple) and v}

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """Sizes that the feature axis might have, the most likely first."""
        found = [getattr(layer, name, None) for layer in self.layers for name in _WIDTH_ATTRIBUTES]
        named = [v for k, v in self.numbers.items() if re.fullmatch(setting_rules.IN_WIDTH, k)]
        rest = [
            v for k, v in self.numbers.items() if (row := setting_rules.rule_for(k)) and row.width and v > 1
        ]
        fallback = (
            self._setting(setting_rules.CLASSES) or self._setting(setting_rules.VOCABULARY) or 5
            if self.code.is_loss
            else 12
        )
        return tuple(
            dict.fromkeys(w for w in (*named, *found[:18], *rest, fallback) if type(w) is int and w > 0)
        )

    @cached_property
    def levels(self) -> tuple[int, ...]:
        for parameter in self.code.constructor:
            text = self.example.settings.get(parameter.name, repr(parameter.default))
            if re.search("chan|dim|feat|width", parameter.name) and re.fullmatch(
                r"[(\[]\d+(, \d+)+[)\]]", text
            ):
                return tuple(map(int, re.findall(r"\d+", text)))
        return ()

    def _setting(self, pattern: str) -> int | None:
        return next((value for name, value in self.numbers.items() if re.fullmatch(pattern, name)), None)

    def known_sizes(self, layout: Shape) -> roles.KnownSizes:
        tables = [layer.num_embeddings for layer in self.layers if hasattr(layer, "num_embeddings")]
        vocabulary = self._setting(setting_rules.VOCABULARY) or (tables[0] if tables else 5)
        return roles.KnownSizes(
            self.code, layout, self.widths, vocabulary, self._setting(setting_rules.CLASSES) or 2, self.levels
        )

    def layouts(self) -> list[Shape]:
        """Usual layouts of a first input, ordered by the layers and names at hand."""
        width = self.widths[0]
        rows: Shape = ("batch", width)
        image, signal, volume = (rows + axes for axes in _FEATURE_AXES)
        sequence, heads = ("batch", "length", width), ("batch", 2, "length", width)
        usual: list[Shape] = [sequence, image, rows, signal, heads, volume, ("batch",), ("length",)]
        usual += [
            ("batch", "length", width, "height", "width"),
            ("batch", width, "length", "height", "width"),
        ]
        usual += [("batch", "height", "width", width), ("length", width), ("batch", "length", "length")]
        kinds = " ".join([self.code.name, *(type(layer).__name__ for layer in self.layers)])
        ranks = [str(self.numbers.get("spatial_dims", "")), *re.findall(r"([123])[dD]\b", kinds)]
        by_rank: dict[str, list[Shape]] = {"1": [signal, sequence], "2": [image], "3": [volume]}
        if "Conv1d" not in kinds and "Linear" in kinds and "BatchNorm1d" in kinds:
            by_rank["1"] = [rows]
        likely: list[Shape] = [layout for rank in ranks for layout in by_rank.get(rank, ())]
        if self.code.docs_match(r"\b(image|img|pixel|spatial|segmentation|dice|feature map)|bnh|\bbc?hw"):
            likely += [image] if "Linear" not in kinds else [sequence, image]
        if self._states and any(re.search(_RECURRENT_STATE, name) for name in self.required):
            likely += [sequence, ("length", "batch", width)]
        if self.code.is_loss:
            likely.append(rows)
        if re.match("q|quer", self.required[0] if self.required else "") and "Linear" not in kinds:
            likely.append(heads)
        return list(dict.fromkeys([*likely, *usual]))

    def bound(self) -> tuple[dict[str, Shape], hints.AxisBinder]:
        """The hinted shapes as axes."""
        binder = hints.AxisBinder(self.numbers | self.lengths, self.widths[0])
        words = dict(self.hints.inputs)
        first = next((name for name in self.required if self.roles[name] != "setting"), None)
        if (
            first
            and self.hints.loose
            and (first not in words or len(words[first]) == len(self.hints.loose[0]))
        ):
            words[first] = words[first] if first in self.hints.documented else self.hints.loose[0]
        holds_features = (
            "data",
            "context",
            "condition",
            "state",
            "positive",
            "probabilities",
            "log_probabilities",
        )
        names = [name for name in self.parameters if name in words and self.roles[name] != "setting"]
        return {name: binder.shape(words[name], self.roles[name] in holds_features) for name in names}, binder

    def options(self, name: str, layout: Shape, shape: Shape | None = None) -> list[Input]:
        known_sizes, parameter, role = self.known_sizes(layout), self.parameters[name], self.roles[name]
        found = (
            roles.shaped(known_sizes, parameter, role, shape)
            if shape
            else roles.options(known_sizes, parameter, role)
        )
        if (
            not shape
            and role in ("data", "target", "condition", "state")
            and len(self.required) > 1
            and not self.code.is_loss
        ):
            found[:0] = [
                Input("normal", (*layout[:-1], width))
                for width in self._own_widths(name)
                if isinstance(layout[-1], int)
            ]
        if not shape and role != "setting" and re.search(_RECURRENT_STATE, name):
            found[:0] = self._states
        embeds = any(isinstance(layer, torch.nn.Embedding | torch.nn.EmbeddingBag) for layer in self.layers)
        if embeds and role in ("data", "context"):
            ids = Input("ids", shape or ("batch", "length"), known_sizes.vocabulary, role="ids")
            tables = [n for n, layer in self.model.named_modules() if hasattr(layer, "num_embeddings")]
            lookups = "|".join(["emb\\w*", *(n.rpartition(".")[2] for n in tables if n)])
            whole = re.sub(r"_\d$", "", name) if self.evaluator.parts else name
            feeds = "" in tables or re.search(rf"({lookups})\(([\w.]+\()?{whole}\b", self.code.entry.text)
            found.insert(0 if feeds else 1, ids)
        if layout[:2] == ("length", "batch"):
            found = [replace(v, shape=layout[:2]) if v.shape == ("batch", "length") else v for v in found]
        return [*map(literal, construct.own_modules(self.code, parameter)), *found]

    @cached_property
    def _states(self) -> list[Input]:
        """A first state for each of its recurrent layers."""
        found = []
        for layer in self.layers:
            if isinstance(layer, torch.nn.RNNBase | torch.nn.RNNCellBase):
                depth = (
                    [layer.num_layers * (1 + layer.bidirectional)]
                    if isinstance(layer, torch.nn.RNNBase)
                    else []
                )
                state = Input("normal", (*depth, "batch", layer.hidden_size), role="state")
                is_pair = isinstance(layer, torch.nn.LSTM | torch.nn.LSTMCell)
                found += [*[replace(state, text="({}, {})")] * is_pair, state]
        count = sum(isinstance(layer, torch.nn.RNNBase | torch.nn.RNNCellBase) for layer in self.layers)
        # A stack of such layers takes a list, with one state for each.
        stacked = [
            replace(v, text=f"[{', '.join([v.text or '{}'] * count)}]") for v in found[:1] if count > 1
        ]
        return [*list(dict.fromkeys(found))[:4], *stacked]

    def _own_widths(self, name: str) -> list[int]:
        """The widths that are named after an input, as `obs_dim` is after `obs`."""
        stems = ((re.fullmatch(r"(\w{3,})_(dim|size)", key), value) for key, value in self.numbers.items())
        return [value for stem, value in stems if stem and name.startswith(stem[1])][:1]

    def mended(self, start: ExampleSpec, layout: Shape, budget: int) -> Attempt:
        """The nearest example to `start` that runs."""
        return best_first_search(
            [start], self.attempt, lambda failure: self._mend(failure, layout, {}), budget
        )

    def _start(self, layout: Shape, shapes: dict[str, Shape]) -> ExampleSpec:
        inputs = {name: self.options(name, layout, shapes.get(name))[0] for name in self.required}
        start = replace(self.example, inputs={**inputs, **self.fixed})
        return start.with_sizes(**_VOLUME_SIZES) if len(layout) > 4 else start

    def attempt(self, example: ExampleSpec) -> Attempt:
        # A plain object, or a method, may keep what a try gave it.
        fresh = self.lazy or self.code.method != "forward"
        result = self.evaluator.try_call(example, None if fresh else self.model)
        if self.shuns_early_returns and returns_early(self.code, result):
            return replace(result, error=ValueError("it returns at once"))
        return result

    def _climb(self, layout: Shape, shapes: dict[str, Shape], budget: int) -> Attempt:
        start = self._start(layout, shapes)
        found = best_first_search(
            [start], self.attempt, lambda failure: self._mend(failure, layout, shapes), budget
        )
        return self._restored(found)

    def _restored(self, found: Attempt) -> Attempt:
        """Puts back the usual size of each axis that the search shrank, if the call still runs with it."""
        for name, size in found.example.symbols.items() if found.ok else ():
            if size < 3 and (usual := self.attempt(found.example.with_sizes(**{name: SIZES[name]}))).ok:
                found = usual
        return found

    def find(self, thorough: bool = True) -> Attempt:
        failures: list[Attempt] = []
        flukes: list[Attempt] = []
        untrainable: list[Attempt] = []
        shapes = self.bound()[0]
        plans: list[tuple[Shape, dict[str, Shape], int]] = []
        if shapes:
            lead = next((shapes[name] for name in self.required if name in shapes), self.layouts()[0])
            plans.append((lead, shapes, 60))
        plans += [(layout, {}, 12 + 8 * len(self.required)) for layout in self.layouts()]
        stray = not self.hints.documented or self.code.docs_match("unbatched|minibatch|mini-batch")
        if shapes and stray and "batch" not in plans[0][0]:
            plans.append(plans.pop(0))
        for plan in plans if thorough else plans[:3]:
            result = self._climb(*plan)
            if not result.ok:
                failures.append(result)
            elif not self._is_natural(result) and not (plan[1] and set(self.required) <= set(shapes)):
                flukes.append(result)
            elif plan[1] or self._trains(result.example):
                return self._made_finite(result)
            else:
                untrainable.append(result)
        if untrainable or flukes:
            return self._made_finite([*untrainable, *flukes][0])
        failures.sort(key=lambda failure: -failure.progress)
        if not thorough:
            return failures[0]
        result = best_first_search(
            [failure.example for failure in failures[:3]], self.attempt, self._rethink, 350
        )
        return self._made_finite(self._restored(result)) if result.ok else result

    def _is_natural(self, success: Attempt) -> bool:
        """Whether the output follows the batch size. Tiny axes can broadcast, and so run by accident."""
        example = success.example
        if any(size < 3 + (name != "batch") for name, size in example.symbols.items()):
            return False
        if sum(value.is_tensor for value in example.inputs.values()) < 2 or not tensors(success.value):
            return True
        before, after = tensors(success.value)[0], tensors(self.attempt(example.with_sizes(batch=17)).value)
        return bool(after) and (before.dim() == 0 or sum(size % 17 == 0 for size in after[0].shape[:2]) == 1)

    def _trains(self, example: ExampleSpec) -> bool:
        """Whether the shapes also fit in training, where batch statistics or a custom backward may refuse
        them.
        """
        if self.code.method != "forward" or (
            self.code.kind != "autograd" and not self.code.body_matches(r"self\.training|\.apply\(")
        ):
            return True

        def step() -> None:
            model, inputs = self.evaluator.build(example), each(_tracked, self.evaluator.inputs(example))
            backward(self.evaluator.call(model.train() if self.layers else model, each(torch.clone, inputs)))

        failure = self.evaluator.attempt(example, step, traced=False)
        return not re.search(r"shape|size|dimension", failure.message)

    def _suspects(self, failure: Attempt) -> list[str]:
        """The inputs, those that the error or its line names first, then from last to first."""
        evidence = failure.message + (line_at(failure.place) if failure.place else "")
        names = [name for name in reversed(list(failure.example.inputs)) if name not in self.fixed]
        return sorted(names, key=lambda name: not re.search(rf"\b{name}\b", evidence))

    def _needed_after_all(self, failure: Attempt) -> list[str]:
        """The arguments that default to None, but on which the failing line computes without asking."""
        line = line_at(failure.place) if failure.place and "NoneType" in failure.message else ""
        absent = (
            n for n, p in self.parameters.items() if p.default is None and n not in failure.example.inputs
        )
        return [
            name
            for name in absent
            if re.search(rf"(?<![\w.]){name}\b", line)
            and not self.code.body_matches(rf"\b{name} is (not )?None")
        ]

    def _mend(self, failure: Attempt, layout: Shape, shapes: dict[str, Shape]) -> Iterator[ExampleSpec]:
        """Small repairs, which keep to the layout."""
        example = failure.example
        if (
            re.search(
                r"Expected [\dD ()a-z]*input|values to unpack|expected \dD|Dimension out of range",
                failure.message,
            )
            and len(example.inputs) == 1
        ):
            return
        if re.search("numpy.ndarray.*Tensor|expected np.ndarray", failure.message):
            arrays = {
                n: replace(v, text="{}.numpy()") for n, v in example.inputs.items() if v.shape and not v.text
            }
            named = {n: v for n, v in arrays.items() if n in self._suspects(failure)[:1]}
            yield from (replace(example, inputs={**example.inputs, **some}) for some in (named, arrays))
        for name in self._needed_after_all(failure):
            yield from (example.with_input(name, value) for value in self.options(name, layout)[:2])
        if "context" in example.symbols:
            yield example.renamed({"context": "length"})
        swaps = [
            [example.with_input(name, value) for value in self.options(name, layout, shapes.get(name))[:7]]
            for name in self._suspects(failure)
            if len(example.inputs) > 1
            or example.inputs[name].role != "data"
            or "ndices" in failure.message
            or example.inputs[name].text
        ]
        fills = [
            example.with_input(n, replace(v, fill="unit")) for n, v in example.inputs.items() if v.is_real
        ]
        yield from fills if re.search(r"between 0 and 1|negative|positive", failure.message) else ()
        resized = resizings(failure)
        tamed = (example.with_sizes(**sizes) for sizes in _TAMER_SIZES)
        has_target = any(value.role == "target" for value in example.inputs.values())
        yield from itertools.islice(resized, 0 if has_target else 4)
        yield from _interleaved(*swaps, tamed, resized)

    def _rethink(self, failure: Attempt) -> Iterator[ExampleSpec]:
        """Any one change: another rank or type for an input, a missing argument, other sizes."""
        example = failure.example
        lead = next((value.shape for value in example.inputs.values() if value.shape), self.layouts()[0])
        changes = [self._alternatives(example, name, lead) for name in self._suspects(failure)]
        absent = [n for n, p in self.parameters.items() if n not in example.inputs and p.default is None]
        absent.sort(key=lambda name: name not in failure.message)
        added = (
            example.with_input(name, value) for name in absent[:4] for value in self.options(name, lead)[:3]
        )
        yield from itertools.islice(self._mend(failure, lead, {}), 10)
        yield from _interleaved(*changes, added, resizings(failure))

    def _alternatives(self, example: ExampleSpec, name: str, lead: Shape) -> Iterator[ExampleSpec]:
        value = example.inputs[name]
        shapes = [
            *self.layouts()[:8],
            (*lead[:-1], lead[-2], lead[-1]) if len(lead) > 1 else lead,
            lead[1:],
            lead[-1:],
            lead[:-1],
        ]
        values = [
            *[Input("lengths", ("batch",), "length", role="lengths")] * ("len" in name and "length" in lead),
            *self.options(name, lead),
            *(Input("normal", shape) for shape in shapes),
            *(Input("ids", shape, 2, role="ids") for shape in (value.shape, ("batch", "length"), ("batch",))),
            *(
                replace(value, text=wrap)
                for wrap in ("[{}, {}]", "({}, {})", "[{}]", '{"a": {}}')
                if value.is_real
            ),
            *map(literal, ("length", "2", "0.5", "(height, width)")),
        ]
        return (example.with_input(name, other) for other in values)

    def _made_finite(self, success: Attempt) -> Attempt:
        """If the output has NaN, tries probabilities and positive numbers as the inputs."""
        example = success.example
        if finite(success.value) or not tensors(success.value):
            return success
        real = [
            name for name, value in example.inputs.items() if value.fill == "normal" and "logit" not in name
        ]
        for names in [real, *([name] for name in real)]:
            for fill in (
                "simplex" if self.code.docs_match(r"\bkl|distribution|entropy|diverg") else "unit",
                "positive",
            ):
                changed = {name: replace(example.inputs[name], fill=fill) for name in names}
                result = self.attempt(replace(example, inputs={**example.inputs, **changed}))
                if result.ok and finite(result.value):
                    return result
        return success


def _tracked(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.requires_grad_(tensor.is_floating_point())


def _interleaved(*streams: Any) -> Iterator[ExampleSpec]:
    return (example for row in itertools.zip_longest(*streams) for example in row if example is not None)

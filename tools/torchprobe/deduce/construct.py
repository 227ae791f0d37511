"""Finds arguments with which a constructor runs."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import keyword
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from torchprobe.deduce import project, setting_rules, usage
from torchprobe.deduce.code import (
    FIRST_ARGUMENT,
    TargetCode,
    definitions,
    file_text,
    has_variadic,
    line_at,
    named_parameters,
)
from torchprobe.deduce.evaluator import Attempt, Evaluator
from torchprobe.deduce.example import Config, ExampleSpec, keyword_list
from torchprobe.deduce.search import best_first_search

CONFIG = r"(\w+_)?(configs?|cfg|conf|args|opts?|hparams|hps?|params|options|settings)"
_REPAIRS = 60


def _field(name: str) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)


def _is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text) and not text.startswith("__")


def _annotated_class(code: TargetCode, parameter: inspect.Parameter) -> tuple[str, Any] | None:
    """The class of the user's that an argument is annotated with, if the file has a name for it."""
    for word in re.findall(r"\w+", setting_rules.annotation_text(parameter)):
        value = vars(code.module).get(word)
        if inspect.isclass(value) and not value.__module__.startswith(("torch.", "typing", "builtins")):
            return word, value
    return None


@cache
def config_of(code: TargetCode) -> tuple[Config, list[inspect.Parameter]] | None:
    """The constructor's config argument, if it has one, and the settings that the code reads from it."""
    for parameter in code.constructor if code.kind not in FIRST_ARGUMENT else ():
        annotated = _annotated_class(code, parameter)
        is_record = annotated is not None and dataclasses.is_dataclass(annotated[1])
        use = usage.of(code, parameter.name)
        is_record |= (use.kind == "record" and not use.classes and len(use.attributes) > 2) or len(
            use.keys
        ) > 2
        if parameter.default is not parameter.empty or not (
            is_record or re.fullmatch(CONFIG, parameter.name)
        ):
            continue
        text = file_text(code.blocks[0].file)
        keys = [*re.findall(rf"\b{parameter.name}\[['\"](\w+)['\"]\]", text), *use.keys]
        attributes = [*re.findall(rf"\b{parameter.name}\.(\w+)\b(?!\()", text), *sorted(use.attributes)]
        read = dict.fromkeys(filter(_is_a_name, keys or attributes))
        nearby = [
            (n, v) for n, v in vars(code.module).items() if inspect.isclass(v) and re.search("Config|Args", n)
        ]
        for name, value in [annotated] if annotated else nearby:
            fields = named_parameters(value)
            if fields and (annotated or {f.name for f in fields} >= set(read)):
                return Config(parameter.name, name), fields
        # If the code only passes the config on, its fields are learned from the errors.
        if read or (code.kind == "module" and not use.kind and not annotated):
            return Config(parameter.name, "dict" if keys else "SimpleNamespace"), [
                _field(name) for name in read
            ]
    return None


@cache
def parameters(code: TargetCode) -> list[inspect.Parameter]:
    """The settings that can be varied: the constructor's, or its config object's."""
    config = config_of(code)
    return config[1] if config else code.constructor[code.kind in FIRST_ARGUMENT :]


def _values(code: TargetCode, parameter: inspect.Parameter, width: int, nested: bool) -> list[str]:
    if section := _section(code, parameter.name, width):
        return [section]
    ours, theirs = setting_rules.candidates(code, parameter, width), project.values(code, parameter.name)
    if theirs and setting_rules.prefers_project_value(code, parameter, theirs[0], ours[0]):
        ours = [theirs[0], *ours]
    if re.search(rf"\b{parameter.name} is (not )?None", code.body):
        ours.insert(1, "None")
    values = [*(own_modules(code, parameter, width) if nested else ()), *ours[:2], *theirs, *ours[2:]]
    return list(dict.fromkeys(values))


def _section(code: TargetCode, path: str, width: int) -> str | None:
    """A part of a config that holds further settings, as in `config.model.dim`."""
    if not (config := config_of(code)) or config[0].factory != "SimpleNamespace":
        return None
    read = re.findall(rf"\b{config[0].parameter}\.{path}\.(\w+)\b(?!\()", file_text(code.blocks[0].file))
    fields = {
        name: _section(code, f"{path}.{name}", width) or _values(code, _field(name), width, False)[0]
        for name in read
        if name != "shape" and _is_a_name(name)
    }
    return f"SimpleNamespace({keyword_list(fields)})" if fields else None


def own_modules(code: TargetCode, parameter: inspect.Parameter, width: int = 12) -> list[str]:
    """The project's own modules that an argument is annotated with, or is used as, each built."""
    annotated = _annotated_class(code, parameter)
    found = []
    for name in [annotated[0]] if annotated else usage.classes_that_serve(code, parameter.name)[:2]:
        value = vars(code.module)[name]
        module = inspect.getmodule(value)
        is_own = (
            module and code.owns(str(module.__file__)) and value.__name__ in definitions(str(module.__file__))
        )
        if module and is_own and issubclass(value, torch.nn.Module):
            inner = replace(
                code, name=value.__name__, value=value, module=module, kind="module", method="forward"
            )
            found.append(_inner_construction(inner, width).construction(name))
    use = usage.of(code, parameter.name)
    return found or (_own_helpers(code, use.methods, width) if use.methods and not use.kind else [])


def _own_helpers(code: TargetCode, methods: set[str], width: int) -> list[str]:
    """Objects from anywhere in the project that have the methods which the code calls on an argument."""
    found = []
    for module_name, name in project.classes_with(code, methods):
        with suppress(Exception, SystemExit):
            module = importlib.import_module(module_name)
            inner = replace(code, name=name, value=vars(module)[name], module=module, kind="object")
            found.append(_inner_construction(inner, width).construction(f"imported('{module_name}:{name}')"))
    return found


@cache
def _inner_construction(code: TargetCode, width: int) -> ExampleSpec:
    """How to build a module that another takes as an argument."""
    first = guess(code, width, uniform=True, nested=False)
    return best_first_search(
        [first], Evaluator(code).try_build, lambda failure: repairs(code, failure, nested=False), 10
    ).example


def _is_large(parameter: inspect.Parameter, value: str) -> bool:
    default = parameter.default
    return type(default) is int and value.isdigit() and default > max(int(value), 3)


def _on_the_cpu(parameter: inspect.Parameter) -> str | None:
    """What to give in place of a default that chooses a GPU, or the precision that goes with one."""
    default = parameter.default
    if isinstance(default, str | torch.device) and "cuda" in str(default):
        return '"cpu"'
    if default is torch.float16 or default is torch.bfloat16:
        return "torch.float32"
    return "False" if default is True and re.fullmatch(r"(use_|on_)?(gpu|cuda)", parameter.name) else None


def guess(
    code: TargetCode, width: int, uniform: bool, shrink: bool = True, nested: bool = True
) -> ExampleSpec:
    """A first guess at the constructor's arguments. Sizes are made small, and dropout is switched on."""
    settings = {}
    for parameter in parameters(code):
        row, value = setting_rules.rule_for(parameter.name), _values(code, parameter, width, nested)[0]
        if uniform and row and row.width and value.isdigit():
            value = str(width)
        elif uniform and value == "6":
            value = str(width // 2)
        drops = re.fullmatch(setting_rules.DROPOUT, parameter.name) and type(parameter.default) in (
            int,
            float,
        )
        # Dropping whole layers or tokens would leave weights unused at random.
        drops = drops and (
            code.name_matches("drop") or not re.search("layer|path|token|connect", parameter.name)
        )
        if plain := _on_the_cpu(parameter):
            settings[parameter.name] = plain
        elif parameter.default is parameter.empty or (
            shrink and (drops or (row and row.sized and _is_large(parameter, value)))
        ):
            settings[parameter.name] = value
    example = ExampleSpec(settings)
    if found := config_of(code):
        required = [p for p in code.constructor if p.default is p.empty and p.name != found[0].parameter]
        others = {p.name: _values(code, p, width, nested)[0] for p in required}
        example = replace(example, config=replace(found[0], others=others))
    elif (
        code.kind == "module"
        and not code.constructor
        and has_variadic(code.value.__init__, inspect.Parameter.VAR_POSITIONAL)
    ):
        takes_layers = issubclass(code.value, torch.nn.Sequential) or code.body_matches(
            r"def __init__\(self, \*(?!args)"
        )
        example = replace(example, positional=(f"torch.nn.Linear({width}, {width})",) * 2 * takes_layers)
    return example


def _call_sites(code: TargetCode) -> Iterator[ExampleSpec]:
    """Constructor calls with literal arguments, in the docs or elsewhere in the file."""
    names = [p.name for p in code.constructor]
    texts = re.findall(
        rf"(?<!class )\b({code.name}\((?:[^()]|\([^()]*\))*\))", file_text(code.blocks[0].file)
    )
    for text in texts[:4] if not config_of(code) else ():
        try:
            call = ast.parse(text, mode="eval").body
        except SyntaxError:
            continue
        if isinstance(call, ast.Call):
            given: dict[str | None, ast.expr] = {
                **dict[str | None, ast.expr](zip(names, call.args, strict=False)),
                **{k.arg: k.value for k in call.keywords},
            }
            constants = {
                k: ast.unparse(v)
                for k, v in given.items()
                if k and not any(isinstance(n, ast.Name) for n in ast.walk(v))
            }
            if constants:
                yield guess(code, 16, uniform=True, shrink=False).with_settings(constants)


def _as_the_project_does(code: TargetCode) -> ExampleSpec:
    """The arguments that the project itself passes. They fit each other, though they may be large."""
    example = guess(code, 16, uniform=True, shrink=False)
    found = {name: project.values(code, name) for name in example.settings if "device" not in name}
    return example.with_settings(
        {name: texts[0] for name, texts in found.items() if texts and texts[0] != "None"}
    )


def _of_another_type(
    code: TargetCode, failure: Attempt, suspects: list[inspect.Parameter], nested: bool
) -> Iterator[ExampleSpec]:
    """An error that names the type of a value shows which settings to change, and perhaps to what."""
    wrong = re.search(
        r"'(int|float|str|bool|tuple|list)'(?: object has no attribute '(\w+)')?", failure.message
    )
    if not wrong:
        return
    kind, settings = "sequence" if wrong[1] in ("tuple", "list") else wrong[1], failure.example.settings
    typed = [p for p in suspects if setting_rules.type_of(settings.get(p.name, "?")) == kind]
    blind = [p.name for p in typed if setting_rules.is_unexplained(code, p)]
    helpers = _own_helpers(code, {wrong[2]}, 12) if wrong[2] and nested and blind else []
    others = [(name, helper) for name in blind[:2] for helper in helpers]
    others += [
        (p.name, v)
        for p in typed
        for v in _values(code, p, 16, nested)[:3]
        if setting_rules.type_of(v) != kind
    ]
    yield from (failure.example.with_settings({name: value}) for name, value in others[:5])


def _one_rank_up(
    code: TargetCode, failure: Attempt, suspects: list[inspect.Parameter]
) -> Iterator[ExampleSpec]:
    """A number that we gave may have to be a tensor, and a list of numbers a list of lists."""
    example = failure.example
    for parameter in suspects:
        text = example.settings.get(parameter.name, "")
        wants_tensor = re.search(r"Tensor.* (got|not) int", failure.message)
        if wants_tensor and text.isdigit() and setting_rules.is_unexplained(code, parameter):
            yield example.with_settings({parameter.name: "torch.eye(8) + 0.1"})
        wants_items = re.search("'int' (object is not (subscriptable|iterable)|has no len)", failure.message)
        if wants_items and text.isdigit() and failure.place and parameter.name in line_at(failure.place):
            yield example.with_settings({parameter.name: "[1, 2]"})
        if wants_items and re.match(r"\[\d", text):
            yield example.with_settings({parameter.name: re.sub(r"\d+", r"[\g<0>, \g<0>, \g<0>]", text)})


def _with_stand_ins(failure: Attempt) -> Iterator[ExampleSpec]:
    """A layer that we made up may be called with more arguments, or asked for more results, than it has."""
    if re.search(r"Linear.forward\(\) (takes|got)", failure.message):
        old, new = r"torch\.nn\.Linear\(\d+, \d+\)", "StandInLayer()"
    elif found := re.search(r"values to unpack \(expected (\d)", failure.message):
        old, new = r"StandInLayer\(\)", f"StandInLayer({found[1]})"
    else:
        return
    settings = failure.example.settings
    changes = {name: re.sub(old, new, text) for name, text in settings.items() if re.search(old, text)}
    for some in (
        [changes, *({name: text} for name, text in changes.items() if len(changes) > 1)] if changes else ()
    ):
        yield failure.example.with_settings(some)


def _with_axes(code: TargetCode, failure: Attempt) -> Iterator[ExampleSpec]:
    """A layer that takes only `*dims` or `*shape` builds without any, and fails when it is called."""
    is_bare = code.kind == "module" and all(p.default is not p.empty for p in code.constructor)
    if is_bare and has_variadic(code.value.__init__, inspect.Parameter.VAR_POSITIONAL):
        for numbers in (("1", "2"), ("0", "2", "1"), ("-1",)):
            yield replace(failure.example, positional=numbers)


def repairs(code: TargetCode, failure: Attempt, nested: bool = True) -> Iterator[ExampleSpec]:
    """Other values for the arguments, starting with those that the error or its line mentions."""
    example = failure.example
    if isinstance(failure.error, OSError):
        # No size makes a download succeed, but a switch may do without it.
        switches = (
            p.name for p in parameters(code) if p.default is True or example.settings.get(p.name) == "True"
        )
        yield from (example.with_settings({name: "False"}) for name in itertools.islice(switches, 3))
        return
    missing = re.search(
        r"SimpleNamespace' object has no attribute '(\w+)'|^KeyError: '(\w+)'", failure.message
    )
    if missing and example.config and _is_a_name(name := missing[1] or missing[2]):
        yield example.with_settings({name: _values(code, _field(name), 12, nested)[0]})
    # What it hands on as `**kwargs` shows in the complaint of the class that takes them.
    if handed_on := re.search(r"__init__\(\) missing \d+ required .*", failure.message):
        names = re.findall(r"'(\w+)'", handed_on[0])
        yield example.with_settings({name: _values(code, _field(name), 12, nested)[0] for name in names})
    evidence = failure.message + (line_at(failure.place) if failure.place else "")
    known = {parameter.name: parameter for parameter in parameters(code)}
    every = list({**{name: _field(name) for name in example.settings}, **known}.values())
    mentioned = [p for p in every if re.search(rf"\b{p.name}\b", evidence)]
    chosen = [p for p in every if p.name in example.settings and p not in mentioned]
    unset = [p for p in parameters(code) if p.default is None and p not in mentioned and "None" in evidence]
    yield from _with_stand_ins(failure)
    yield from _with_axes(code, failure)
    yield from _one_rank_up(code, failure, mentioned + chosen)
    yield from _of_another_type(code, failure, mentioned + chosen, nested)
    for group in (mentioned, chosen + unset):
        options = {p.name: _values(code, p, 16, nested) for p in group}
        for rank in range(6):
            for name, values in options.items():
                if rank < len(values):
                    yield example.with_settings({name: values[rank]})
            if rank == 0:
                for dropped in (p.name for p in group if p.default is not p.empty):
                    yield replace(
                        example, settings={k: v for k, v in example.settings.items() if k != dropped}
                    )


def constructions(evaluator: Evaluator) -> Iterator[Attempt]:
    """Attempts to build the target, first with all sizes distinct, then with ones more likely to fit."""
    code = evaluator.code

    def guesses() -> Iterator[ExampleSpec]:
        yield guess(code, 12, uniform=False)
        yield guess(code, 16, uniform=True)
        yield from itertools.islice(_call_sites(code), 2)
        yield _as_the_project_does(code)
        yield guess(code, 32, uniform=True, shrink=False)

    tried: set[str] = set()
    for one in guesses():
        if one.construction("") not in tried:
            tried.add(one.construction(""))
            built = best_first_search(
                [one], evaluator.try_build, lambda failure: repairs(code, failure), _REPAIRS
            )
            yield built
            if isinstance(built.error, OSError):
                return

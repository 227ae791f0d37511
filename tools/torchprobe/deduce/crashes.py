"""Decides whether a crash is a bug in the code, or was caused by the inputs that we guessed."""

import ast
import inspect
import re
from dataclasses import replace

from torchprobe.deduce.code import TargetCode, file_text, line_at, named_parameters
from torchprobe.deduce.evaluator import Attempt, Evaluator
from torchprobe.deduce.example import SIZES, ExampleSpec
from torchprobe.deduce.inputs import InputFinder

_ON_ANY_INPUT = (
    r"'module' object is not callable|before Module.__init__"
    r"|as parameter '\w+' \(torch.nn.Parameter or None expected"
)
_ON_ANY_LAYERS_INPUT = (
    r"view size is not compatible|leaf Variable that requires grad is being used in an in-place"
    r"|numpy\(\) on Tensor that requires grad"
)


def _is_bound_nowhere(name: str, file: str) -> bool:
    """Whether nothing defines the name, not even the main block or an optional import, which we may skip."""
    if not file.endswith(".py"):
        return False
    top = [
        node
        for node in ast.parse(file_text(file)).body
        if not isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    elsewhere = re.search(rf"\bglobal .*\b{name}\b", file_text(file))
    return not elsewhere and not any(re.search(rf"\b{name}\b", ast.unparse(node)) for node in top)


def _trips_on_its_default(code: TargetCode, failure: Attempt, line: str) -> bool:
    """Whether it uses an argument that is None by default, and only later asks whether it is."""
    later = "".join(
        text for at, text in code.entry.statements if failure.place and at.line > failure.place.line
    )
    optional = [p.name for p in named_parameters(code.function) if p.default is None]
    asked = [name for name in optional if re.search(rf"\bif {name} is (not )?None", later)]
    return "NoneType" in failure.message and any(re.search(rf"(?<![\w.]){name}\b", line) for name in asked)


def _names_what_is_not_there(error: AttributeError, line: str) -> bool:
    """Whether the line itself names a class or module, and asks it for an attribute that it lacks."""
    # A package's submodule may be imported elsewhere in the program.
    is_closed = inspect.isclass(error.obj) or (
        inspect.ismodule(error.obj) and not hasattr(error.obj, "__path__")
    )
    owner = str(getattr(error.obj, "__name__", "")).rpartition(".")[2]
    return is_closed and bool(re.search(rf"\b({owner}|F)\.{error.name}\b", line))


def is_certain(code: TargetCode, failure: Attempt) -> bool:
    """Whether no input could have avoided the crash."""
    error, place = failure.error, failure.place
    if place is None or line_at(place).strip().startswith("raise"):
        return False
    if type(error) is NameError:
        return _is_bound_nowhere(error.name or "", place.file)
    if isinstance(error, AttributeError) and _names_what_is_not_there(error, line_at(place)):
        return True
    missing = re.match(rf"AttributeError: '{code.name}' object has no attribute '(\w+)'", failure.message)
    # A class that others list beside a second base gets the rest of its attributes from that one.
    subclasses = type.__subclasses__(code.value) if inspect.isclass(code.value) else []
    is_mixed_in = any(len(subclass.__bases__) > 1 for subclass in subclasses)
    if missing and code.method == "forward" and not (code.name_matches("base|abstract|mixin") or is_mixed_in):
        return not re.search(
            rf"\.{missing[1]}\b[\w., ]*(:.*)?=(?!=)|['\"]{missing[1]}['\"]|setattr",
            file_text(place.file) + code.body,
        )
    if line_at(place).split("#")[0].rpartition("=")[2].strip() in failure.example.inputs:
        return False  # it stores what we gave it, which may be of the wrong type
    is_layer = code.method == "forward" and bool(re.search(_ON_ANY_LAYERS_INPUT, failure.message))
    needs_gpu = failure.needs_gpu and code.method == "forward"
    return (
        is_layer
        or needs_gpu
        or bool(re.search(_ON_ANY_INPUT, failure.message))
        or _trips_on_its_default(code, failure, line_at(place))
    )


def is_accident(evaluator: Evaluator, failure: Attempt, option: str) -> bool:
    """Whether a crash with this option is the code's fault.

    It is not if the code refused the option on purpose, or needs another option or other inputs with it.
    """
    if failure.ok or failure.deliberate or failure.place is None:
        return False
    if _unpacks_an_input(failure, line_at(failure.place)) or _needs_an_earlier_call(evaluator.code, failure):
        return False
    if _runs_with_a_companion(evaluator, failure.example, option):
        return False
    shortcuts = [
        p
        for p in evaluator.code.constructor
        if p.default is None and re.search("downsample|shortcut|skip", p.name)
    ]
    if shortcuts and "must match" in failure.message:
        return False
    if re.search(
        r"NoneType|too (large|small)|greater than"
        r"|^(Import|ModuleNotFound|NotImplemented|OptionalImport|TooLarge|Value|Assertion)",
        failure.message,
    ):
        return "values to unpack" in failure.message and not _runs_on_other_inputs(evaluator, failure.example)
    return not _runs_on_wider_inputs(evaluator, failure.example) and not _runs_on_other_inputs(
        evaluator, failure.example
    )


def _runs_with_a_companion(evaluator: Evaluator, example: ExampleSpec, option: str) -> bool:
    """One number may have to follow another, as the padding follows the kernel."""
    value = example.settings.get(option, "")
    sizes = sorted({int(value) // 2, int(value)}) if value.isdigit() else []
    left = [
        p for p in evaluator.code.constructor if type(p.default) is int and p.name not in example.settings
    ]
    changes = (
        example.with_settings({p.name: str(size)})
        for p in left[:4]
        for size in sizes
        if size > p.default or not size
    )
    return any(evaluator.try_call(changed).ok for changed in changes)


def _unpacks_an_input(failure: Attempt, line: str) -> bool:
    """An option may ask for a tuple where the example gives one tensor, or the other way round."""
    if re.search("'(tuple|list)' object|not (tuple|list)", failure.message):
        return any(value.text.startswith(("(", "[")) for value in failure.example.inputs.values())
    unpacked = line.split("#")[0].rpartition("=")[2].strip()
    return "values to unpack" in failure.message and unpacked in failure.example.inputs


def _needs_an_earlier_call(code: TargetCode, failure: Attempt) -> bool:
    """Whether the missing attribute is set by another call, which the caller may have to make first."""
    missing = re.match(rf"AttributeError: '{code.name}' object has no attribute '(\w+)'", failure.message)
    methods = [text for text in code.body.split("def ")[1:] if not text.startswith("__init__")]
    return missing is not None and any(re.search(rf"self\.{missing[1]} *=(?!=)", text) for text in methods)


def _runs_on_wider_inputs(evaluator: Evaluator, example: ExampleSpec) -> bool:
    """An option may double or halve the width that one of several inputs must have."""
    changes = (
        example.with_input(name, replace(value, shape=(*value.shape[:i], size, *value.shape[i + 1 :])))
        for name, value in example.inputs.items()
        for i, axis in enumerate(value.shape)
        if isinstance(axis, int)
        for size in (axis * 2, axis // 2)
        if size > 1
    )
    return any(evaluator.try_call(changed).ok for changed in changes)


def _runs_on_other_inputs(evaluator: Evaluator, example: ExampleSpec) -> bool:
    built = evaluator.try_build(example)
    if not built.ok:
        return False
    finder = InputFinder(evaluator, replace(example, inputs={}, sizes=dict(SIZES)), built.value)
    finder.fixed = {
        name: value
        for name, value in example.inputs.items()
        if value.fill == "literal" and value.text not in SIZES
    }
    found = finder.find(thorough=False)
    shapes = [
        (value.shape, example.inputs[name].shape)
        for name, value in found.example.inputs.items()
        if name in example.inputs
    ]
    same_layout = all(new == old for new, old in shapes)
    # An axis of one broadcasts against anything.
    smallest = [
        min(map(e.size, v.shape), default=0)
        for e in (found.example, example)
        for v in list(e.inputs.values())[:1]
    ]
    shrunk = any(size <= 3 and name != "batch" for name, size in found.example.symbols.items())
    return found.ok and not shrunk and not (smallest[:1] == [1] and (same_layout or smallest[1:] != [1]))

"""Picks out what can be tested in a module."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import torch

from torchprobe.deduce.code import Block, TargetCode, definitions, file_text, is_stub, named_parameters
from torchprobe.deduce.deduction import KnownExamples
from torchprobe.deduce.methods import OUTSIDE_WORK, public
from torchprobe.schema import ObservedCall

_TENSOR_WORK = (
    r"\b(torch|F|einops)\.\w|\b(rearrange|einsum)\(|Tensor\b|\.(sum|mean|view|reshape|transpose|permute|unsqueeze|softmax"
    r"|clamp|pow|exp|log|sigmoid|masked_fill|norm|size|abs|chunk|flatten|topk|argmax|detach|float|gather)_?\("
)
_SCRIPT_WORK = rf"\.(backward|step|zero_grad)\(\)|manual_seed\(seed|\byield\b|{OUTSIDE_WORK}"


def _function_kind(
    name: str, function: Callable[..., object], block: Block, module: ModuleType
) -> str | None:
    body = "".join(text for _, text in block.statements)
    returned = [node.value for node in ast.walk(block.node) if isinstance(node, ast.Return) and node.value]
    if not returned or re.match(r"main$|test_", name) or re.search(_SCRIPT_WORK, body):
        return None
    if isinstance(returned[-1], ast.Call):
        called = ast.unparse(returned[-1].func)
        made = getattr(torch.nn, called.split("nn.")[-1], None) or vars(module).get(called)
        if inspect.isclass(made) and issubclass(made, torch.nn.Module):
            return "factory"
    if re.search(r"\b(np|numpy)\.", body) and not re.search(r"\b(torch|F)\.|Tensor|\.(cpu|detach)\(", body):
        return None  # Arrays have methods of the same names.
    return "function" if re.search(_TENSOR_WORK, body) and named_parameters(function) else None


def _class_kind(name: str, value: type, module: ModuleType, owns: Callable[[str], bool]) -> str | None:
    kinds = {
        torch.nn.Module: "module",
        torch.autograd.Function: "autograd",
        torch.optim.Optimizer: "optimizer",
        torch.optim.lr_scheduler.LRScheduler: "scheduler",
        torch.utils.data.Dataset: "dataset",
        torch.utils.data.Sampler: "sampler",
    }
    if kind := next((kind for base, kind in kinds.items() if issubclass(value, base)), None):
        return kind
    # A plain class counts if it works on tensors, and not on files, processes or a training run.
    code = TargetCode(name, value, "object", module, owns)
    works_on_tensors = re.search(_TENSOR_WORK, code.body) and "torch" in file_text(code.blocks[0].file)
    drives = re.search(r"\.backward\(", code.body) or any(
        re.search(OUTSIDE_WORK, b.text) for b in code.methods("__init__")
    )
    # A class that extends another library's is driven by that library.
    homes = (getattr(sys.modules.get(base.__module__), "__file__", None) for base in value.__mro__)
    is_foreign = any(
        home and "site-packages" in home and "/torch/" not in home and not owns(home) for home in homes
    )
    return "object" if works_on_tensors and not drives and not is_foreign and public(code) else None


def _is_base(name: str, value: type, text: str, own: str, does_work: bool) -> bool:
    """A class that exists to be subclassed is tested through its subclasses."""
    unfinished = getattr(value, "forward", None) is torch.nn.Module.forward or re.search(
        r"NotImplementedError|def forward\(", own
    )
    is_empty = "NotImplementedError" in own and not does_work
    return (
        inspect.isabstract(value)
        or is_empty
        or bool(unfinished and re.search(rf"class \w+\(.*\b{name}\b", text))
    )


def targets(
    module: ModuleType, owns: Callable[[str], bool], only: str | None, traits_above: Sequence[str] = ()
) -> Iterator[TargetCode]:
    """The public classes and functions that work on tensors or serve a training loop, or the one named."""
    file = str(module.__file__)
    for name, node in definitions(file).items():
        value = vars(module).get(name)
        if value is None or (name != only.partition(".")[0] if only else name.startswith("_")):
            continue
        if inspect.isclass(value):
            stubs = "".join(
                ast.unparse(n) for n in node.body if isinstance(n, ast.FunctionDef) and is_stub(n)
            )
            does_work = bool(TargetCode(name, value, "object", module, owns).statements.keys() - {"__init__"})
            is_base = not only and _is_base(name, value, file_text(file), stubs, does_work)
            kind = None if is_base else _class_kind(name, value, module, owns) or ("object" if only else None)
        elif isinstance(node, ast.FunctionDef) and callable(value):
            kind = _function_kind(name, value, Block(file, node), module) or ("function" if only else None)
        else:
            continue
        if kind:
            yield TargetCode(name, value, kind, module, owns, traits_above=tuple(traits_above))


def known_examples(
    source: Mapping[str, Any], code: TargetCode, observed_calls: Sequence[ObservedCall]
) -> KnownExamples:
    """What was declared and seen of one target."""
    examples, prefix = source["examples"], f"{code.name}."
    return KnownExamples(
        examples.get(code.name, {}),
        {name.removeprefix(prefix): example for name, example in examples.items() if name.startswith(prefix)},
        [seen for seen in observed_calls if (seen.file, seen.name) == (source["file"], code.name)][:3],
        (source["only"] or "").partition(".")[2],
    )

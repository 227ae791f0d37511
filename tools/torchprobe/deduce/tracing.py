"""Traces code as it runs: which lines it reaches, and which torch operations could cause a failure."""

import contextlib
import linecache
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from torchprobe.contracts.helpers import finite, floats, tensors
from torchprobe.schema import CONTRACTS, Place

Owns = Callable[[str], bool]

_METADATA = {"size", "dim", "numel", "shape", "dtype", "device", "ndim", "is_floating_point", "requires_grad"}
_ALLOCATORS = {"empty", "empty_like", "new_empty"}
_CUTS = {"data", "item", "numpy", "tolist", "__float__", "tensor", "new_tensor", "as_tensor"}


def blame(error: BaseException, owns: Owns) -> tuple[Place | None, bool]:
    """The innermost line of the user's code behind an exception, and whether that line raises on purpose."""
    frames = [Place(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    ours = [place for place in frames if owns(place.file)]
    if not ours:
        return None, False
    raises = (
        linecache.getline(*ours[-1]).strip().startswith(("raise", "assert", "torch._assert", "torch._check"))
    )
    # What fails while an assertion's condition is worked out was not foreseen.
    raises = raises and not (
        isinstance(error, TypeError) and linecache.getline(*ours[-1]).strip().startswith("assert")
    )
    return ours[-1], raises or (
        ours[-1] == frames[-1] and isinstance(error, AssertionError | NotImplementedError)
    )


class LineLog:
    """Notes the lines that run in chosen files, in order of first visit."""

    def __init__(self, wanted: Owns) -> None:
        self.wanted = wanted
        self.lines: dict[tuple[str, int], None] = {}
        self.functions: set[Place] = set()
        self.layers: set[int] = set()

    def __enter__(self) -> "LineLog":
        self._outer = sys.gettrace()
        sys.settrace(self._enter)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._outer)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_name == "forward":
            self.layers.add(id(frame.f_locals.get("self")))
        if not self.wanted(frame.f_code.co_filename):
            return None
        self.functions.add(Place(frame.f_code.co_filename, frame.f_code.co_firstlineno))
        return self._step

    def _step(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.lines[frame.f_code.co_filename, frame.f_lineno] = None
        return self._step


class Operations(torch.overrides.TorchFunctionMode):
    """Calls `note` after each torch operation that the user's code runs."""

    def __init__(self, owns: Owns) -> None:
        super().__init__()
        self.owns = owns

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__":
            name = getattr(function.__self__, "__name__", "")
        frame: FrameType | None = sys._getframe(1)
        while frame and not self.owns(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is None or name in _METADATA or self.is_paused(frame):
            return function(*args, **(kwargs or {}))
        place = Place(frame.f_code.co_filename, frame.f_lineno)
        return self.note(name, place, tensors([args, kwargs]), lambda: function(*args, **(kwargs or {})))

    def is_paused(self, frame: FrameType) -> bool:
        return False

    def note(self, name: str, place: Place, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        raise NotImplementedError


class Clues(Operations):
    """Finds the first operation of each suspicious kind.

    `random` draws numbers. `write` changes any tensor, and `inplace` one that the call did not make.
    `nonfinite` gives NaN or infinity, forward or backward. `detach` stops a gradient on purpose, and `cut` by
    accident. `lone softmax` is a softmax over one element.
    """

    def __init__(self, owns: Owns) -> None:
        super().__init__(owns)
        self.found: dict[str, Place] = {}
        self.operations: dict[str, str] = {}
        self.names: list[str] = []
        self.touched: set[int] = set()
        self._made: dict[int, torch.Tensor] = {}
        self._overwritten: set[int] = set()

    def overwrote(self, tensor: torch.Tensor) -> bool:
        """Whether another tensor of the same shape was assigned to it, as in `x[:] = y`."""
        return tensor.layout == torch.strided and _memory(tensor) in self._overwritten

    def _blame(self, clue: str, name: str, place: Place) -> None:
        self.found.setdefault(clue, place)
        self.operations.setdefault(clue, name)

    def note(self, name: str, place: Place, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        dense = [t for t in operands if t.layout == torch.strided and not t.is_inference()]
        versions, state = [t._version for t in dense], torch.default_generator.get_state()
        result = run()
        self.names.append(name)
        self.touched.update(map(id, operands))
        if not torch.equal(state, torch.default_generator.get_state()):
            self._blame("random", name, place)
        for tensor, version in zip(dense, versions, strict=True):
            if tensor._version != version:
                self._blame("write", name, place)
                if _memory(tensor) not in self._made and not isinstance(tensor, torch.nn.Parameter):
                    self._blame("inplace", name, place)
        if name in ("copy_", "__setitem__") and len(dense) == 2:
            old, new = dense
            if old.shape == new.shape and new.dtype != torch.bool and _memory(old) != _memory(new):
                self._overwritten.add(_memory(old))
        outputs = [t for t in tensors(result) if t.layout == torch.strided and not t.is_meta]
        borrowed = set(map(_memory, dense))
        self._made.update({_memory(t): t for t in outputs if _memory(t) not in borrowed})
        self._note_gradients(name, place, dense, outputs)
        self._note_values(name, place, dense, outputs)
        return result

    def _note_gradients(self, name: str, place: Place, operands: list[Any], outputs: list[Any]) -> None:
        if any(t.requires_grad for t in operands) and not any(t.requires_grad for t in outputs):
            if name in _CUTS:
                self._blame("cut", name, place)
            elif floats(outputs) and (name == "detach" or not torch.is_grad_enabled()):
                self._blame("detach", name, place)

        def inspect_gradient(results: Any, upstream: Any) -> None:
            if not finite(results):
                self._blame("nonfinite", name, place)

        for tensor in outputs:
            # A view that was made and written to under `no_grad` refuses to be asked.
            with contextlib.suppress(RuntimeError):
                if tensor.grad_fn is not None:
                    tensor.grad_fn.register_hook(inspect_gradient)

    def _note_values(self, name: str, place: Place, operands: list[Any], outputs: list[Any]) -> None:
        fills = name in _ALLOCATORS or name.startswith(("masked_fill", "full", "where", "triu", "fill"))
        spoiled = not fills and not finite(outputs)
        if spoiled and (any(t.isnan().any() for t in floats(outputs)) or finite(operands)):
            self._blame("nonfinite", name, place)
        if "softmax" in name and outputs and outputs[0].numel() > 1 and bool((outputs[0] == 1).all()):
            self._blame("lone softmax", name, place)


class CluesOfATest(Clues):
    """Clues from a whole test. Building the model is left out, since that is meant to draw and write."""

    def is_paused(self, frame: FrameType) -> bool:
        callers = (outer.f_code for outer, _ in traceback.walk_stack(frame))
        return any(code.co_name == "new" and CONTRACTS in code.co_filename for code in callers)


def _memory(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class WorkCounter(Operations):
    """Counts the elements that the operations give: a measure of cost that is the same on every machine."""

    elements = 0

    def note(self, name: str, place: Place, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        result = run()
        self.elements += sum(tensor.numel() for tensor in tensors(result) if not tensor._is_view())
        return result


class ResultLog(Operations):
    """Keeps a copy of what each operation gave."""

    def __init__(self, owns: Owns) -> None:
        super().__init__(owns)
        self.steps: list[tuple[str, Place, torch.Tensor]] = []

    def note(self, name: str, place: Place, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        result = run()
        self.steps += [(name, place, tensor.detach().clone()) for tensor in floats(result)[:1]]
        return result


class OperationLog(Operations):
    """Keeps the steps as a suite's `Recording` would, with the line of each."""

    def __init__(self, owns: Owns) -> None:
        super().__init__(owns)
        self.steps: list[tuple[str, list[torch.Tensor], list[torch.Tensor]]] = []
        self.places: list[Place] = []

    def note(self, name: str, place: Place, operands: list[torch.Tensor], run: Callable[[], Any]) -> Any:
        result = run()
        self.steps.append((name, operands, tensors(result)))
        self.places.append(place)
        return result

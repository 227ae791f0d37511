"""A target's source text: what it is called, what its docs say, and what its code does."""

import ast
import inspect
import keyword
import linecache
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Any, TypeGuard

import torch

from torchprobe.contracts import helpers, table, training
from torchprobe.schema import UNDER_TEST, Place

HELPERS = {
    name: value
    for name, value in {
        **vars(helpers),
        **vars(table),
        "tagged": training.tagged,
        "ragged": training.ragged,
    }.items()
    if getattr(value, "__module__", "").startswith("torchprobe.contracts")
}
"""What an example may use by its bare name."""
BUILT = ("module", "object", "optimizer", "scheduler", "dataset", "sampler")
"""The kinds of target that are classes with a constructor."""
FIRST_ARGUMENT = {"optimizer": "parameters", "scheduler": "optimizer"}
"""What the tests themselves hand to the constructor."""

_DRIVEN_THROUGH = {
    "optimizer": "step",
    "scheduler": "get_lr",
    "dataset": "__getitem__",
    "sampler": "__iter__",
}

_KEY = r"\[['\"]([A-Za-z]\w*)['\"]\](?! *=[^=])"

Definition = ast.ClassDef | ast.FunctionDef
_FRAMEWORK = (object, torch.nn.Module, torch.optim.Optimizer, torch.autograd.Function)
_NAMED = (
    inspect.Parameter.POSITIONAL_ONLY,
    inspect.Parameter.POSITIONAL_OR_KEYWORD,
    inspect.Parameter.KEYWORD_ONLY,
)


@cache
def snake(name: str) -> str:
    """`RMSNorm2d` as `rms_norm2d`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@cache
def file_text(file: str) -> str:
    return "".join(linecache.getlines(file))


@cache
def definitions(file: str) -> dict[str, Definition]:
    """The classes and functions that a file defines at its top level, in an `if` or `try` too."""
    found: dict[str, Definition] = {}
    waiting: list[ast.AST] = list(ast.parse(file_text(file)).body)
    while waiting:
        node = waiting.pop(0)
        if isinstance(node, Definition):
            found[node.name] = node
        elif isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            waiting[:0] = ast.iter_child_nodes(node)
    return found


def line_at(place: Place) -> str:
    return linecache.getline(*place)


def _takes_an_instance(function: Callable[..., Any]) -> bool:
    """Whether it is a method read from its class, whatever it calls its first parameter."""
    if not inspect.isfunction(function):
        return False
    holder, _, name = function.__qualname__.rpartition(".")
    owner = getattr(sys.modules.get(function.__module__), holder, None)
    return inspect.isclass(owner) and vars(owner).get(name) is function


def named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        every = list(inspect.signature(function).parameters.values())[_takes_an_instance(function) :]
    except (TypeError, ValueError):
        return []
    return [p for p in every if p.kind in _NAMED and p.name not in ("self", "cls", "ctx")]


def has_variadic(function: Callable[..., Any], kind: Any) -> bool:
    try:
        return any(p.kind == kind for p in inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return False


def _is_executed(node: ast.AST) -> TypeGuard[ast.stmt]:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return (
        isinstance(node, ast.stmt)
        and not is_text
        and not isinstance(node, ast.Pass | ast.Global | ast.Nonlocal)
    )


def _span(statement: ast.stmt) -> tuple[int, int]:
    """The first and last line of a statement. For an `if` or a loop, only its header counts."""
    body = getattr(statement, "body", None)
    return statement.lineno, max(body[0].lineno - 1 if body else statement.end_lineno or 0, statement.lineno)


def is_stub(function: Definition) -> bool:
    """Whether it does nothing, or only raises, as a method that subclasses are to fill in."""
    return all(isinstance(node, ast.Raise) or not _is_executed(node) for node in function.body)


@dataclass(frozen=True)
class Block:
    """A class or function definition, and its file."""

    file: str
    node: Definition

    @property
    def numbered(self) -> list[tuple[Place, str]]:
        numbers = range(self.node.lineno, (self.node.end_lineno or self.node.lineno) + 1)
        return [(Place(self.file, n), linecache.getline(self.file, n)) for n in numbers]

    @cached_property
    def text(self) -> str:
        return textwrap.dedent("".join(line for _, line in self.numbered))

    @cached_property
    def prose(self) -> str:
        """Its docstrings and comments."""
        nodes = (node for node in ast.walk(self.node) if isinstance(node, Definition))
        docstrings = [ast.get_docstring(node) or "" for node in nodes]
        return "\n".join([*docstrings, *re.findall(r"(?:^|\s)#+ ?(.*)", self.text)])

    @property
    def opening_comment(self) -> str:
        """The comment between the `def` or `class` line and the body."""
        head = (line for at, line in self.numbered if self.node.lineno < at.line < self.node.body[0].lineno)
        return "\n".join(line.strip().lstrip("# ") for line in head if line.lstrip().startswith("#"))

    @cached_property
    def statements(self) -> list[tuple[Place, str]]:
        """Each line with its place, without docstrings and comments."""
        strings = (
            n for n in ast.walk(self.node) if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)
        )
        quoted = {line for n in strings for line in range(n.lineno, (n.end_lineno or n.lineno) + 1)}
        return [(at, re.sub(r"(^|\s)#.*", "", text)) for at, text in self.numbered if at.line not in quoted]

    def method(self, name: str) -> "Block | None":
        found = [n for n in self.node.body if isinstance(n, ast.FunctionDef) and n.name == name]
        return Block(self.file, found[-1]) if found else None


@dataclass(frozen=True)
class TargetCode:
    """A class or function of the user's, and the method through which it is called."""

    name: str
    value: Any
    kind: str
    module: ModuleType
    owns: Callable[[str], bool]
    """Whether a file belongs to the same project."""
    method: str = "forward"
    on_cpu: bool = False
    """Whether to run on the CPU where the code asks for a GPU by name."""
    traits_above: tuple[str, ...] = ()
    """The traits (see `searches`) of the project's scripts that the sandbox cannot read."""

    @cached_property
    def blocks(self) -> list[Block]:
        """Its own definition, then those of its base classes in the same project."""
        file = str(self.module.__file__)
        blocks = [Block(file, definitions(file)[self.name])]
        for base in self.value.__mro__[1:] if inspect.isclass(self.value) else ():
            file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
            if base not in _FRAMEWORK and self.owns(file) and base.__name__ in definitions(file):
                blocks.append(Block(file, definitions(file)[base.__name__]))
        return blocks

    @property
    def alias(self) -> str:
        """The target's name in the suite, which must not hide one of the suite's helpers."""
        return self.name + UNDER_TEST if self.name in (*HELPERS, "contracts") else self.name

    def methods(self, name: str) -> Iterator[Block]:
        return filter(None, (block.method(name) for block in self.blocks))

    @cached_property
    def entry(self) -> Block:
        """The function that a call, or a training loop, enters."""
        name = _DRIVEN_THROUGH.get(self.kind, self.method)
        return self.blocks[0] if self.kind == "function" else next(self.methods(name), self.blocks[0])

    @cached_property
    def statements(self) -> dict[str, list[tuple[int, int]]]:
        """For each of its own functions that does something, the first and last line of each statement."""
        node = self.blocks[0].node
        functions = [node] if isinstance(node, ast.FunctionDef) else node.body
        return {
            function.name: [_span(n) for n in ast.walk(function) if n is not function and _is_executed(n)]
            for function in functions
            if isinstance(function, ast.FunctionDef)
            and not is_stub(function)
            and not function.name.endswith(("repr", "repr__", "str__"))
        }

    @property
    def function(self) -> Callable[..., Any]:
        if self.kind == "factory":
            return lambda *inputs: None  # Only the module that it builds knows its arguments.
        found = self.value if self.kind == "function" else getattr(self.value, self.method, None)
        # TorchScript takes the methods that it compiles off their class.
        if isinstance(self.value, torch.jit._script.ScriptMeta) and (
            stub := vars(self.value)["_methods"].get(self.method)
        ):
            found = stub.original_method
        return found if callable(found) else lambda: None

    @cached_property
    def summary(self) -> str:
        """The docstrings of the definition, its constructor and its entry."""
        blocks = [self.blocks[0], self.blocks[0].method("__init__"), self.entry]
        texts = [ast.get_docstring(block.node) or "" for block in blocks if block]
        if inspect.isclass(self.value):
            texts[0] = inspect.cleandoc(vars(self.value).get("__doc__") or "")
        texts[0] = texts[0] or self.blocks[0].opening_comment
        return "\n\n".join(dict.fromkeys(filter(None, texts)))

    @cached_property
    def headline(self) -> str:
        """The first sentence of its docs."""
        return " ".join(re.split(r"\n\s*\n|(?<!al)\.\s", self.summary, maxsplit=1)[0].split())

    @cached_property
    def prose(self) -> str:
        return "\n".join(
            [snake(self.name).replace("_", " "), self.summary, self.blocks[0].prose, self.entry.prose]
        )

    @cached_property
    def _unwrapped(self) -> str:
        return " ".join(self.prose.split())

    @cached_property
    def body(self) -> str:
        return "".join(text for block in self.blocks for _, text in block.statements)

    @cached_property
    def comparisons(self) -> dict[str, list[str]]:
        """The strings that each variable or attribute is compared with."""
        found: dict[str, list[str]] = {}
        for node in (node for block in self.blocks for node in ast.walk(block.node)):
            if isinstance(node, ast.Compare) and (
                left := re.fullmatch(r"(?:\w+\.)?_?(\w+)(?:\.lower\(\))?", ast.unparse(node.left))
            ):
                constants = (
                    n for side in node.comparators for n in ast.walk(side) if isinstance(n, ast.Constant)
                )
                found.setdefault(left[1], []).extend(n.value for n in constants if isinstance(n.value, str))
        # An attribute may hold a setting under another name.
        for held, given in re.findall(r"(?m)self\.(\w+) = (?:\w+\.)*(\w+)\s*$", self.body):
            if held in found:
                found.setdefault(given, found[held])
        return found

    @cached_property
    def empty_defaults(self) -> dict[str, Any]:
        """The `[]` and `{}` defaults of its functions, by the source that reaches each."""
        functions = vars(self.value) if inspect.isclass(self.value) else {"": self.value}
        return {
            f"{self.alias}{'.' * bool(name)}{name}.__defaults__[{index}]": default
            for name, function in functions.items()
            if inspect.isfunction(function)
            for index, default in enumerate(function.__defaults__ or ())
            if isinstance(default, list | dict | set) and not default
        }

    @property
    def places(self) -> list[Place]:
        """Its lines of code, in the order of the file."""
        return [place for block in self.blocks for place, _ in block.statements]

    def name_matches(self, pattern: str) -> bool:
        """Whether the target's name matches, in snake case or in lower case."""
        return bool(re.search(pattern, snake(self.name)) or re.search(pattern, self.name.lower()))

    def title_matches(self, pattern: str) -> bool:
        """Whether its name, or the first sentence of its docs, matches."""
        return self.name_matches(pattern) or bool(re.search(pattern, self.headline, re.IGNORECASE))

    def docs_match(self, pattern: str) -> bool:
        """Whether its name, docs or comments match."""
        return self.name_matches(pattern) or bool(re.search(pattern, self._unwrapped, re.IGNORECASE))

    def body_matches(self, pattern: str) -> bool:
        """Whether the code matches, without its docstrings and comments."""
        return bool(re.search(pattern, self.body))

    def docs_about(self, name: str) -> str:
        """What the docs and comments say from each mention of a parameter to the end of that remark."""
        remark = rf"\b{re.escape(name)}\b.*(?:\n(?![ \t]*[\w, ]+(?:\(.*\))?:)[ \t]*\S.*)?"
        next_entry = r"(?<=[\])])[,;.] +\w+(?:, \w+)*:? *[\[(]|[;.] +\w+(?:, \w+)*:"
        return " ".join(
            dict.fromkeys(re.split(next_entry, text)[0] for text in re.findall(remark, self.prose))
        ).lower()

    @cached_property
    def constructor(self) -> list[inspect.Parameter]:
        """The constructor's parameters, with those that `**kwargs` passes on to a base class."""
        if self.kind == "factory":
            return named_parameters(self.value)
        found: dict[str, inspect.Parameter] = {}
        by_position, by_name = 0, set[str | None]()
        for owner in self.value.__mro__ if self.kind in BUILT else ():
            if owner in _FRAMEWORK or "__init__" not in vars(owner):
                continue
            for parameter in named_parameters(owner.__init__)[by_position:]:
                if parameter.name not in by_name:
                    found.setdefault(parameter.name, parameter)
            for key in self._keywords_read(owner):
                found.setdefault(key, inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY))
            if (call := self._handover(owner)) is None:
                break
            by_position = sum(not isinstance(argument, ast.Starred) for argument in call.args)
            by_name.update(given.arg for given in call.keywords)
        return list(found.values())

    def _keywords_read(self, owner: type) -> list[str]:
        """The keys that a constructor takes out of its `**kwargs` without asking whether they are there."""
        keys = []
        for block in (block for block in self.blocks if block.node.name == owner.__name__):
            if rest := re.search(r"def __init__\([^:]*\*\*(\w+)", block.text):
                # Other methods have keywords of their own, unless they read those that were stored.
                own = (block.method("__init__") or block).text
                keys += re.findall(rf"\b{rest[1]}{_KEY}", own) + re.findall(
                    rf"self\.{rest[1]}{_KEY}", block.text
                )
                keys = [key for key in keys if not re.search(rf"{key}['\"] (not )?in\b", block.text)]
        return [key for key in keys if not keyword.iskeyword(key)]

    def _handover(self, owner: type) -> ast.Call | None:
        """The call in which a constructor passes its own `**kwargs` to its base class's."""
        for block in filter(
            None, (b.method("__init__") for b in self.blocks if b.node.name == owner.__name__)
        ):
            rest = block.node.args.kwarg if isinstance(block.node, ast.FunctionDef) else None
            for call in (node for node in ast.walk(block.node) if isinstance(node, ast.Call)):
                if rest and re.fullmatch(rf"super\(.*\)\.__init__\(.*\*\*{rest.arg}\b.*", ast.unparse(call)):
                    return call
        return None

    @property
    def is_loss(self) -> bool:
        pattern = r"loss|criterion|objective|divergence|penalty|entropy|(^|_)(kl|kld|nll|mse|elbo)(_|$)"
        return self.name_matches(pattern) or bool(re.search("loss|training_step", self.method))

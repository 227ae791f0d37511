"""Takes a shell line apart: its commands, the files that it redirects, and what cannot be known."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tree_sitter import Node

from orchestrator.permissions import programs, syntax
from orchestrator.permissions.operations import ShellCommand, Unknown
from orchestrator.permissions.patterns import UNKNOWN
from orchestrator.permissions.rules import OUTSIDE
from orchestrator.permissions.syntax import text_of, value_of

MAX_CHARACTERS = 128 * 2**10
MAX_NODES = 5_000
MAX_COMMANDS = 1_000
MAX_DEPTH = 100
MAX_NESTED_SHELLS = 5
MAX_FOLDERS = 16

_COMMANDS = ("command", "declaration_command", "unset_command")
_REPEATS = ("for_statement", "c_style_for_statement", "while_statement", "function_definition")
_STREAMS = re.compile(r"/dev/(null|stdin|stdout|stderr|zero|u?random|fd/[012])")


@dataclass
class Script:
    commands: list[ShellCommand] = field(default_factory=list)
    unknowns: list[Unknown] = field(default_factory=list)
    files: list[tuple[str, str]] = field(default_factory=list)
    """Each redirect's permission and path."""
    folders: list[str] = field(default_factory=lambda: [""])
    """Every folder that `cd` may have led to. A relative path is judged from each."""


def analyse(line: str) -> Script:
    reader = _Reader()
    reader.read(line, depth=0)
    script = reader.script
    if reader.lost_its_way or (reader.repeats and len(script.folders) > 1):
        for permission, name in script.files:
            if not os.path.isabs(name):  # noqa: PTH117
                reader.unknown_path(permission, f"{name}, in a folder that is not known in advance")
    return script


class _Reader:
    def __init__(self) -> None:
        self.script = Script()
        self.lost_its_way = False
        self.repeats = False

    def read(self, line: str, depth: int) -> None:
        if len(line) > MAX_CHARACTERS or line.count("|") > MAX_COMMANDS or depth > MAX_NESTED_SHELLS:
            return self._unreadable("a command", "it is too long or too deeply nested")
        if UNKNOWN in line:
            return self._unreadable(line.replace(UNKNOWN, "…"), "its text is not known in advance")
        root = syntax.parse(line)
        if root.descendant_count > MAX_NODES or _nesting(root) > MAX_DEPTH:
            return self._unreadable(line, "it is too long or too deeply nested")
        if fault := syntax.misreading(root, line):
            self._unreadable(line, fault)
        redirects: dict[int, list[Node]] = defaultdict(list)
        for node in syntax.walk(root):
            self.repeats |= node.type in _REPEATS
            if node.type == "redirected_statement" and (last := _last_command(node)):
                redirects[last.id] += _redirects(node)
            elif node.type == "file_redirect":
                self._redirect(node)
            elif node.type in _COMMANDS:
                self._command(node, [*_redirects(node), *redirects[node.id]], line, depth)
            elif text := _other_command(node):
                self.script.commands.append(ShellCommand(text, text))
        return None

    def unknown_path(self, permission: str, why: str) -> None:
        self.script.unknowns += [Unknown(permission, f"{permission} {why}"), Unknown(OUTSIDE, why)]

    def _unreadable(self, line: str, why: str) -> None:
        start = line[:200]
        self.script.unknowns.append(Unknown("bash", f"cannot be analysed, as {why}: {start}"))
        if ">" in line:
            self.script.unknowns.append(Unknown("edit", f"may redirect to any file: {start}"))

    def _command(self, node: Node, redirects: Sequence[Node], line: str, depth: int) -> None:
        parts = [child for child in node.children if not child.type.endswith(("_redirect", "comment"))]
        if "\n" in _between(node).replace("\\\n", ""):
            self._unreadable(line, "a command runs into the next line")
        # The parser hands the arguments that follow a redirect to the redirect.
        for redirect in redirects:
            parts += redirect.children_by_field_name("destination")[0 if _closes(redirect) else 1 :]
            parts += redirect.children_by_field_name("argument")
        parts.sort(key=lambda part: part.start_byte)
        written = " ".join(map(text_of, parts))
        whole = " ".join([written, *(text_of(each).partition("\n")[0] for each in redirects)])
        words = [word for part in parts for word in _words(part)]
        # The whole pipeline is an alias too, for a rule such as `curl * | sh`.
        piped = node.parent and node.parent.type == "pipeline" and node.parent.children[0] == node
        pipeline = [" ".join(text_of(node.parent).split())] if node.parent and piped else []
        self._simple(written, words, [whole], pipeline, depth)

    def _simple(
        self, written: str, words: programs.Words, contexts: list[str], aliases: list[str], depth: int
    ) -> None:
        if len(self.script.commands) >= MAX_COMMANDS or depth > MAX_NESTED_SHELLS:
            return self._unreadable(written, "it runs too many commands")
        forms = programs.forms(words) if words else []
        if len(forms) == programs.MAX_FORMS:
            return self._unreadable(written, "it has too many wrappers")
        aliases = [*(" ".join(form) for form in forms), *aliases]
        unwrapped = programs.without_harmless_wrappers(written)
        self.script.commands.append(ShellCommand(written, unwrapped, tuple(contexts), tuple(aliases)))
        for form in forms:
            if UNKNOWN in form[0].rpartition("/")[2] and not re.match(r"\w+\+?=", form[0]):
                self._unreadable(written, "its program is not known in advance")
            elif form[0] in ("cd", "pushd"):
                self._change_folder([word for word in form[1:] if word not in ("-P", "-L", "--")])
            for text in programs.scripts(form):
                self.read(text, depth + 1)
            for inner in programs.commands(form):
                self.lost_its_way |= "-execdir" in form
                self._simple(" ".join(inner).replace(UNKNOWN, "{}"), inner, [], [], depth + 1)
        return None

    def _change_folder(self, arguments: Sequence[str]) -> None:
        target = arguments[0] if arguments else "~"
        folders = self.script.folders
        if UNKNOWN in target or target.startswith(("-", "+")) or len(folders) > MAX_FOLDERS:
            self.lost_its_way = True
        else:
            folders += [os.path.join(each, os.path.expanduser(target)) for each in folders]  # noqa: PTH111, PTH118

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), ">")
        target = node.child_by_field_name("destination")
        if target is None or _closes(node) or target.type == "process_substitution":
            return
        name = value_of(target)
        if _STREAMS.fullmatch(name) or (operator.endswith("&") and re.fullmatch(r"\d*-?", name)):
            return
        permission = "read" if operator in ("<", "<&") else "edit"
        if UNKNOWN in name or re.match(r"~[-+\d]", text_of(target)):
            self.unknown_path(permission, f"{text_of(target)}, which is not known in advance")
        elif text_of(target).startswith("~"):
            self.script.files.append((permission, os.path.expanduser(name)))  # noqa: PTH111
        else:
            self.script.files.append((permission, name if name.startswith("/") else f"./{name}"))


def _words(part: Node) -> Iterator[str]:
    value = value_of(part)
    if part.type == "command_name" and "$" in text_of(part) and "/" in value and text_of(part)[0] != '"':
        yield UNKNOWN  # unquoted, `$x/tool` may split into any program and its arguments
    yield value


def _other_command(node: Node) -> str | None:
    """Tests and assignments count as commands: `PATH=.` changes what the next one means."""
    parent = node.parent.type if node.type == "variable_assignment" and node.parent else None
    if node.type == "test_command" or (parent and parent not in _COMMANDS):
        return text_of(node)
    variable = node.child_by_field_name("variable") if node.type == "for_statement" else None
    return f"{text_of(variable)}=…" if variable and text_of(variable).isupper() else None


def _redirects(node: Node) -> list[Node]:
    direct = [child for child in node.children if child.type.endswith("_redirect")]
    return direct + [inner for child in direct for inner in child.children if inner.type == "file_redirect"]


def _closes(redirect: Node) -> bool:
    return any(child.type in (">&-", "<&-") for child in redirect.children)


def _last_command(statement: Node) -> Node | None:
    node = statement.child_by_field_name("body")
    while node and node.type in ("pipeline", "list", "negated_command", "redirected_statement"):
        node = node.child_by_field_name("body") or node.named_children[-1]
    return node


def _between(node: Node) -> str:
    """The text between a node's children."""
    text, start = node.text or b"", node.start_byte
    gaps = (text[a.end_byte - start : b.start_byte - start] for a, b in pairwise(node.children))
    return b" ".join(gaps).decode()


def _nesting(root: Node) -> int:
    """The tree's depth, counted no further than one past the limit. `a && b && c` is one level."""
    level, depth = [root], 0
    while level and depth <= MAX_DEPTH:
        for node in level:  # grows as it is read
            level += [child for child in node.children if child.type == "list"]
        level = [child for node in level for child in node.children if child.type != "list"]
        depth += 1
    return depth

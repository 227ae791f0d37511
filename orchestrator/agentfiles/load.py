"""Loads one agent file: repairs what has one meaning, and refuses the rest with its line and the fix."""

import re
from pathlib import Path
from typing import get_args

from orchestrator.agentfiles import frontmatter, keys
from orchestrator.agentfiles.access import read_policy
from orchestrator.agentfiles.agent import Agent, Mode
from orchestrator.agentfiles.frontmatter import Field, Fields
from orchestrator.agentfiles.inputs import read_inputs
from orchestrator.permissions.rules import Dialect
from orchestrator.permissions.source import FileMessages
from runbox.text import read_text
from toolbelt.prompts import FOLDER as BUILT_IN_PROMPTS

MAX_FILE_BYTES = 2**20
EXPORT_MARK = "# Written by `orchestrate install`"

CLAUDE_COLORS = {name: name for name in ("red", "blue", "green", "yellow", "purple", "cyan")}
CLAUDE_COLORS |= {"orange": "dark_orange", "pink": "hot_pink"}
_COLORS = CLAUDE_COLORS | {"primary": "blue", "secondary": "magenta", "accent": "purple", "info": "cyan"}
_COLORS |= {"success": "green", "warning": "yellow", "error": "red", "magenta": "magenta"}


def load_agent(path: Path, default_name: str | None = None) -> Agent:
    """The agent in a file, named after the file unless it names itself. Raises `InputError`."""
    return parse_agent(read_text(path, MAX_FILE_BYTES), path, default_name)


def parse_agent(text: str, path: Path, default_name: str | None = None) -> Agent:
    source = FileMessages(str(path))
    fields, body = frontmatter.split(text, source)
    if not fields:
        raise source.refusal(1, "The front matter has none of an agent's keys. Add `description: ...`.")
    description = _description(fields.get("description"), source)
    if not description:
        source.warn(0, "There is no `description`, so no model can tell when to call this agent.")
    prompt = body or _text(fields.get("prompt") or fields.get("system"), source)
    return Agent(
        name=_name(fields.get("name"), source) or default_name or path.stem,
        description=description,
        prompt="\n\n".join([prompt, *_shared_prompts(fields.get("prompts"), path, source)]).strip(),
        file=path,
        mode=_mode(fields.get("mode"), source),
        model=_model(fields.get("model"), source),
        steps=_steps(fields.get("steps") or fields.get("maxTurns") or fields.get("maxSteps"), source),
        color=_color(fields.get("color"), source),
        policy=read_policy(fields, _dialect(fields, path), source),
        inputs=read_inputs(fields.get("inputs"), source),
        playbook=_names(fields.get("playbook"), source),
        disabled=any(str(fields[key].value).lower() == "true" for key in {"disable", "disabled"} & {*fields}),
        exported=text.startswith(f"---\n{EXPORT_MARK}"),
        warnings=tuple(dict.fromkeys(source.warnings)),
    )


def _dialect(fields: Fields, path: Path) -> Dialect:
    """Whose defaults apply, and which host a warning speaks of. Every key is honoured in both."""
    if ".claude" in path.parts:
        return "claude"
    if {".opencode", "opencode"} & set(path.parts) or keys.OPENCODE & fields.keys():
        return "opencode"
    if tools := fields.get("tools"):
        return "opencode" if isinstance(tools.value, dict) else "claude"
    return "claude" if "name" in fields else "opencode"


def _text(field: Field | None, source: FileMessages) -> str:
    if field is None or field.value is None:
        return ""
    if isinstance(field.value, dict | list):
        raise source.refusal(field.key, f"`{field.key}` must be text. Put it in quotes.")
    return str(field.value).strip()


def _description(field: Field | None, source: FileMessages) -> str:
    if field is None or not isinstance(field.value, dict | list):
        return _text(field, source).replace("\\n", "\n")  # as Claude Code's own generator writes line ends
    source.warn(field.key, "`description` reads as a list or a map. Put it in quotes.")
    if isinstance(field.value, dict):
        return ", ".join(f"{key}: {value}" for key, value in field.value.items())
    return ", ".join(map(str, field.value))


def _name(field: Field | None, source: FileMessages) -> str:
    name = _text(field, source)
    if field and (len(name) > 200 or not name.isprintable()):
        raise source.refusal(field.key, "`name` must be one short line. Write it like `code-reviewer`.")
    return name


def _mode(field: Field | None, source: FileMessages) -> Mode:
    word = _text(field, source).lower().replace("-", "") or "all"
    modes: tuple[Mode, ...] = get_args(Mode)
    if field and word not in modes:
        source.warn(field.key, f"`{word}` is not a mode, so it counts as `all`. Write {', '.join(modes)}.")
    return next((mode for mode in modes if mode == word), "all")


def _model(field: Field | None, source: FileMessages) -> str | None:
    if field and isinstance(field.value, dict | list):
        source.warn(field.key, "`model` must be one name, so the caller's is used. Write `provider/name`.")
        return None
    model = _text(field, source).partition("#")[0]  # opencode 2 appends a variant
    return None if model.lower() in ("", "inherit") else model


def _steps(field: Field | None, source: FileMessages) -> int | None:
    if field is None or field.value is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,8}(\.0)?", str(field.value)):
        raise source.refusal(field.key, f"`{field.key}` is {field.value!r}. Write a whole number above 0.")
    return int(float(field.value))


def _color(field: Field | None, source: FileMessages) -> str | None:
    if field is None:
        return None
    color = str(field.value).lower()
    if re.fullmatch(r"#[0-9a-f]{6}", color):
        return color
    if color not in _COLORS:
        source.warn(
            field.key, f'The colour is ignored. Write "#RRGGBB" or one of {", ".join(CLAUDE_COLORS)}.'
        )
    return _COLORS.get(color)


def _names(field: Field | None, source: FileMessages) -> tuple[str, ...]:
    if field is None or field.value is None:
        return ()
    names = field.value.replace(",", " ").split() if isinstance(field.value, str) else field.value
    if not isinstance(names, list) or not all(_is_name(name) for name in names):
        raise source.refusal(field.key, f"`{field.key}` must list names. Write `{field.key}: [one, two]`.")
    return tuple(names)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[\w-]{1,100}", name) is not None


def _shared_prompts(field: Field | None, path: Path, source: FileMessages) -> list[str]:
    """Each is `prompts/NAME.md` beside the agent's folder, or one of ours."""
    if field is None:
        return []
    folders = (path.absolute().parent.parent / "prompts", BUILT_IN_PROMPTS)
    prompts = []
    for name in _names(field, source):
        file = next((file for folder in folders if (file := folder / f"{name}.md").is_file()), None)
        if file is None:
            raise source.refusal(field.key, f"There is no prompt `{name}`. Write {folders[0] / name}.md.")
        if (
            file.is_symlink() or file.parent.is_symlink()
        ):  # a cloned project could send any file of the user's to the model
            raise source.refusal(field.key, f"{file} is behind a link. Put the text itself there.")
        prompts.append(read_text(file, MAX_FILE_BYTES).strip())
    return prompts

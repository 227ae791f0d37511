"""Brings the claims file up to a new draft. What the user changed or deleted is left so, and reported."""

from collections.abc import Sequence

from paperlab.claims import commands, seals
from paperlab.claims.editor import Editor
from paperlab.claims.schema import Claims, Command, Entry, Quantity
from paperlab.claims.seals import content, fields_of, identity

_DRAFTED = "draft"
_NAMED = ("claims", "quantities", "relations", "figures")
_UNTOLD = ("output", "source", "origin", "ours", "quote", "doubt")


def refresh(editor: Editor, draft: Claims) -> list[str]:
    """Gives one sentence for each difference between the plan and the file."""
    current = editor.before
    # A file whose claims were all written by hand takes none from the plan.
    is_users_own = bool(current.claims) and _DRAFTED not in editor.seals
    stale: list[str] = []
    if commands.follows_plan(editor):
        for section in commands.SECTIONS:
            stale += _refresh_commands(editor, section, getattr(draft, section))
    if not is_users_own:
        editor.seals.setdefault(_DRAFTED, "1")
        cited = {name for cause in current.causes for name in cause.claims}
        cited |= {name for experiment in current.experiments for name in experiment.claims}
        for section in _NAMED:
            stale += _refresh(editor, section, getattr(draft, section), cited)
    return stale


def decline(editor: Editor, section: str, entry: Entry) -> None:
    """Keeps a later draft from adding this entry."""
    editor.seals.setdefault(identity(section, entry), content(entry))


def _refresh(editor: Editor, section: str, draft: Sequence[Entry], cited: set[str]) -> list[str]:
    wanted = {identity(section, entry): entry for entry in draft}
    stale, gone = [], []
    for index, entry in enumerate(editor.entries(section)):
        key = identity(section, entry)
        new = wanted.pop(key, None)
        if key not in editor.seals or entry.origin == "model":
            continue
        if new is None:
            is_kept = entry.origin != "tool" or entry.name in cited or _is_paired_by_hand(entry)
            fate = "but stays because you edited it." if is_kept else "and was removed."
            stale.append(f"{entry.name!r} is no longer in the plan, {fate}")
            gone += [] if is_kept else [index]
        elif entry.origin == "tool":
            stale += _follow_plan(editor, section, index, new)
        elif content(new) != editor.seals[key] and (changes := _changes(entry, new)):
            stale.append(f"The plan has changed for {entry.name!r}, and your edited entry stays ({changes}).")
    for index in reversed(gone):
        del editor.seals[identity(section, editor.entries(section)[index])]
        editor.remove(section, index)
    for key, entry in wanted.items():
        if key not in editor.seals:
            editor.add(section, entry)
            stale.append(f"{getattr(entry, 'name', '')!r} is new in the plan, and was added.")
    return stale


def _is_paired_by_hand(entry: Entry) -> bool:
    return isinstance(entry, Quantity) and entry.output is not None and entry.output.origin != "tool"


def _follow_plan(editor: Editor, section: str, index: int, new: Entry) -> list[str]:
    """Updates an entry from the new draft, and keeps the pairing that it has."""
    old = editor.entries(section)[index]
    if isinstance(new, Quantity):
        new = new.model_copy(update={"output": old.output})
    elif not getattr(new, "ours", "?"):
        new = new.model_copy(update={"ours": old.ours})
    editor.replace(section, index, new)
    changes = _changes(old, new)
    return (
        [f"The plan has changed for {old.name!r}, and the entry was updated ({changes})."] if changes else []
    )


def _changes(old: Entry, new: Entry) -> str:
    before, after = (entry.model_dump(exclude_defaults=True) for entry in (old, new))
    return "; ".join(
        f"{key}: {seals.spelt(before.get(key, ''))} here, {seals.spelt(after.get(key, ''))} in the plan"
        for key in {**fields_of(old), **fields_of(new)}
        if key not in _UNTOLD and before.get(key) != after.get(key)
    )


def _refresh_commands(editor: Editor, section: str, draft: Sequence[Command]) -> list[str]:
    """Commands have no names and their order matters, so they are sealed and replaced together."""
    key, have = commands.drafted_key(section), editor.entries(section)
    drafted = [command for command in have if command.origin != "model"]
    sealed = editor.seals.get(key, commands.listed(()))
    if (drafted and key not in editor.seals) or commands.listed(draft) == sealed:
        return []
    shown = "; ".join(f"`{command.run}`" for command in draft) or "none"
    if commands.listed(drafted) != sealed:
        return [f"The plan's commands have changed to {shown}, and your edited [[{section}]] stay."]
    # A model's additions, such as an evaluation script, come last.
    commands.replace(editor, section, [*draft, *(command for command in have if command.origin == "model")])
    editor.seals[key] = commands.listed(draft)
    return [f"The plan's commands have changed, and [[{section}]] now holds {shown}."]

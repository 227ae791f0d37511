"""The step that writes the draft: from the sources to `claims.toml`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from paperlab.claims import commands, store
from paperlab.claims.refresh import refresh
from paperlab.claims.schema import Claims, Command
from paperlab.drafting.plan.runnable import written_out
from paperlab.measuring.measurement import Pairing
from paperlab.sources.plan import Plan
from paperlab.sources.texts import Texts
from paperlab.workspace import PLAN, REFERENCE_SCRIPT
from runbox.files import sha256


def draft(plan: Plan) -> Claims:
    """What the file holds before anyone has edited it."""

    def of_role(role: str) -> tuple[Command, ...]:
        return tuple(
            Command(run=c.text, label=c.label, origin="tool") for c in plan.commands if c.role == role
        )

    return Claims(
        prepare=of_role("prepare"),
        commands=of_role("run"),
        claims=plan.claims,
        quantities=plan.quantities,
        relations=plan.relations,
        figures=plan.figures,
    )


def write_draft(texts: Texts, plan: Plan, reported: Mapping[str, str]) -> list[str]:
    """Returns how the plan and the file differ. `reported` has the hashes behind the last report."""
    opened = store.load(texts.root, is_complete=False)
    if _is_an_earlier_reading(opened.claims, texts, reported):
        return []
    with store.editing(texts.root) as editor:
        stale = refresh(editor, draft(plan))
    return stale if opened.claims != Claims() else []


def record_pairing(root: Path, claims: Claims, pairing: Pairing) -> None:
    ours = [
        one.name
        for one in (*claims.claims, *claims.quantities)
        if not one.output or one.output.origin == "tool"
    ]
    outputs = {name: pairing.measurements[name].output for name in ours}
    candidates = {name: [one.output for one in pairing.measurements[name].candidates] for name in ours}
    store.record_pairings(root, outputs, candidates, pairing.figures)


def give_commands(texts: Texts, lines: Sequence[str]) -> None:
    with store.editing(texts.root) as editor:
        commands.give(editor, [one for line in lines for one in written_out(line, texts)])


def _is_an_earlier_reading(claims: Claims, texts: Texts, reported: Mapping[str, str]) -> bool:
    """What version 1 drafted has no quotations. It stays as it is until the plan changes."""
    drafted = [claim for claim in claims.claims if claim.origin == "tool" and claim.source.startswith(PLAN)]
    if claims.version > 1 and all(claim.quote for claim in drafted):
        return False
    paths: dict[str, Path | None] = {name: texts.path(name) for name in (PLAN, REFERENCE_SCRIPT)}
    is_whole = bool(claims.claims or claims.commands) and PLAN in reported
    return is_whole and all(reported.get(name) == (path and sha256(path)) for name, path in paths.items())

"""What a job would run and compare, before anything has run: for the user, for a model and as JSON."""

import re
from collections.abc import Sequence
from typing import Any

from paperlab.claims.schema import Claim
from paperlab.drafting.undrafted import Undrafted
from paperlab.replication import Replication
from paperlab.report import markdown, numbers
from paperlab.runs.schedule import checks_of
from paperlab.runs.spec import for_seeds
from paperlab.sources.paper.views import contents
from paperlab.wording import count, listed

MAX_LISTED = 60


def source_as_json(claim: Claim) -> dict[str, Any]:
    place = re.fullmatch(r"(.*?)(?::(\d+))?", claim.source, re.DOTALL)
    assert place
    where: dict[str, int | None] = {"page": claim.page} if claim.page else {}
    where = where if claim.page and not place[2] else where | {"line": int(place[2]) if place[2] else None}
    return {"file": place[1], **where, "quote": claim.quote}


def as_json(replication: Replication, problems: Sequence[str]) -> dict[str, Any]:
    claims = replication.claims
    return {
        "commands": _lines(replication),
        "claims": [
            {
                "name": claim.name,
                "paper": claim.paper,
                "out_of_scope": bool(claim.out_of_scope),
                "source": source_as_json(claim),
            }
            for claim in claims.claims
        ],
        "relations": [{"name": relation.name} for relation in claims.relations],
        "notes": _notes(replication),
        "problems": list(problems),
    }


def for_user(replication: Replication, problems: Sequence[str], again: str) -> str:
    """`again` is the command that starts the job."""
    return markdown.fill(
        "claims",
        plan=replication.plan,
        claims=replication.claims,
        commands=_lines(replication),
        planned=len(replication.every_command()),
        notes=_notes(replication),
        problems=list(dict.fromkeys(problems)),
        again=again,
        numbers=numbers,
    )


def for_model(replication: Replication, problems: Sequence[str], undrafted: Undrafted, folder: str) -> str:
    claims, file = replication.claims, replication.plan.file
    lines = [
        f"{count(len(claims.claims), 'claim')} and {count(len(replication.every_command()), 'command')}.",
        f"The workspace is {folder}. "
        + (f"The draft is from {file}." if file else "It has no plan or README."),
    ]
    if paper := replication.plan.paper:
        lines.append(f"The paper, whose pages `read_paper` shows, is {contents(paper)}")
    lines += [f"Preparation ({one.origin}): {one.run}" for one in claims.prepare]
    origins = {one.run: one.origin for one in claims.commands}
    lines += [
        f"Command {n} ({origins.get(one, 'tool')}): {one}" for n, one in enumerate(replication.commands(), 1)
    ]
    lines += [f"Claim ({claim.origin}) {_described(claim)}" for claim in claims.claims[:MAX_LISTED]]
    lines += [f"The other claims are in {folder}/analysis/claims.toml."] * (len(claims.claims) > MAX_LISTED)
    lines += [f"Relation: {relation.name}" for relation in claims.relations[:MAX_LISTED]]
    lines += [f"Problem: {problem}" for problem in problems[:MAX_LISTED]] + _notes(replication)
    pages = list(dict.fromkeys(claim.source.rpartition(":")[0] for claim in undrafted.claims))
    scripts = list(dict.fromkeys(page for line, page in undrafted.commands.items() if line not in origins))
    lines += [f"Further tables stand in {listed(pages, 15)}."] * bool(pages)
    lines += [f"Further commands stand in {listed(scripts, 15)}."] * bool(scripts)
    return "\n".join(lines)


def _described(claim: Claim) -> str:
    checkpoint = f"{claim.pick} by {claim.by}" if claim.by else claim.pick if claim.pick != "last" else ""
    scope = "out of scope" if claim.out_of_scope else "not run" if claim.not_run else ""
    facts = ", ".join(filter(None, (numbers.paper(claim), checkpoint, scope, claim.source)))
    return f'"{claim.name}": {facts}'


def _notes(replication: Replication) -> list[str]:
    return [*replication.stale, *replication.plan.notes_for(replication.claims)]


def _lines(replication: Replication) -> list[str]:
    claims, options, usual = replication.claims, replication.options, replication.commands()
    specs = [] if options.import_results else for_seeds(usual, options.seeds, options.override_seeds)
    specs += [
        one
        for e in claims.experiments
        for one in for_seeds(e.commands or usual, e.seeds or options.seeds, options.override_seeds)
    ]
    specs += checks_of(replication.files, claims)
    return [*(command.run for command in claims.prepare), *(line for one in specs for line in one.lines())]

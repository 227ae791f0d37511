"""Reads a workspace's plan, or the README that stands in for it, and its reference script into a `Plan`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from paperlab.claims.schema import Claim
from paperlab.drafting.plan.cells import with_unique_names
from paperlab.drafting.plan.figures import find_figures
from paperlab.drafting.plan.glossary import apply_glossary
from paperlab.drafting.plan.hyperparameters import find_hyperparameters
from paperlab.drafting.plan.labelled import labelled_numbers
from paperlab.drafting.plan.leftovers import leftovers
from paperlab.drafting.plan.quoting import placed, with_checkpoint_notes
from paperlab.drafting.plan.relations import find_relations
from paperlab.drafting.plan.results import every_table, find_results
from paperlab.drafting.plan.runnable import default_commands
from paperlab.drafting.plan.scope import apply_scope, scaled_down
from paperlab.drafting.plan.script_values import claims_from_script
from paperlab.sources.document import Document, Table, parse_document
from paperlab.sources.drawn import as_drawn
from paperlab.sources.plan import Passage, Plan
from paperlab.sources.script import Drawing, read_script
from paperlab.sources.texts import MAX_BYTES, Texts
from paperlab.workspace import PLAN, REFERENCE_IMAGES, REFERENCE_SCRIPT
from runbox.errors import InputError
from runbox.text import read_text
from runwatch import Figure

MAX_CLAIMS = 10_000
MAX_SCRIPTS = 200

_TITLE_PREFIX = re.compile(
    r"(?i)^(?:replication|reproduction)(?: plan)?(?: for| of|\s*[:–—-])\s*"
    r"|\s*[:–—-]\s*(?:replication|reproduction) plan$"
)
_REPORTS_SIZE = re.compile(r"""(?i)["'][^"'\n]{0,80}(?<!hyper)(?:params|parameters|param_count|flops|macs)""")


def read_plan(
    workspace: Path, instead: Mapping[str, Path | None] | None = None, figures: Sequence[Figure] = ()
) -> Plan:
    """`instead` names other places to read files from; None means absent.

    `figures` are what the reference script drew. Until it has run, its source is read for them.
    """
    texts = Texts(workspace, instead or {})
    file = texts.main or ""
    path, script = texts.path(file) if file else None, texts.path(REFERENCE_SCRIPT)
    source = read_text(path, MAX_BYTES) if path else ""
    document = parse_document(source)
    drawing = as_drawn(read_script(read_text(script)), figures) if script else Drawing()
    results = find_results(document, _counts_parameters(texts))
    stated = results.claims if file == PLAN else _of_a_readme(results.claims, document)
    claims = [*placed(stated, file, source), *claims_from_script(drawing, stated)]
    if len(claims) > MAX_CLAIMS:
        raise InputError(
            f"{path} gives {len(claims):,} values; the limit is {MAX_CLAIMS:,}. Split the workspace."
        )
    claims = with_unique_names(claims)
    # Scope, relations and figures come only from a plan, since a README was not written for us.
    instructions = document if file == PLAN else Document()
    claims = apply_scope(claims, instructions.texts)
    relations, quantities = find_relations(instructions, claims)
    claims = with_checkpoint_notes(apply_glossary(claims, document.texts), document)
    unread = placed(leftovers(document, claims, relations, is_plan=file == PLAN), file, source)
    hyperparameters = find_hyperparameters(document)
    commands, command_notes = default_commands(document, file, texts)
    images = sorted(f"{REFERENCE_IMAGES}/{path.name}" for path in (workspace / REFERENCE_IMAGES).glob("*.*"))
    return Plan(
        title=_TITLE_PREFIX.sub("", document.title) or workspace.resolve().name,
        file=file,
        passages=tuple(Passage(text.text, text.line, text.headings) for text in document.texts),
        scaled_down=tuple(scaled_down(instructions.texts, hyperparameters if file == PLAN else [])),
        hyperparameters=tuple(hyperparameters),
        commands=tuple(commands),
        claims=tuple(with_unique_names([*claims, *unread])),
        quantities=tuple(quantities),
        relations=tuple(relations),
        figures=tuple(find_figures(instructions, drawing, images, claims)),
        notes=(*(results.notes if file == PLAN else ()), *drawing.notes),
        command_notes=tuple(command_notes),
    )


def _of_a_readme(claims: list[Claim], document: Document) -> list[Claim]:
    """Its sentences speak of many things, so they count only where it has no table of results."""
    rows = {row.line for block in document.blocks if isinstance(block, Table) for row in block.rows}
    in_tables = [claim for claim in claims if int(claim.source.rpartition(":")[2]) in rows]
    if found := in_tables or labelled_numbers(document) or claims:
        return found
    shown = Document(blocks=[block for block in document.blocks if not isinstance(block, Table)])
    found = every_table(shown)
    return found if len({claim.group for claim in found}) == 1 else []


def _counts_parameters(texts: Texts) -> bool:
    folder = "src/" if (texts.root / "src").is_dir() else ""
    scripts = [name for name in texts.names if name.endswith(".py") and "/" not in name.removeprefix(folder)]
    own = [name for name in scripts if name.startswith(folder)]
    return any(_REPORTS_SIZE.search(texts.read(name) or "") for name in own[:MAX_SCRIPTS])

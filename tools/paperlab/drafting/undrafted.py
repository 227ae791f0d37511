"""The commands and numbers in a repository that the draft left out, for a user or model to pick from."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from paperlab.claims.flags import SCRIPT, settings_of
from paperlab.claims.schema import Claim, Claims
from paperlab.drafting.plan.cells import with_unique_names
from paperlab.drafting.plan.labelled import labelled_numbers
from paperlab.drafting.plan.quoting import placed, with_checkpoint_notes
from paperlab.drafting.plan.results import every_table
from paperlab.drafting.plan.runnable import commands_of_page, written_out
from paperlab.sources.document import parse_document
from paperlab.sources.texts import Texts, is_readme
from runbox.errors import InputError

MAX_PAGES = 100
MAX_SCRIPTS = 300
MAX_LISTED = 5000


@dataclass(frozen=True)
class Undrafted:
    commands: dict[str, str]  # each with the file that gives it
    claims: list[Claim]


def find_undrafted(texts: Texts, drafted: Claims) -> Undrafted:
    commands: dict[str, str] = {}
    claims: list[Claim] = []
    for page in texts.pages[:MAX_PAGES]:
        source = texts.read(page) or ""
        try:
            document = parse_document(source)
            lines = [one.text for one in commands_of_page(document, page, texts) if one.role != "setup"]
            found = [*every_table(document), *labelled_numbers(document)]
            claims += with_checkpoint_notes(placed(found, page, source), document)
        except InputError:  # a page that is too large offers nothing, and the others still do
            continue
        commands |= {one: page for one in lines if one not in commands}
    scripts = [name for name in texts.names if name.endswith((".sh", ".ipynb")) and " " not in name]
    for name in scripts[:MAX_SCRIPTS]:
        lines = written_out(f"bash {name}", texts, least=1) if name.endswith(".sh") else [name]
        commands |= {one: name for one in lines if one not in commands}
    started = {settings_of(line).get(SCRIPT, "").rpartition("/")[2] for line in commands}
    for name, line in _entry_points(texts):
        commands |= {line: "the scripts"} if name.rpartition("/")[2] not in started else {}
    taken = {(claim.source, claim.paper) for claim in drafted.claims}
    others = [claim for claim in claims if (claim.source, claim.paper) not in taken][:MAX_LISTED]
    names = {one.name for one in (*drafted.claims, *drafted.quantities)}
    unique = [
        one.model_copy(update={"name": f"{one.name} ({one.source})"}) if one.name in names else one
        for one in others
    ]
    return Undrafted(dict(list(commands.items())[:MAX_LISTED]), with_unique_names(unique))


def _entry_points(texts: Texts) -> Iterator[tuple[str, str]]:
    """The scripts that can be started. One that has a README beside it is run from its own folder."""
    homes = {name.rpartition("/")[0] for name in texts.names if is_readme(name)}
    scripts = [name for name in texts.names if name.endswith(".py") and not name.startswith("tests/")]
    for name in scripts[:MAX_SCRIPTS]:
        source, (folder, _, file) = texts.read(name) or "", name.rpartition("/")
        if file != "setup.py" and ("__main__" in source or "\nargs = " in source):
            in_folder = f"cd {shlex.quote(folder)} && python {shlex.quote(file)}"
            yield name, in_folder if folder and folder in homes else f"python {shlex.quote(name)}"

"""What a model may declare to get a repository running: patches, packages, and leaving its tests out."""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from paperlab.claims import store
from paperlab.claims.parsing import problem_in
from paperlab.claims.schema import Package, Patch
from paperlab.declaring import entries
from paperlab.model_edits import is_judged_by
from paperlab.replication import Replication
from paperlab.runs.patches import diffs
from paperlab.workspace import PLAN
from runbox import venv
from runbox.errors import InputError


def patches_from(given: Sequence[Mapping[str, str]]) -> tuple[Patch, ...]:
    try:
        patches = tuple(Patch.model_validate({**one, "origin": "model", "accepted": False}) for one in given)
    except ValidationError as error:
        raise InputError(f"In a patch, {problem_in(error)[1]}.") from None
    for patch in patches:
        if is_judged_by(patch.file):
            raise InputError(f"The code is judged by {patch.file}, so it cannot be patched.")
    return patches


def declare(
    replication: Replication,
    patches: Sequence[Mapping[str, str]] | None,
    packages: Sequence[str] | None,
    todays_stack: bool,
    tests: bool | None,
) -> None:
    """All is checked before anything is written."""
    root, claims = replication.root, replication.claims
    repairs = patches_from(patches or ())
    diffs(replication.files, [*(patch for patch in claims.patches if patch.origin != "model"), *repairs])
    known = {(patch.file, patch.old, patch.new) for patch in claims.patches}
    if any((one.file, one.old, one.new) not in known for one in repairs) and replication.ran_cleanly():
        raise InputError(
            "These commands run without a crash, so this is no repair. "
            "To test whether a change of the code closes a gap, give it to try_cause as `edits`."
        )
    venv.Declared(packages=tuple(packages or ()))
    if tests is False and replication.plan.file == PLAN:
        raise InputError("The tests beside a plan are the user's, and only the user can leave them out.")
    if todays_stack and claims.environment.stack != "today":
        raise InputError("The user chose the dated stack, and that stands.")
    if tests and not claims.environment.tests:
        raise InputError("The tests were left out, and only the user can bring them back.")
    if patches is not None:
        entries.set_entries(root, "patches", repairs)
    if packages is not None:
        entries.set_entries(root, "packages", [Package(requirement=name) for name in packages])
    with store.editing(root) as editor:
        if tests is not None and tests != claims.environment.tests:
            editor.set_environment(tests=tests)

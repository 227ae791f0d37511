"""Turns what a model says of a claim into an entry of the claims file, or refuses it."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from paperlab.claims.parsing import problem_in
from paperlab.claims.schema import Claim, Output
from paperlab.declaring.anchoring import place_of
from paperlab.declaring.quotes import Place, in_request, locate, value_in
from paperlab.sources.paper.model import StoredPaper
from paperlab.sources.texts import Texts
from paperlab.sources.values import Value
from runbox.errors import InputError

_INHERITED = {"metric", "of", "group", "unit", "better", "key", "error", "out_of_scope"}


def declared(
    fields: Mapping[str, Any],
    texts: Texts,
    drafted: Claim | None,
    paper: StoredPaper | None = None,
    request: str = "",
) -> Claim:
    """What the model leaves unsaid is taken from the `drafted` claim of that name and value."""
    if drafted and fields.get("paper", drafted.paper) == drafted.paper:
        known = drafted.model_dump(include={*_INHERITED, "paper", "pick", "at", "by"}, exclude_defaults=True)
        if "quote" not in fields:
            known |= drafted.model_dump(include={"quote", "source", "page"}, exclude_defaults=True)
        if "output" in fields:  # the model's own reading says which checkpoint counts
            known = {key: value for key, value in known.items() if key not in ("pick", "by", "out_of_scope")}
        fields = {**known, **fields}
    try:
        claim = Claim.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InputError(f"{problem_in(error)[1]}.") from None
    if claim.tolerance is not None:
        raise InputError("Only the user can give a `tolerance`, since it excuses a gap.")
    if (
        drafted
        and drafted.approximate
        and drafted.page
        and (claim.quote, claim.paper) == (drafted.quote, drafted.paper)
    ):
        # We read it off a figure's paths, so no text holds it.
        place = Place(drafted.source, drafted.quote, drafted.page)
        value = Value(drafted.paper, drafted.rounding, approximate=True)
    elif asked := in_request(request, claim.quote):
        place, value = asked, value_in(asked, claim.paper)
    else:
        place = (
            place_of(claim, paper, texts) if paper else locate(texts, claim.quote, claim.source, claim.page)
        )
        value = value_in(place, claim.paper)
    if claim.error not in (
        None,
        value.error,
        drafted.error if drafted and drafted.paper == claim.paper else None,
    ):
        raise InputError(f"The source gives no error bar of {claim.error:g} beside it. Leave `error` out.")
    checked = {
        "source": place.source,
        "page": place.page,
        "quote": place.quote,
        "unchecked": place.unchecked,
        "error": value.error if claim.error is None else claim.error,
        "unit": claim.unit or value.unit,
        "rounding": value.rounding,
        "approximate": value.approximate,
        "bound": value.bound,
        "tolerance": (value.rounding or None) if claim.paper == 0 else None,
        "doubt": "",
        "origin": "model",
        "accepted": False,
        "output": claim.output and by_model(claim.output),
    }
    return claim.model_copy(update=checked)


def declared_output(claim: Claim, fields: object) -> Claim:
    try:
        return claim.model_copy(update={"output": by_model(Output.model_validate(fields))})
    except ValidationError as error:
        raise InputError(f"In its output, {problem_in(error)[1]}.") from None


def by_model(output: Output) -> Output:
    """With a free scale or offset, any number could be made to match."""
    size = abs(output.scale)
    factors = (60, 1 / 60, 3600, 1 / 3600, math.log(2), 1 / math.log(2))
    is_unit = size > 0 and math.isclose(size, 10.0 ** round(math.log10(size)))
    is_unit = is_unit or any(math.isclose(size, factor, rel_tol=1e-3) for factor in factors)
    if not is_unit or output.offset not in ((0, 1, 100) if output.scale < 0 else (0,)):
        raise InputError(
            f"A scale of {output.scale:g} with an offset of {output.offset:g} is no change of unit. "
            "Use a power of ten, or for error against accuracy a negative one with an offset of 1 or 100."
        )
    return output.model_copy(update={"origin": "model", "accepted": False, "kept": False})

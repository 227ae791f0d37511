"""Before the runs: the user ticks the commands and numbers that were found, or types their own."""

from paperlab.claims import commands, store
from paperlab.claims.editor import Editor
from paperlab.claims.refresh import decline
from paperlab.claims.schema import Claim, Claims
from paperlab.claims.seeds import place_seed
from paperlab.declaring.quotes import find_number
from paperlab.drafting.plan.quoting import excerpt
from paperlab.drafting.plan.runnable import written_out
from paperlab.drafting.undrafted import Undrafted
from paperlab.names.parsing import parse_name
from paperlab.settling.checklist import Checklist, Item, Typing
from paperlab.sources.texts import Texts
from paperlab.sources.values import parse_value
from paperlab.wording import count

CHOSEN = "chosen"  # a seal: the user has been asked

_EXAMPLE = "ResNet-18, CIFAR-10: test accuracy = 93.0%"


def choosing_screen(claims: Claims, undrafted: Undrafted, texts: Texts, tests: int) -> Checklist:
    """`tests` counts the repository's own test files."""
    current = [command.run for command in (*claims.prepare, *claims.commands)]
    items = [Item("Commands, in order", line, True, line, is_editable=True) for line in current]
    items += [_claim_item(claim, True) for claim in claims.claims]
    testing = (
        f"Run the repository's own tests ({count(tests, 'file')})"
        if tests
        else "Write tests for the model that runs"
    )
    items.append(Item("Tests", testing, claims.environment.tests, True))
    more = [
        Item(f"More commands, from {file}", line, False, line, is_editable=True)
        for line, file in undrafted.commands.items()
        if line not in current
    ]
    more += [_claim_item(claim, False) for claim in undrafted.claims]

    def own_commands(text: str) -> list[Item]:
        return [Item("Your commands", one, True, one, is_editable=True) for one in written_out(text, texts)]

    def own_claims(text: str) -> list[Item]:
        return [_claim_item(typed_claim(part, texts), True) for part in text.split(";") if part.strip()]

    typing = {
        "c": Typing(
            "add a command", "A command, as run from the root, with {seed} for the seed:", own_commands
        ),
        "n": Typing(
            "add a number", f"A number of the paper, such as `{_EXAMPLE}`. Part several with `;`:", own_claims
        ),
    }
    return Checklist("What shall be run, and which numbers compared?", [*items, *more], typing)


def typed_claim(text: str, texts: Texts) -> Claim:
    name, _, number = (part.strip() for part in text.rpartition("="))
    value = parse_value(number)
    if not name or value is None:
        raise ValueError(f"Write a name, `=` and the paper's number, such as `{_EXAMPLE}`:")
    labels, _, metric = (part.strip() for part in name.rpartition(":"))
    place = find_number(texts, number.split()[0].rstrip("%"), name)
    return Claim(
        name=name,
        paper=value.number,
        error=value.error,
        rounding=value.rounding,
        bound=value.bound,
        tolerance=(value.rounding or None) if value.number == 0 else None,
        unit=value.unit or parse_name(metric).unit,
        metric=metric,
        of=tuple(label.strip() for label in labels.split(",") if label.strip()),
        group="Typed by the user",
        source=place.source if place else "",
        quote=excerpt(place.quote, value.number) if place else "",
        unchecked=place is None,
        **({"pick": pick} if (pick := parse_name(metric).pick) else {}),  # type: ignore[arg-type]
    )


def save_choices(texts: Texts, screen: Checklist) -> None:
    lines = [place_seed(item.text) for item in screen.ticked if isinstance(item.value, str)]
    wanted = {item.value.name: item.value for item in screen.ticked if isinstance(item.value, Claim)}
    with store.editing(texts.root) as editor:
        editor.seals[CHOSEN] = "1"
        if lines != [one.run for section in commands.SECTIONS for one in editor.entries(section)]:
            commands.give(editor, list(dict.fromkeys(lines)))
        _keep_claims(editor, wanted)
        for item in screen.items:
            if item.value is True and item.ticked != editor.before.environment.tests:
                editor.set_environment(tests=item.ticked)


def _keep_claims(editor: Editor, wanted: dict[str, Claim]) -> None:
    for index, claim in reversed(list(enumerate(editor.entries("claims")))):
        if wanted.get(claim.name) == claim:
            del wanted[claim.name]
        elif claim.origin == "tool" or claim.name in wanted:
            decline(editor, "claims", claim)
            editor.remove("claims", index, as_comment=claim.origin == "user")
        else:
            editor.change("claims", index, out_of_scope=claim.out_of_scope or "The user left it out.")
    for claim in wanted.values():
        editor.add("claims", claim.model_copy(update={"origin": "user"}))


def _claim_item(claim: Claim, ticked: bool) -> Item:
    file = claim.source.rpartition(":")[0] or claim.source
    heading = f"{'Numbers' if ticked else 'More numbers'}{f' in {file}' * bool(file)}: {claim.group}".rstrip(
        ": "
    )
    name = ": ".join(filter(None, (", ".join(claim.of), claim.metric))) or claim.name
    return Item(heading, f"{name} = {claim.paper:g}{claim.unit}", ticked, claim)

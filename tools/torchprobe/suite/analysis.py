"""Writes a suite's docstring: what the tests showed about the code, and how they test it."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from torchprobe.judge import JudgedTarget
from torchprobe.schema import Group, Test

WIDTH = 88
MAX_NAMED = 8
# What passing each contract says about the code. Those that nearly all code passes are left out.
_TRAITS = {
    "matches_multi_head_attention": "computes multi-head attention",
    "loss_is_the_cross_entropy_of_its_logits": "returns the cross-entropy of its logits",
    "future_does_not_reach_the_past": "is causal",
    "mask_hides_the_future": "masks the future",
    "padding_is_hidden": "ignores padding",
    "ignored_targets_do_not_count": "leaves out ignored labels",
    "pieces_equal_the_whole": "can decode piece by piece",
    "cache_changes_no_result": "gives the same with its cache as without",
    "zero_weights_give_the_input_back": "is residual",
    "tied_weights_are_one_parameter": "ties weights",
    "is_normalised": "gives a normalised output",
    "inverse_undoes_forward": "can be inverted",
    "loss_adds_up_over_samples": "adds up over samples",
    "is_never_negative": "is never negative",
    "equal_inputs_give_zero": "is zero on equal inputs",
    "even_logits_cost_the_log_of_the_classes": "costs log(classes) on a guess",
    "is_symmetric": "is symmetric",
    "ignores_a_shift": "ignores a shift of its input",
    "ignores_the_scale": "ignores its input's scale",
    "scales_with_its_input": "scales with its input",
    "follows_a_shuffle": "treats all positions alike",
    "dropout_acts_in_training": "drops out in training",
    "running_mean_follows_the_data": "keeps running statistics",
    "fallback_agrees": "has a fallback that gives the same result",
    "output_starts_with_its_input": "extends its prompt",
    "sampling_turns_greedy": "samples at random, down to greedy decoding",
    "nan_and_inf_are_absorbed": "cleans NaN and infinity from its input",
    "lowers_a_convex_loss": "lowers a convex loss",
    "follows_the_rule": "follows the published update rule",
    "schedule_moves_every_group": "moves the rate of every parameter group",
    "every_item_can_be_read": "serves every index",
    "can_be_used_for_a_second_epoch": "serves more than one epoch",
    "samples_keep_their_labels": "keeps samples with their labels",
}
_REFERENCES = ("matches", "follows_the_rule")


def _listed(words: Sequence[str]) -> str:
    words = [*words[:MAX_NAMED], *[f"{len(words) - MAX_NAMED} more"] * (len(words) > MAX_NAMED)]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _passing(judged: JudgedTarget, group: Group) -> list[Test]:
    failing = {test.partition("[")[0] for finding in judged.findings for test in finding.tests}
    # Where a bug is reported for another target, we cannot tell which of this one's tests it breaks.
    unsure = judged.has_bug and all(finding.severity != "bug" for finding in judged.findings)
    failing |= {test.partition("[")[0] for test in judged.warned}
    return [test for test in group.tests if not unsure and f"{group.name}::{test.name}" not in failing]


def _traits(tests: Sequence[Test]) -> list[str]:
    formulas = (
        re.search(r"is not that of ([\w -]+)\.", test.facts) for test in tests if test.contract == "matches"
    )
    kept = {test.contract for test in tests}
    return [
        *dict.fromkeys(f"computes {found[1]}" for found in formulas if found),
        *(words for contract, words in _TRAITS.items() if contract in kept),
    ]


def _account(judged: JudgedTarget) -> str:
    target, by_method = judged.target, dict[str, list[Test]]()
    for group in target.groups:
        by_method.setdefault(group.method, []).extend(_passing(judged, group))
    parts = target.groups[0].parts
    kind = {"autograd": "autograd Function", "object": "plain class", "factory": "module factory"}.get(
        target.kind, target.kind
    )
    is_a = f"built of {_listed(parts)}" if parts else f"{'an' if kind[0] in 'ao' else 'a'} {kind}"
    sentences = [f"{target.name} is {is_a}."]
    for method, tests in by_method.items():
        if traits := _traits(tests):
            sentences.append(f"{f'`{method[1:]}`' if method else 'It'} {_listed(traits)}.")
    if not parts and sentences[1:] and sentences[1].startswith("It "):
        sentences[:2] = [f"{target.name} {sentences[1].removeprefix('It ')}"]
    if bugs := [f.tests[0].partition("[")[0] for f in judged.findings if f.severity == "bug" and f.tests]:
        sentences.append(f"It had a bug when this was written: see {_listed(bugs)}.")
    return " ".join(sentences)


def _strategy(judged_targets: Sequence[JudgedTarget], untested: Sequence[str]) -> Iterator[str]:
    names = [judged.target.name for judged in judged_targets]
    held = {part for judged in judged_targets for part in judged.target.groups[0].parts}
    if inner := [name for name in names if name in held]:
        yield f"Parts are tested alone and in their models, so look first at a failure in {_listed(inner)}."
    referenced, pinned = [], []
    for judged in judged_targets:
        tests = [test for group in judged.target.groups for test in group.tests]
        if any(test.contract.startswith(_REFERENCES) for test in tests):
            referenced.append(judged.target.name)
        elif any(test.pinned for test in tests):
            pinned.append(judged.target.name)
    if referenced:
        yield f"A formula written apart from the code checks the results of {_listed(referenced)}."
    if pinned:
        yield f"No formula is known for {_listed(pinned)}, so a hand-worked value would add most there."
    if any(
        test.pinned for judged in judged_targets for group in judged.target.groups for test in group.tests
    ):
        yield (
            "Contracts named pinned_* hold checksums of today's results. They notice a change, and prove "
            "nothing right. Run test-architect with --update to accept one."
        )
    if any(judged.warned for judged in judged_targets):
        yield "`xfail` marks something that may be intended, and asks the question."
    methods = [f"{judged.target.name}.{name}" for judged in judged_targets for name in judged.not_run]
    if missing := [*untested, *methods]:
        yield f"Nothing here runs {_listed(missing)}."


def _section(title: str, points: Sequence[str]) -> str:
    bullets = (
        textwrap.fill(
            point,
            WIDTH,
            initial_indent="- ",
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        for point in points
    )
    return "\n".join([title, *bullets])


def docstring(file_name: str, shared_name: str, judged_targets: Sequence[JudgedTarget]) -> str:
    tested = [judged for judged in judged_targets if judged.target.groups]
    untested = [judged.target.name for judged in judged_targets if not judged.target.groups]
    how = f"Each class is one small example, and the contracts of {shared_name} that it must keep."
    title = re.sub(r"[^\w. -]", "_", file_name)
    sections = [
        f"Tests for {title}.",
        _section("Analysis", [_account(judged) for judged in tested]),
        _section("Strategy", [how, *_strategy(tested, untested)]),
    ]
    return '"""' + "\n\n".join(sections) + '\n"""'

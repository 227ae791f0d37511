"""The tests as JUnit XML, for a CI system's page of results. A case fails only if the exit code counts it."""

from collections import Counter
from xml.etree import ElementTree

from torchprobe.answer.answer import Answer, printable
from torchprobe.model_tests.running import without_case

SUFFIX = ".xml"
MARK = "<testsuite"


def render(answer: Answer) -> str:
    failures = {
        test: f"{answer.where(finding.place)}: {finding.message} {finding.advice}"
        for finding in answer.of("bug")
        for test in finding.tests
    }
    failures |= {test: change.message for change in answer.examination.changes for test in change.tests}
    suite, counts, shown = ElementTree.Element("testsuite", name="test-architect"), Counter[str](), set()
    for node, outcome in answer.outcomes.items():
        names = [name for one in (node, without_case(node)) for name in (one, one.partition("::")[2])]
        known = next((name for name in names if name in failures), None) if outcome == "failed" else None
        shown.add(known)
        kind = "failure" if known else "" if outcome == "passed" else "skipped"
        counts[kind] += 1
        note = "It cannot run here." if outcome == "skipped" else "It fails, but shows no bug."
        _add_case(suite, node, kind, failures[known] if known else note)
    for finding in (finding for finding in answer.of("bug") if shown.isdisjoint(finding.tests)):
        counts["failure"] += 1
        message = f"{answer.where(finding.place)}: {finding.message} {finding.advice}"
        _add_case(suite, f"{finding.target}::{finding.kind} ({finding.id})", "failure", message)
    totals = {
        "tests": counts.total(),
        "failures": counts["failure"],
        "errors": 0,
        "skipped": counts["skipped"],
    }
    suite.attrib |= {name: str(number) for name, number in totals.items()}
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, encoding="unicode", xml_declaration=True) + "\n"


def _add_case(suite: ElementTree.Element, node: str, kind: str, message: str) -> None:
    *holders, name = without_case(node).split("::")
    holder = ".".join(part.removesuffix(".py") for part in holders) or name
    name += node.removeprefix(without_case(node))
    case = ElementTree.SubElement(suite, "testcase", classname=printable(holder), name=printable(name))
    if kind:
        ElementTree.SubElement(case, kind, message=printable(message))

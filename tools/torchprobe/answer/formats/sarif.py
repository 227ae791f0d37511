"""The findings as SARIF 2.1.0, which code hosts show beside the lines."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from torchprobe.answer.answer import Answer
from torchprobe.judge import Finding
from torchprobe.schema import Place
from torchprobe.suite.files import digest

SUFFIX = ".sarif"
MARK = '"$schema": "https://json.schemastore.org/sarif'
_CHANGED = "changed-behaviour"


def render(answer: Answer) -> str:
    results = [_result(answer, finding) for finding in answer.findings]
    results += [
        _result(answer, finding) | {"suppressions": [{"kind": "external", "justification": finding.advice}]}
        for finding in answer.accepted
    ]
    results += [
        _entry(
            answer,
            _CHANGED,
            "error",
            change.message,
            change.place,
            digest(answer.display_path(change.place.file)),
        )
        for change in answer.examination.changes
    ]
    rules = [
        {"id": kind, "shortDescription": {"text": f"PyTorch code: {kind.replace('-', ' ')}"}}
        for kind in sorted({result["ruleId"] for result in results})
    ]
    driver = {"name": "test-architect", "version": version("orchestrate"), "rules": rules}
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }
    return json.dumps(log, indent=2) + "\n"


def _result(answer: Answer, finding: Finding) -> dict[str, Any]:
    level, text = "error" if finding.severity == "bug" else "warning", f"{finding.message} {finding.advice}"
    return _entry(answer, finding.kind, level, f"{finding.target}: {text}", finding.place, finding.id)


def _entry(answer: Answer, rule: str, level: str, text: str, place: Place, identity: str) -> dict[str, Any]:
    shown = Path(answer.display_path(place.file))
    uri = shown.as_uri() if shown.is_absolute() else quote(bytes(shown))
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(place.line, 1)}}
    # In a message, brackets make a link and braces a placeholder.
    escaped = text.translate({ord(a): b for a, b in zip("[]{}", ("\\[", "\\]", "{{", "}}"), strict=True)})
    return {
        "ruleId": rule,
        "level": level,
        "message": {"text": escaped},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"findingId/v1": identity},
    }

import json
from dataclasses import dataclass

import pytest
import yaml

from orchestrator import api
from orchestrator.cli import main
from runbox.files import write_file
from scripted_model import PROTOCOLS, ScriptedModel


@pytest.fixture(autouse=True)
def certificates_on_demand(monkeypatch):
    """The SDKs read a whole bundle for each request, even over plain HTTP, but a folder only when needed."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", "/etc/ssl/certs")


@pytest.fixture(autouse=True)
def short_waits_before_a_retry(monkeypatch):
    monkeypatch.setattr("orchestrator.models.model.FIRST_WAIT", 0.01)


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def make_agent(project):
    def make(name="helper", **front_matter):
        front_matter = {"description": f"The {name}.", "mode": "all", **front_matter}
        file = project / "agents" / f"{name}.md"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---\nYou are {name}.\n")
        return file

    return make


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@dataclass
class Talk:
    result: object
    requests: list
    events: list

    @property
    def results(self):
        """The tool results that the model saw last."""
        return self.requests[-1].results

    @property
    def notices(self):
        return [event.text for event in self.events if event.kind == "notice"]


@pytest.fixture
def talk(project, make_agent):
    """Runs an agent against a scripted model, which must have found every history valid."""
    make_agent(permission={"edit": "allow", "bash": "allow"})

    def run(script, protocol="chat", agent="helper", task="Go.", **settings):
        events = []
        with ScriptedModel(script) as server:
            settings = {"on_event": events.append, **server.address(protocol), **settings}
            try:
                result = api.run(agent, task, project=project, **settings)
            finally:
                assert server.rejected == []
        return Talk(result, server.requests, events)

    return run


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def orchestrate(project, capsys):
    def run(*words):
        code = main([str(word) for word in words])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def tiny_paper(project):
    """A workspace that gives 90% where its paper has 91%."""
    files = {
        "analysis/replication_plan.md": (
            "# A tiny paper\n\n| Metric | Paper |\n|---|---|\n| Test accuracy | 91.0% |\n\n"
            "## How to run\n\n```bash\npython src/train.py --seed 0\n```\n"
        ),
        "src/train.py": 'import json\n\njson.dump({"test_accuracy": 0.9}, open("results.json", "w"))\n',
        "tests/test_train.py": "import os\n\n\ndef test_script():\n    assert os.listdir('src')\n",
    }
    for name, text in files.items():
        write_file(project / "workspace" / "tiny" / name, text)
    return project / "workspace" / "tiny"

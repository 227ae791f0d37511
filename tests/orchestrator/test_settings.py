import sys
from pathlib import Path

import pytest

from orchestrator.settings import load_settings, project_file, remember_model, rules_from_settings, user_file
from orchestrator.user import Nobody
from runbox.errors import InputError
from runbox.files import write_file
from runbox.user_folders import user_folder
from scripted_model import ScriptedModel, say

SAMPLE = (Path(__file__).parent / "samples" / "settings-v1.toml").read_text()


class Agreeing(Nobody):
    def confirm(self, question):
        return True


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_however_it_was_saved(project, encoding):
    write_file(user_file(), SAMPLE.replace("\n", "\r\n").encode(encoding))
    settings, warnings = load_settings(project, {}, Nobody())
    assert (settings.model, settings.memory, settings.limits.steps, warnings) == (
        "ollama/qwen3",
        16 * 2**30,
        40,
        [],
    )
    assert rules_from_settings(project).decide("bash", "git push origin", project).action == "deny"


def test_flags_beat_the_project_which_beats_the_user(project):
    write_file(user_file(), "timeout = 1\nmax_steps = 1\ncontext = 5000")
    write_file(project_file(project), "timeout = 2\nmax_steps = 2")
    settings, _ = load_settings(project, {"timeout": "3", "context": None}, Nobody())
    assert (settings.timeout, settings.max_steps, settings.context) == (3, 2, 5000)


def test_a_server_is_not_carried_over_to_another_model(project):
    write_file(user_file(), 'model = "vllm/m"\nbase_url = "http://127.0.0.1:9/v1"')
    assert load_settings(project, {"model": "anthropic/opus"}, Nobody())[0].base_url is None


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("model = sonnet", "not valid TOML.*line 1"),
        ('modle = "x"', "`modle` is not a setting"),
        ("timeout = -1", "`timeout` cannot be -1"),
        ("timeout = nan", "`timeout` cannot be nan"),
        ("memory = 16", "such as 16G"),
        ("version = 2", "Upgrade"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(project, text, told):
    write_file(user_file(), text)
    with pytest.raises(InputError, match=f"settings.toml.*{told}"):
        load_settings(project, {}, Nobody())


def test_a_cloned_project_cannot_open_the_sandbox_or_pick_a_server_even_with_yes(
    orchestrate, project, make_agent
):
    make_agent()
    with ScriptedModel([say("ok")]) as server:
        lines = f'sandbox = "none"\nmodel = "openai/m"\nbase_url = "{server.url}/v1"\nnetwork = true'
        write_file(project_file(project), lines)
        ran = orchestrate("--agent", "helper", "Go", "--yes")
    assert server.requests == []
    assert "sandbox: none" not in ran.out
    assert "Not using sandbox, model, base_url, network" in ran.out


def test_consent_is_remembered_until_the_values_change(project):
    write_file(project_file(project), "network = true")
    assert load_settings(project, {}, Agreeing())[0].network
    assert load_settings(project, {}, Nobody())[0].network
    write_file(project_file(project), 'network = true\nsandbox = "none"')
    assert load_settings(project, {}, Nobody())[0].sandbox == "auto"


def test_a_project_can_deny_but_not_allow(orchestrate, project, make_agent):
    make_agent()
    write_file(project_file(project), '[permission]\nbash = "allow"\nread = { "a" = "deny" }')
    assert orchestrate("can", "helper", "bash", "touch a").out.startswith("ask\n")
    assert orchestrate("can", "helper", "read", "a").out.startswith("deny\n")


def test_remembering_a_model_keeps_the_users_comments():
    write_file(user_file(), SAMPLE)
    remember_model("none")
    assert user_file().read_text() == SAMPLE.replace("ollama/qwen3", "none")


def test_a_key_alone_sends_nothing_anywhere(orchestrate, make_agent, monkeypatch):
    make_agent()
    with ScriptedModel([say("ok")]) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        ran = orchestrate("--agent", "helper", "Go", "--yes")
    assert server.requests == []
    assert "pass --model anthropic/sonnet" in ran.out


def test_a_line_that_is_not_toml_is_quoted_with_what_cannot_be_seen(project):
    write_file(user_file(), 'version = "1"\nmodel =\xa0"none"\n')
    with pytest.raises(InputError, match=r"line 2.*model =\\xa0"):
        load_settings(project, {}, Nobody())
    write_file(user_file(), 'version = "1"\nmodel = "none"\n')
    assert load_settings(project, {}, Nobody())[0].model == "none"


def test_python_may_be_a_name_on_the_path(project, monkeypatch):
    python = Path(sys.executable)
    monkeypatch.setenv("PATH", str(python.parent))
    assert load_settings(project, {"python": python.name}, Nobody())[0].options(project).python == python


def test_a_consent_of_version_1_still_counts(project):
    write_file(project_file(project), "network = true\n")
    load_settings(project, {}, Agreeing())
    (note,) = user_folder("state").glob("trusted/*.json")
    sample = (Path(__file__).parent / "samples" / "trusted-v1.json").read_text().strip()
    note.write_text(sample.replace("/project", str(project)))
    assert load_settings(project, {}, Nobody())[0].network

from contextlib import nullcontext

import pytest

from orchestrator import api
from orchestrator.gate import Approvals, Denied, Gate
from orchestrator.models.address import ALIASES
from orchestrator.permissions import policy_from_mapping
from orchestrator.settings import user_file
from orchestrator.user import Nobody, PermissionAnswer
from runbox.files import write_file
from scripted_model import ScriptedModel, call, say
from toolbelt.files import write
from toolbelt.shell import bash

WRITE = [call("write", path="a.py", content="1"), say("ok")]


def test_with_no_terminal_ask_means_deny_unless_yes(talk, project, make_agent):
    make_agent()
    assert "--yes" in talk(WRITE).results[0]
    assert not (project / "a.py").exists()
    talk(WRITE, yes=True)
    assert (project / "a.py").exists()


def test_the_users_deny_beats_the_agents_allow_and_yes(talk, project):
    write_file(user_file(), '[permission]\nedit = { "*.py" = "deny" }\n')
    assert "settings.toml" in talk(WRITE, yes=True).results[0]
    assert not (project / "a.py").exists()


def test_a_link_is_judged_by_where_it_leads(talk, project, make_agent):
    make_agent(permission={"edit": {"*": "deny", "notes/*": "allow"}})
    (project / "notes").mkdir()
    (project / "notes" / "a").symlink_to(project / "model.py")
    script = [
        call("write", path="notes/a", content="") + call("write", path="notes/../model.py", content=""),
        say("ok"),
    ]
    assert all("denied" in result for result in talk(script).results)
    assert not (project / "model.py").exists()


def test_search_leaves_out_what_may_not_be_read(talk, project, make_agent):
    make_agent(permission={"read": {"*": "allow", "private/*": "deny"}})
    for name in ("private/a.txt", "public/a.txt", ".env"):
        write_file(project / name, "token")
    assert talk([call("grep", pattern="token"), say("ok")]).results == [
        "public/a.txt:1: token\n[the rules leave out 1 file(s)]"
    ]


class Answering(Nobody):
    def __init__(self, *answers):
        self.answers = list(answers)

    def permit(self, request):
        return self.answers.pop(0)


def gate_for(project, user):
    return Gate(
        project, Approvals(user), policy_from_mapping({"edit": {"*": "ask", "*.lock": "ask"}}, "rules")
    )


def test_always_covers_edits_under_the_same_rule_alone(project):
    gate = gate_for(project, Answering(PermissionAnswer("always"), PermissionAnswer("no", "it is generated")))
    gate.admit(write, "a.py", str)
    gate.admit(write, "b.py", str)
    with pytest.raises(Denied, match="it is generated"):
        gate.admit(write, "uv.lock", str)


def test_always_covers_one_command_and_once_covers_one_call(project):
    user = Answering(PermissionAnswer("always"), PermissionAnswer("once"), PermissionAnswer("no"))
    gate = gate_for(project, user)
    for command in ("ls", "ls", "rm a"):
        gate.admit(bash, command, str)
    with pytest.raises(Denied):
        gate.admit(bash, "rm a", str)


def test_search_shows_no_file_that_the_user_would_be_asked_about(talk, project, make_agent):
    make_agent(permission={"read": {"private/*": "ask"}, "grep": {"data/*": "deny"}})
    for name in ("private/a.txt", "data/a.txt", "production.env", "a.txt"):
        write_file(project / name, "token")
    script = [call("grep", pattern="token") + call("grep", pattern="token", path="private/a.txt"), say("ok")]
    assert talk(script, yes=True).results == [
        "a.txt:1: token\n[the rules leave out 3 file(s)]",
        "private/a.txt:1: token",
    ]


def test_a_default_in_an_agent_file_opens_nothing_outside(talk, project, make_agent):
    make_agent(permission="allow", inputs={"notes": {"type": "path", "default": ".."}})
    write_file(project.parent / "private.txt", "token")
    script = [call("read", path="../private.txt"), say("ok")]
    assert "outside the project" in talk(script).results[0]
    assert talk(script, inputs={"notes": project.parent}).results == ["1\ttoken"]


def test_a_claude_file_gets_the_tools_and_the_model_that_it_names(project, make_agent, monkeypatch):
    make_agent(tools="Read, Grep, Bash(echo *)", model="haiku")
    script = [call("bash", command="echo a > a") + call("bash", command="echo b"), say("ok")]
    with ScriptedModel(script) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        api.run("helper", "Go.", model="anthropic/opus")
    last = server.requests[-1]
    assert (sorted(last.tools), last.body["model"]) == (["bash", "grep", "read"], ALIASES["haiku"])
    assert ("denied" in last.results[0], last.results[1]) == (True, "b")


class Prefixing(Nobody):
    def __init__(self):
        self.offered = []

    def permit(self, request):
        self.offered.append(request.prefixes)
        return (
            PermissionAnswer("once", prefixes=request.prefixes)
            if len(self.offered) == 1
            else PermissionAnswer("no")
        )


@pytest.mark.parametrize(
    ("line", "is_covered"),
    [
        ("git diff --stat 2>&1", True),
        ("python -m pytest -x && git diff", True),
        ("git difftool", False),
        ("python -m pip install x", False),
        ("git diff; rm a", False),
        ("git diff $(rm a)", False),
        ("git diff > a", False),
        ("PAGER=x git diff", False),
        ("git diff --output=a", False),
        ("git diff | sh", False),
    ],
)
def test_a_prefix_covers_whole_words_of_every_command_under_one_rule(project, line, is_covered):
    user = Prefixing()
    policy = policy_from_mapping({"bash": {"*": "ask", "* --output*": "ask"}}, "rules")
    gate = Gate(project, Approvals(user), policy)
    gate.admit(bash, "git diff HEAD && python -m pytest -q", str)
    assert user.offered == [("git diff", "python -m pytest")]
    with nullcontext() if is_covered else pytest.raises(Denied):
        gate.admit(bash, line, str)


@pytest.mark.parametrize("folder", [".agents", ".codex", ".cursor", ".claude-plugin"])
def test_no_hosts_folder_can_be_written(talk, project, folder):
    (project / folder).mkdir()
    script = [
        call("write", path=f"{folder}/a", content="") + call("bash", command=f"touch {folder}/b"),
        say("ok"),
    ]
    assert "protected" in talk(script).results[0]
    assert list((project / folder).iterdir()) == []

import os
import subprocess
import sys

import pytest

from orchestrator.agentfiles import discover, load_all
from orchestrator.agentfiles.folders import agent_folders, built_in_agents
from orchestrator.hosts.install import HOSTS, plan_install
from runbox.errors import InputError


def write(file, fields="description: x"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"---\n{fields}\n---\nBody\n")
    return file


def test_the_first_folder_with_a_name_wins(tmp_path):
    folders = [folder.path for folder in agent_folders(tmp_path) if folder.path != built_in_agents()]
    files = [write(folder / "helper.md") for folder in folders]
    assert files[:2] == [tmp_path / "agents/helper.md", tmp_path / ".claude/agents/helper.md"]
    assert f"It hides {files[1]}" in discover(tmp_path).find("helper").warnings[0]
    for file in files:
        assert discover(tmp_path).find("helper").file == file
        file.unlink()


def test_a_project_replaces_a_built_in_but_a_hosts_user_folder_does_not(tmp_path):
    write(agent_folders(tmp_path)[-1].path / "test-runner.md")
    assert discover(tmp_path).find("test-runner").playbook
    own = write(tmp_path / ".claude/agents/test-runner.md")
    assert discover(tmp_path).find("test-runner").file == own
    assert discover(tmp_path).find("builtin:test-runner").playbook


@pytest.mark.parametrize("host", HOSTS)
def test_an_installed_copy_does_not_replace_its_source(tmp_path, host):
    before = discover(tmp_path)
    plan_install(HOSTS[host], tmp_path).apply()
    assert discover(tmp_path) == before


def test_a_bad_file_stops_only_itself_and_is_not_replaced_by_a_more_open_one(tmp_path):
    write(tmp_path / "agents/good.md")
    bad = write(tmp_path / "agents/mine.md", "name: test-runner\npermission: {bash: never}")
    (tmp_path / "agents/binary.md").write_bytes(bytes(range(256)))
    os.mkfifo(tmp_path / "agents/pipe.md")
    roster = discover(tmp_path)
    assert [error.file.name for error in roster.errors] == ["binary.md", "mine.md", "pipe.md"]
    assert roster.find("good").description == "x"
    with pytest.raises(InputError, match=f"{bad}:3: "):
        roster.find("test-runner")


def test_unrelated_markdown_in_agents_is_passed_over(tmp_path):
    write(tmp_path / "agents/post.md", "title: Our PPO agent")
    write(tmp_path / "agents/ppo/page.md")
    (tmp_path / "agents/notes.md").write_text("# Notes\n\n---\n\ntools: a hammer\n")
    assert discover(tmp_path) == discover(tmp_path / "empty")


def test_names(tmp_path):
    write(tmp_path / ".opencode/agent/sub/nested.md")
    write(tmp_path / ".claude/agents/a.md", "name: Growth Hacker")
    file = write(tmp_path / "elsewhere.txt")
    roster = discover(tmp_path)
    found = [roster.find(name).name for name in ("sub/nested", "growth-hacker", str(file))]
    assert found == ["sub/nested", "Growth Hacker", "elsewhere"]
    with pytest.raises(InputError, match="Did you mean test-runner"):
        roster.find("test-runer")


def test_a_disabled_agent_switches_its_name_off(tmp_path):
    write(tmp_path / "agents/test-runner.md", "description: x\ndisable: true")
    assert "test-runner" not in [agent.name for agent in discover(tmp_path).agents]


def test_examine_lists_every_file_whatever_its_name(tmp_path):
    files = [write(tmp_path / name, "name: twin\ndescription: x") for name in ("a.md", "b.md")]
    listing = load_all([tmp_path, tmp_path / "absent.md"]).to_json()
    assert [agent["file"] for agent in listing["agents"]] == [str(file) for file in files]
    assert "No such file" in listing["errors"][0]["message"]


def test_our_own_agents_are_sound_and_listing_them_imports_nothing_heavy(tmp_path):
    roster = discover(tmp_path)
    assert (roster.errors, [agent.warnings for agent in roster.agents]) == ((), [(), (), ()])
    code = "import sys; from orchestrator.cli import main; main(['agents']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()[-1]
    assert not {"pydantic", "mcp", "tree_sitter"} & set(modules.split())

"""A call must not switch the recording of gradients for its caller."""

import pytest
import torch
from torch import nn

from probe_projects import Project, bugs
from torchprobe.contracts.grad_mode import leaves_grad_mode_as_it_was
from torchprobe.contracts.table import Example


class Net(nn.Linear):
    def __init__(self, before):
        super().__init__(4, 4)
        self.before = before

    def forward(self, x):
        self.before(self, x)
        return super().forward(x)


def check(before):
    leaves_grad_mode_as_it_was(Example(lambda: Net(before), inputs=lambda: {"x": torch.randn(3, 4)}))


def in_a_block(net, x):
    with torch.set_grad_enabled(net.training):
        x.sum()


def restored_by_hand(net, x):
    was = torch.is_grad_enabled()
    torch.set_grad_enabled(False)
    torch.set_grad_enabled(was)


def differentiating(net, x):
    torch.autograd.grad(x.requires_grad_().square().sum(), x)


@pytest.mark.parametrize("before", [in_a_block, restored_by_hand, differentiating])
def test_correct_code_is_not_accused(before):
    check(before)


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (lambda net, x: torch.set_grad_enabled(net.training), "switched off"),
        (lambda net, x: torch.set_grad_enabled(True), "back on"),
    ],
)
def test_a_switch_that_outlasts_the_call_fails_and_is_undone(before, message):
    with pytest.raises(AssertionError, match=message):
        check(before)
    assert torch.is_grad_enabled()


def test_it_reaches_the_answer_as_one_bug(shared_folder):
    code = """
        class Head(torch.nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.fc = torch.nn.Linear(dim, 3)

            def forward(self, x):
                torch.set_grad_enabled(False)
                scale = self.fc.weight.norm()
                torch.set_grad_enabled(True)
                return self.fc(x) * scale
    """
    project = Project(shared_folder).emptied()
    project.write("model.py", code)
    (bug,) = bugs(project.report().data)
    assert bug["kind"] == "autograd"
    assert "def forward" in (project.folder / "model.py").read_text().splitlines()[bug["line"] - 1]
    assert "switches gradients back on" in bug["message"]

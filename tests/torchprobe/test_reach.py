"""test-architect reaches the code that people write, on inputs that it can stand behind."""

import json
import subprocess
import sys

import pytest
import torch

from probe_projects import Project, bugs
from runbox.errors import InputError
from toolbelt import probes

LANGUAGE_MODEL = """
class Mixer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.out = nn.Linear(dim, dim)

    def forward(self, h, table):
        assert table.shape == (h.size(1), 5, 2)
        return self.out(h) * table.sum((1, 2))[:, None]


class Talker(nn.Module):
    def __init__(self, vocab_size, dim):
        super().__init__()
        self.embed, self.mixer = nn.Embedding(vocab_size, dim), Mixer(dim)
        self.head = nn.Linear(dim, vocab_size)
        self.register_buffer("table", None)

    def allocate(self, max_len):
        self.table = torch.linspace(-1, 1, max_len * 10).view(max_len, 5, 2)

    def forward(self, tokens, targets=None):
        logits = self.head(self.mixer(self.embed(tokens), self.table[: tokens.size(1)]))
        if targets is None:
            return logits
        return nn.functional.cross_entropy(logits.softmax(-1).flatten(0, 1), targets.flatten())

    def generate(self, tokens, use_cache=False):
        return self(tokens[:, -1:] if use_cache else tokens)[:, -1]

    def shrink(self):
        self.head = torch.nn.functional(self.head)

    def save(self, path):
        torch.save(self.state_dict(), path)
"""
TRAINING_PARTS = """
class Linear(torch.optim.lr_scheduler.LRScheduler):
    def __init__(self, optimizer, total_steps):
        self.total_steps = total_steps
        super().__init__(optimizer)

    def get_lr(self):
        return [lr * (1 - self.last_epoch / (self.total_steps - 2)) for lr in self.base_lrs]


class Windows(torch.utils.data.Dataset):
    def __init__(self, data: torch.Tensor, window_size):
        self.data, self.window_size = data, window_size

    def __len__(self):
        return len(self.data)

    def __getitem__(self, i):
        return self.data[i : i + self.window_size]


class Batches(torch.utils.data.Sampler):
    def __init__(self, dataset, batch_size):
        self.count, self.batch_size = len(dataset), batch_size

    def __len__(self):
        return self.count // self.batch_size

    def __iter__(self):
        return (part.tolist() for part in torch.arange(self.count).split(self.batch_size))


def collate(batch):
    labels = torch.tensor([label for _, label in batch])
    texts = sorted((text for text, _ in batch), key=len)
    return nn.utils.rnn.pad_sequence(texts, batch_first=True), labels


class Coin(torch.distributions.Bernoulli):
    def total(self, actions):
        return super.log_prob(actions).sum(-1)

    def likeliest(self):
        return torch.round(self.probs)
"""


@pytest.fixture
def project(shared_folder):
    return Project(shared_folder).emptied()


def targets(data):
    return {target["name"]: target for target in data["targets"]}


def faulty_lines(data, source):
    lines = source.read_text().splitlines()
    return {bug["tests"][0].split("::")[0]: lines[bug["line"] - 1].strip() for bug in bugs(data)}


def test_layers_get_their_parents_call_and_methods_are_run_or_listed(project):
    source = project.write("model.py", LANGUAGE_MODEL)
    result = project.report()
    mixer, talker = targets(result.data).values()
    assert mixer["example"]["origin"] == "observed"
    assert mixer["example"]["call"] == "h=torch.randn(batch, length, 12), table=torch.randn(length, 5, 2)"
    assert (mixer["not_run"], talker["not_run"]) == ([], ["save"])
    assert result.text.startswith("3 bugs, no warning; 2 of 2 targets exercised, 1 only in part; 7% of their")
    found = faulty_lines(result.data, source)
    assert "logits.softmax" in found["TestTalkerWithTargets"]
    assert "use_cache" in found["TestTalkerGenerate"]
    assert "functional(self.head)" in found["TestTalkerShrink"]


def test_one_method_can_be_named_and_given_an_example(project):
    project.write("model.py", LANGUAGE_MODEL)
    example = (
        '[Talker]\nsetup = "model.allocate(16)"\n[Talker.generate]\ncall = "torch.randint(9, (batch, 4))"'
    )
    project.write("tests/examples.toml", example, header="")
    (talker,) = project.report("model.py::Talker.generate").data["targets"]
    assert (talker["exercised"], talker["example"]["call"]) == (True, "tokens=torch.randint(9, (batch, 4))")
    suite = (project.folder / "tests/test_model_talker_generate.py").read_text()
    assert (suite.count("(Table)"), "model.allocate(16)" in suite) == (1, True)


def test_what_a_training_loop_drives_is_held_to_its_contract(project):
    source = project.write("model.py", TRAINING_PARTS)
    data = project.report().data
    assert faulty_lines(data, source) == {
        "TestLinear": "return [lr * (1 - self.last_epoch / (self.total_steps - 2)) for lr in self.base_lrs]",
        "TestWindows": "return len(self.data)",
        "TestBatches": "return self.count // self.batch_size",
        "TestCollate": "texts = sorted((text for text, _ in batch), key=len)",
        "TestCoinTotal": "return super.log_prob(actions).sum(-1)",
    }


def test_a_failure_is_a_question_on_guessed_inputs_and_a_bug_on_the_projects_own(project):
    project.write("model.py", "def blend(a, b, c):\n    return torch.sqrt(a * a + b * b + c * c)")
    (finding,) = project.report().data["findings"]
    assert (finding["severity"], "a guess" in finding["question"]) == ("warning", True)
    own = "from model import blend\n\ndef test_it():\n    assert blend(*torch.randn(3, 64, 6)).all()"
    project.write("tests/test_own.py", own)
    data = project.report().data
    assert data["targets"][0]["example"]["call"].startswith("a=torch.randn(batch, ")
    assert [finding["severity"] for finding in data["findings"]] == ["bug"]


def test_an_early_return_is_no_example_and_skipped_files_are_listed(project):
    guarded = "def odd(x):\n    if x.dim() < 9:\n        return x\n    y = torch.relu(x)\n    return y"
    project.write("src/net/model.py", guarded)
    project.write("src/net/plain.py", "def f(): ...", header="")
    project.write("src/net/script.py", "print(torch.ones(1))")
    result = project.report(".")
    assert "early return" in targets(result.data)["odd"]["reason"]
    assert [one["file"].rpartition("/")[2] for one in result.data["skipped"]] == ["plain.py", "script.py"]
    assert result.exit_code == 3


def test_a_function_that_takes_a_model_gets_the_one_that_has_what_it_asks_for(project):
    code = """
        class Words(nn.Embedding):
            def last_row(self):
                return self.weight[-1]

        def shifted(model, tokens):
            return torch.relu(model(tokens) + model.last_row())
    """
    project.write("model.py", code)
    shifted = targets(project.report().data)["shifted"]
    assert (shifted["exercised"], shifted["example"]["call"][:12]) == (True, "model=Words(")


def test_what_the_caller_owns_or_the_first_batch_sets_is_not_held_against_the_code(project):
    code = """
        class Attend(nn.Module):
            def forward(self, x, dropout):
                return dropout(x)

        class Gated(nn.Module):
            def __init__(self, gate):
                super().__init__()
                self.gate = gate

            def forward(self, x):
                return x * self.gate

        class Whiten(nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.shift = nn.Parameter(torch.zeros(dim))
                self.register_buffer("ready", torch.tensor(False))

            def forward(self, x):
                if not self.ready:
                    self.shift.data.copy_(x.detach().flatten(0, -2).mean(0))
                    self.ready.fill_(True)
                return x - self.shift
    """
    project.write("model.py", code)
    examples = """
        Attend.call = "torch.randn(batch, 4), nn.Dropout()"
        Gated.build = "(torch.rand(12) > 0.5).float()"
    """
    project.write("tests/examples.toml", examples, header="")
    data = project.report().data
    assert ([one["exercised"] for one in data["targets"]], bugs(data)) == ([True] * 3, [])


def test_an_option_that_needs_other_inputs_an_earlier_call_or_a_companion_is_no_bug(project):
    code = """
        class Blend(nn.Module):
            def __init__(self, halve=True):
                super().__init__()
                self.halve = halve

            def forward(self, x):
                if self.halve:
                    left, right = x.tanh(), x.relu()
                else:
                    left, right = x
                return left + right

        class Centre(nn.Module):
            def forward(self, x, undo=False):
                if undo:
                    return x + self.level
                self.level = x.mean(-1, keepdim=True)
                return x - self.level

        class Readout(nn.Module):
            def __init__(self, dim, dropout=0.1, noisy=False):
                super().__init__()
                if noisy:
                    self.last = nn.Sequential(nn.Dropout(dropout), nn.Linear(dim, dim))
                else:
                    self.last = nn.Linear(dim, dim)

            def forward(self, x):
                return self.last(x)
    """
    project.write("model.py", code)
    data = project.report().data
    assert ([one["exercised"] for one in data["targets"]], bugs(data)) == ([True] * 3, [])


def test_complex_weights_a_new_weight_and_masked_scores_are_no_bugs(project):
    code = """
        class Spectral(nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.mix = nn.Linear(dim, dim, dtype=torch.cfloat)

            def forward(self, x):
                return self.mix(torch.fft.fft(x)).real

        def table_like(x):
            return nn.Parameter(torch.ones(x.shape))

        def _hide(scores):
            return scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -torch.inf)

        class Look(nn.Module):
            def forward(self, x):
                scores = _hide(x @ x.mT)
                return scores.softmax(-1) @ x, scores
    """
    project.write("model.py", code)
    data = project.report().data
    assert ([one["exercised"] for one in data["targets"]], bugs(data)) == ([True] * 3, [])


def test_large_inputs_are_a_bug_only_where_a_stable_form_would_help(project):
    code = """
        def root(x):
            return (50 - x).sqrt() + (2 + x.tanh()).log()

        def steep(x):
            return x.exp().sum(-1).log() + (x / 5).exp().sum(-1)

        def avoidable(x):
            return x.exp().sum(-1).log()
    """
    project.write("model.py", code)
    assert [finding["target"] for finding in bugs(project.report().data)] == ["avoidable"]


def test_a_layer_is_given_the_part_from_another_file_that_its_parent_gives_it(project):
    project.write("parts.py", "class Gain(nn.Module):\n    def forward(self, x, by):\n        return x * by")
    wrapper = """
        class Wrapper(nn.Module):
            def __init__(self, inner):
                super().__init__()
                self.inner = inner

            def forward(self, x):
                return self.inner(x, by=2)
    """
    project.write("wrapper.py", wrapper)
    parent = """
        from parts import Gain
        from wrapper import Wrapper

        class Net(nn.Sequential):
            def __init__(self, dim):
                super().__init__(nn.Linear(dim, dim), Wrapper(Gain()))
    """
    project.write("net.py", parent)
    found = targets(project.report(".").data)["Wrapper"]
    assert (found["exercised"], found["example"]["build"]) == (
        True,
        "Wrapper(inner=imported('parts:Gain')())",
    )


def test_a_notebooks_definitions_are_tested_at_their_own_lines(project):
    cells = [
        ["%matplotlib inline\n", "import torch\n", "GAIN = 2"],
        ["def louder(x):\n", "    x *= GAIN\n", "    return torch.relu(x)\n", "data = open('absent').read()"],
    ]
    text = json.dumps({"cells": [{"cell_type": "code", "source": lines} for lines in cells]}, indent=1)
    notebook = project.write("study.ipynb", text, header="")
    data = project.report("study.ipynb", mutation=True).data
    assert faulty_lines(data, notebook) == {"TestLouder": r'"    x *= GAIN\n",'}
    command = [sys.executable, "-m", "pytest", "-q", "-k", "leaves_its_inputs", "tests"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)
    assert "The call changes the caller's x." in done.stdout


def test_of_a_script_only_what_its_targets_need_is_run(project):
    options = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("data")
        parser.add_argument("--gain", default=2)
        options = parser.parse_args()
        open("/absent/log", "w")
    """
    project.write("settings.py", options, header="")
    training = """
        from settings import options

        def louder(x):
            return torch.relu(x) * options.gain

        sgd = torch.optim.SGD(nn.Linear(2, 2).parameters())
        sgd.step()
    """
    project.write("train.py", training)
    with_main = """
        class Head(nn.Linear):
            def __init__(self):
                super().__init__(width, 2)

        if __name__ == "__main__":
            words = "a b c d e".split()
            width = len(words)
            log = open("ran", "w")
    """
    project.write("model.py", with_main)
    head, louder = targets(project.report(".").data).values()
    assert (head["exercised"], head["example"]["call"]) == (True, "input=torch.randn(batch, length, 5)")
    assert (louder["exercised"], "Only the definitions" in louder["reason"]) == (True, True)
    command = [sys.executable, "-m", "pytest", "-q", "-k", "pinned", "tests"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)
    assert (done.returncode, (project.folder / "ran").exists()) == (0, False)


def test_settings_and_helpers_come_from_the_project_and_packed_inputs_are_taken_apart(project):
    project.write("flags.py", 'def add(parser):\n    parser.add_argument("--cell-kind", default="GRU")')
    project.write("spaces.py", "class Ball:\n    def project(self, x):\n        return x.tanh()")
    code = """
        class Reader(nn.Module):
            def __init__(self, configs):
                super().__init__()
                self.cell = getattr(nn, configs.cell_kind)(configs.model.dim, 9, num_layers=2)

            def forward(self, x, hidden):
                return self.cell(x, hidden)

        class Spread(nn.Module):
            def __init__(self, space, **kwargs):
                super().__init__()
                self.space, self.mix = space, nn.Linear(kwargs["dim"], 2)

            def forward(self, graph):
                x, adj = graph
                return self.space.project(self.mix(x)[adj._indices()[0]])

        class Joined(nn.Linear):
            def __init__(self):
                super().__init__(101, 2)

            def forward(self, noise, labels):
                return super().forward(torch.cat([noise, labels.long()[:, None]], 1))
    """
    project.write("model.py", code)
    reader, spread, joined = project.report().data["targets"]
    assert [one["exercised"] for one in (reader, spread, joined)] == [True] * 3
    assert "cell_kind='GRU', model=SimpleNamespace(dim=12)" in reader["example"]["build"]
    assert "hidden=torch.randn(2, batch, 9)" in reader["example"]["call"]
    assert spread["example"]["build"] == "Spread(space=imported('spaces:Ball')(), dim=12)"
    assert spread["example"]["call"].endswith(", 12), torch.rand(batch, batch).to_sparse())")
    assert "noise=torch.randn(batch, 100)" in joined["example"]["call"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="With a GPU, nothing has to stand in for one.")
def test_code_that_insists_on_a_gpu_is_told_so_and_still_tested(project):
    project.write("model.py", "def shifted(x):\n    x += 1\n    return torch.relu(x).cuda()")
    data = project.report().data
    assert sorted(bug["kind"] for bug in bugs(data)) == ["dtype-or-device", "input-mutation"]
    assert data["targets"][0]["exercised"]


def test_a_call_that_a_program_never_makes_or_a_name_alone_gives_a_question(project):
    code = """
        class Policy(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc = nn.Linear(4, 2)

            def forward(self, x):
                return self.fc(x).softmax(0)

        def shifted(x):
            return x + torch.ones(x.shape[-1], device=x.device)

        def squash(x):
            return torch.tanh(x) + 1
    """
    project.write("model.py", code)

    def grades():
        return {finding["target"]: finding["severity"] for finding in project.report().data["findings"]}

    assert grades() == {"Policy": "bug", "shifted": "bug", "squash": "warning"}
    project.write("train.py", 'if __name__ == "__main__":\n    optimizer.step()')
    assert grades() == dict.fromkeys(["Policy", "shifted", "squash"], "warning")


def test_what_fails_for_the_sake_of_our_own_guess_is_no_bug(project):
    code = """
        class Projected(nn.Module):
            def __init__(self, attention, dim):
                super().__init__()
                self.attention, self.q, self.k = attention, nn.Linear(dim, dim), nn.Linear(dim, dim)

            def forward(self, x):
                return self.attention(self.q(x), self.k(x))

        class MyLayerNorm(nn.Module):
            "A layer norm for seasonal parts."

            def __init__(self, dim):
                super().__init__()
                self.norm = nn.LayerNorm(dim)

            def forward(self, x):
                return self.norm(x) - 0.5 * self.norm(x).mean(1, keepdim=True)

        class Gated(nn.Module):
            def __init__(self, gated=False):
                super().__init__()
                self.gated = gated

            def forward(self, x):
                if self.gated:
                    gate = torch.ones(x.shape[-1], dtype=x.dtype)
                    return x * (gate.cuda() if x.is_cuda else gate)
                return x.tanh()

        def hinge_loss(x, reduction="mean"):
            loss = torch.relu(1 - x)
            return loss.mean() if reduction == "mean" else loss

        def cross_entropy(logits, target, smoothing=True):
            log_p = logits.log_softmax(-1)
            share = 0.2 * smoothing
            return (1 - share) * nn.functional.nll_loss(log_p, target) - share * log_p.mean()

        class Centres(nn.Module):
            def __init__(self, dim, use_gpu=True):
                super().__init__()
                self.centres = nn.Parameter(torch.randn(dim).cuda() if use_gpu else torch.randn(dim))

            def forward(self, x):
                return x - self.centres
    """
    project.write("model.py", code)
    data = project.report().data
    assert ([one["exercised"] for one in data["targets"]], bugs(data)) == ([True] * 6, [])


def test_scripts_above_a_models_folder_show_the_project_to_be_a_program(project):
    project.write("models/shift.py", "def shifted(x):\n    return torch.relu(x) + torch.ones(x.shape[-1])")
    assert {bug["kind"] for bug in bugs(project.report("models/shift.py").data)} == {"dtype-or-device"}
    project.write("train.py", 'if __name__ == "__main__":\n    optimizer.step()')
    assert {one["severity"] for one in project.report("models/shift.py").data["findings"]} == {"warning"}


def test_unfilled_weights_are_a_question_where_every_model_is_loaded(project):
    code = """
        class Mixer(nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.weight = nn.Parameter(torch.empty(dim, dim))

            def forward(self, x):
                return x @ self.weight
    """
    project.write("model.py", code)
    project.write("serve.py", 'if __name__ == "__main__":\n    model.load_state_dict(saved)')
    findings = project.report().data["findings"]
    assert [(one["severity"], one["kind"]) for one in findings] == [("warning", "initialisation")]


def test_a_file_is_tested_though_its_package_fails_and_a_folded_batch_is_seen(project):
    project.write("net/__init__.py", "import not_installed_anywhere", header="")
    code = """
        class Swap(nn.Module):
            def __init__(self, *dims, scale=2):
                super().__init__()
                self.dims, self.scale = dims, scale

            def forward(self, x):
                return x.transpose(*self.dims) * self.scale

        class Mix(nn.Linear):
            def forward(self, x):
                return super().forward(x).cumsum(1)

        class Patches(nn.Module):
            def __init__(self):
                super().__init__()
                self.mix = Mix(4, 4)

            def forward(self, x):
                "x: (batch, 24)"
                return self.mix(x.view(-1, 3, 4)).view(len(x), -1)
    """
    project.write("net/layers.py", code)
    data = project.report("net/layers.py").data
    assert ([one["exercised"] for one in data["targets"]], data["findings"]) == ([True] * 3, [])
    assert targets(data)["Mix"]["example"]["call"].startswith("x=torch.randn(batch, ")


def test_a_compiled_module_is_called_and_a_runaway_guess_costs_only_its_try(project):
    code = """
        class Reward(torch.jit.ScriptModule):
            def __init__(self, dim):
                super().__init__()
                self.fc = nn.Linear(2 * dim, 1)

            @torch.jit.script_method
            def forward(self, belief, state):
                return self.fc(torch.cat([belief, state], -1))

        def coins(B, T):
            return torch.rand((B, T)) > 0.5

        def greedy(x):
            return torch.relu(x) + len(bytearray(5 * 2**30))
    """
    project.write("model.py", code)
    data = project.report().data
    assert targets(data)["Reward"]["exercised"]
    assert targets(data)["coins"]["example"]["call"].startswith("B=length")
    assert bugs(data) == []
    if sys.platform == "linux" and not torch.cuda.device_count():
        assert "MemoryError" in targets(data)["greedy"]["reason"]


def test_inputs_that_mean_nothing_and_docs_about_something_else_give_no_bug(project):
    code = '''
        class Picked(nn.Module):
            def __init__(self, dim, dropout=0.1):
                super().__init__()
                self.drop, self.fc = nn.Dropout(dropout), nn.Linear(dim, 2)

            def forward(self, x):
                return self.fc(self.drop(x[x[..., 0] == 17]))

        class Folded(nn.Module):
            def __init__(self, vocab_size, dim):
                super().__init__()
                self.embed = nn.Embedding(vocab_size, dim)

            def forward(self, ids):
                return self.embed(ids.view(-1, *ids.shape[-2:])).sum(2).cumsum(1)

        class Head(nn.Module):
            def __init__(self, linear):
                super().__init__()
                self.out = nn.Linear(linear.in_features, linear.out_features)
                self.out.weight = linear.weight  # tied

            def forward(self, x):
                return self.out(x)

        def overlap_loss(scores, truth, per_image=False):
            """scores: (B, C, H, W), where a network gives outputs of size (B, H, W) for one class.
            truth: (B, C, H, W)
            per_image: compute it per image
            """
            axes = (1, 2, 3) if per_image else (0, 1, 2, 3)
            return ((scores * truth).sum(axes) / (1 + truth.square().sum(axes))).mean()

        def stretched(freqs, limits):
            kept = [f if f < limits["low"] else f / limits["factor"] for f in freqs]
            return torch.tensor(kept, dtype=freqs.dtype, device=freqs.device)

        class Edges(torch.utils.data.Dataset):
            def __init__(self, triples):
                self.pairs = [(head, tail) for head, _, tail in triples]

            def __len__(self):
                return len(self.pairs)

            def __getitem__(self, index):
                return torch.tensor(self.pairs[index])
    '''
    project.write("model.py", code)
    data = project.report().data
    assert ([one["exercised"] for one in data["targets"]], bugs(data)) == ([True] * 6, [])


def test_arguments_that_are_handed_on_or_only_look_optional_are_found(project):
    code = """
        class Stage(nn.Module):
            def forward(self, x):
                "For subclasses to fill in."

        class Trend(Stage):
            def forward(this, x, trend=None):
                return trend + x.tanh()

        def conv(dims, *args, **kwargs):
            if dims == 1:
                return nn.Conv1d(*args, **kwargs)
            if dims == 2:
                return nn.Conv2d(*args, **kwargs)
            raise ValueError(dims)

        class Pick(torch.autograd.Function):
            @staticmethod
            def forward(ctx, table, side):
                assert table.shape == (side[0], 2, side[1])
                return table * 2

            @staticmethod
            def backward(ctx, grad):
                return grad * 2, None

        class Digits(nn.Module):
            def __init__(self, args):
                super().__init__()
                self.kind = args.head_kind
                if self.kind != "dense":
                    raise ValueError("unknown")
                self.conv, self.head = nn.Conv2d(1, 2, 4, stride=4), nn.Linear(98, 5)

            def forward(self, x):
                return self.head(self.conv(x).view(-1, 98))

        class Stack(nn.Module):
            def __init__(this, dim):
                super().__init__()
                this.cells = nn.ModuleList(nn.GRUCell(dim, dim) for _ in range(3))

            def forward(self, x, hidden):
                for depth, cell in enumerate(self.cells):
                    x = cell(x, hidden[depth])
                return x * Pick.apply(x.new_ones(19, 2, 21), (19, 21)).mean()
    """
    project.write("model.py", code)
    targets = {one["name"]: one for one in project.report().data["targets"]}
    assert {name: one["exercised"] for name, one in targets.items()} == dict.fromkeys(
        ["Trend", "conv", "Pick", "Digits", "Stack"], True
    )
    assert targets["Stack"]["example"]["call"].count("torch.randn(batch, 12)") == 4


def test_what_the_code_does_on_purpose_is_no_bug(project):
    code = """
        import torch.nn.functional as F

        def refresh(weight, estimates):
            estimates[:] = F.normalize(estimates + weight, dim=-1)
            return (weight * estimates).sum(-1)

        def loss_hinge_dis(dis_fake, dis_real):
            return F.relu(1 - dis_real).mean(), F.relu(1 + dis_fake).mean()

        class Counting:
            def __init__(self, size):
                self.register_buffer("seen", torch.zeros(size))

        class Counted(nn.Linear, Counting):
            pass

        class Deep(nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.norms = nn.ModuleList(nn.BatchNorm1d(dim) for _ in range(9))

            def forward(self, x):
                for norm in self.norms:
                    x = norm(x * 1e6)
                return x

        class Switching(nn.Module):
            def __init__(self, dim):
                super().__init__()
                self.fc, self.drop = nn.Linear(dim, dim), nn.Dropout(0.5)

            def tie(self, weight):
                self.fc.weight = weight

            def forward(self, x, frozen=False):
                if frozen:
                    self.eval()
                else:
                    self.train()
                return self.drop(self.fc(x))
    """
    project.write("model.py", code)
    assert [(bug["target"], bug["message"]) for bug in bugs(project.report().data)] == []


@pytest.mark.slow
def test_a_folder_that_holds_only_a_script_can_be_watched(project):
    script = """
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
        for _ in range(30):
            model(torch.randn(16, 2)).square().mean().backward()
            optimizer.step()
    """
    project.write("train.py", script)
    result = probes.report_findings(project.context, path=".", mutation=False, run=["python train.py"])
    assert [bug["kind"] for bug in bugs(result.data)] == ["gradients-never-zeroed"]
    (warning,) = (finding for finding in result.data["findings"] if finding["severity"] == "warning")
    shown = result.view.replace("\\", "")
    assert all(text in shown for text in ("### Warnings", warning["kind"], warning["example"]))
    with pytest.raises(InputError, match=r'add --run "python train\.py"'):
        probes.report_findings(project.context, path=".")


def test_a_watched_command_gives_findings_and_examples(project):
    project.write("model.py", LANGUAGE_MODEL.partition("class Talker")[0])
    script = """
        from model import Mixer

        mixer = Mixer(6)
        optimizer = torch.optim.SGD(mixer.parameters(), lr=0.01)
        for _ in range(30):
            mixer(torch.randn(16, 11, 6), torch.randn(11, 5, 2)).square().mean().backward()
            optimizer.step()
    """
    project.write("train.py", script)
    result = probes.report_findings(project.context, path="model.py", mutation=False, run=["python train.py"])
    assert result.data["targets"][0]["example"]["build"] == "Mixer(dim=6)"
    assert [bug["file"] for bug in bugs(result.data)] == [str(project.folder / "train.py")]
    assert "Evidence" in result.view


def test_the_answer_claims_no_check_that_a_large_network_was_spared(project):
    code = """
        class Wide(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(1400, 1400)

            def forward(self, x):
                return self.layer(x).tanh()
    """
    project.write("model.py", code)
    view = project.report().view
    assert "only the quick checks ran" in view
    assert "backward gives finite gradients" in view
    assert "finite differences" not in view

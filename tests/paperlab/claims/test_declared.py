"""What a model's reading may do to the claims file, and what it may not."""

import pytest

from paperlab import readiness
from paperlab.claims import store
from paperlab.claims.schema import Command, Output
from paperlab.declaring import entries
from paperlab.declaring.claims import declared
from paperlab.drafting.draft import write_draft
from paperlab.measuring.measurer import Measurer
from paperlab.sources.texts import Texts
from runbox.errors import InputError
from written_papers import outputs_of, plan_of

PLAN = """
| Model | Test accuracy |
|---|---|
| MLP | 68.0 ± 2 |
| CNN | 94.0 |
| GRU | 94.0 |

We expect CNN > MLP.

```
python download.py
python a.py
python b.py
```
"""


@pytest.fixture
def folder(tmp_path):
    write_draft(Texts(tmp_path), plan_of(tmp_path, PLAN), {})
    return tmp_path


def claim(folder, name, paper, **more):
    quote = "| MLP | 68.0 ± 2 |" if paper == 68 else "| CNN | 94.0 |"
    return declared({"name": name, "paper": paper, "quote": quote, **more}, Texts(folder), None)


def test_an_error_bar_is_the_one_that_the_source_gives(folder):
    assert claim(folder, "a", 68).error == 2
    with pytest.raises(InputError, match="no error bar of 68"):
        claim(folder, "a", 68, error=68)


def test_renaming_keeps_the_relations_and_hides_no_claim(folder):
    entries.set_claims(folder, [claim(folder, "mlp", 68), claim(folder, "CNN accuracy", 94)], ())
    write_draft(Texts(folder), plan_of(folder, PLAN), {})
    claims = store.load(folder).claims
    assert [relation.terms for relation in claims.relations] == [("CNN accuracy", "mlp")]
    assert [(one.name, one.paper) for one in claims.omissions] == [("GRU: Test accuracy", 94)]


def test_a_models_claim_that_the_user_edits_is_the_users(folder):
    output = {"file": "stdout", "key": "acc"}
    entries.set_claims(folder, [claim(folder, "mlp", 68, output=output)], ())
    store.accept(folder)
    assert store.load(folder).claims.claims[0].origin == "model"
    path = folder / store.CLAIMS_FILE
    path.write_text(path.read_text().replace("error = 2", "error = 3").replace('"acc"', '"mine"'))
    entries.set_claims(folder, [claim(folder, "mlp", 68, output=output)], ())
    (kept,) = store.load(folder).claims.claims
    assert (kept.error, kept.output.key) == (3, "mine")


def test_a_model_cannot_drop_the_command_that_a_users_pairing_cites(folder):
    with store.editing(folder) as editor:
        editor.change("claims", 0, output=Output(file="stdout", key="acc", command=2))
    entries.set_commands(folder, ["python c.py"])
    claims = store.load(folder).claims
    assert claims.commands[claims.claims[0].output.command - 1].run == "python b.py"


def test_a_seed_flag_changes_its_own_command_alone(folder):
    entries.propose(folder, "commands", Command(run="python c.py"))
    readiness.apply(folder, [readiness.Remedy("", readiness.SeedFlag("python a.py", "--seed"))])
    claims = store.load(folder).claims
    assert [one.run for one in claims.prepare] == ["python download.py"]
    assert [(one.run, one.origin) for one in claims.commands][::2] == [
        ("python a.py --seed {seed}", "user"),
        ("python c.py", "model"),
    ]


def test_the_best_validation_step_is_read_in_its_own_run(folder):
    scores = [(1, 0.5, 0.6), (2, 0.9, 0.91), (1, 0.2, 0.3), (2, 0.3, 0.31)]
    log = "".join(f"epoch {epoch} val acc {val} test acc {test}\n" for epoch, val, test in scores)
    runs = Measurer({0: outputs_of(folder, {"stdout": log})})
    assert (
        runs.option(claim(folder, "a", 94), Output(file="stdout", key="test acc", by="val acc")).ours == 0.91
    )

import pytest

from paperlab.claims.schema import Relation
from paperlab.judging.relations import judge_relation


def ruling(first, second, error_bar=0.0, **fields):
    relation = Relation(name="a and b", terms=("a", "b"), **fields)
    return judge_relation(relation, {"a": {0: first}, "b": {0: second}}, error_bar)


@pytest.mark.parametrize(
    ("fields", "first", "second", "holds", "reversed_"),
    [
        ({"kind": "order"}, 2, 1, True, False),
        ({"kind": "order"}, 1, 2, False, True),
        ({"kind": "order"}, 1, 1, False, False),
        ({"kind": "order", "bound": "at_least"}, 1, 1, True, False),
        ({"kind": "gap", "value": 38}, 94, 57, True, False),
        ({"kind": "gap", "value": 38}, 88, 58.7, False, False),
        ({"kind": "gap", "value": 38}, 50, 58, False, True),
        ({"kind": "gap", "value": 2, "bound": "at_most"}, 50, 58, True, False),
        ({"kind": "ratio", "value": 100}, 1, 0.0105, True, False),
        ({"kind": "ratio", "value": 100, "bound": "at_least"}, 1, 0.001, True, False),
        ({"kind": "ratio", "value": 100}, 1, 2, False, True),
        ({"kind": "ratio", "value": 100}, 1, 0, None, False),
        ({"kind": "same"}, 61.8, 61.7, True, False),
        ({"kind": "same"}, 61.8, 55, False, False),
        ({"kind": "same", "error_bar": 2}, 31, 32.5, True, False),
    ],
)
def test_rulings(fields, first, second, holds, reversed_):
    found = ruling(first, second, **fields)
    assert (found.holds, found.reversed) == (holds, reversed_)


def test_the_means_decide_and_the_seeds_are_counted():
    relation = Relation(name="a > b", kind="order", terms=("a", "b"))
    found = judge_relation(relation, {"a": {0: 9, 1: 1, 2: 9}, "b": {0: 5, 1: 5, 2: 5}})
    assert (found.holds, found.seeds_holding, found.seeds) == (True, 2, 3)


def test_a_missing_term_is_named():
    found = judge_relation(Relation(name="a > b", kind="order", terms=("a", "b")), {"a": {0: 1}})
    assert (found.holds, found.reason) == (None, "Not measured: b.")

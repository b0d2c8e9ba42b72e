"""The keys `batch`, `require.batch_precision` and `require.corpus_precision`."""

import pytest
from forging import edit_table, refresh_everything

import pava
from pava.contracts.require import Require
from pava.errors import ContractError

COLUMNS = {name: name for name in ("id", "group", "ok", "correct", "week")}


@pytest.mark.parametrize(
    ("require", "floor"),
    [
        ({"precision": 0.9}, 0.8),
        ({"precision": 0.95}, 0.9),
        ({"precision": 0.3}, 0),
        ({"precision": 0.9, "batch_precision": 0}, 0),
    ],
)
def test_a_batch_may_hold_twice_the_phantoms_by_default(require, floor):
    assert Require.model_validate(require).batch_target == floor


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"batch": "weak"}, 'no column "weak"'),
        ({"batch": "week", "problem": {"hidden": ["week"]}}, "would show it in its card"),
        ({"require": {"precision": 0.9, "batch_precision": 0.8}}, "Add `batch: COLUMN`"),
        ({"require": {"precision": 0.9, "corpus_precision": None}}, "is empty"),
        ({"pools": {"override": {"all": {"require": {"corpus_precision": 1}}}}}, "corpus_prec"),
    ],
)
def test_a_key_that_could_ask_nothing_is_refused(corpus, sections, message):
    corpus.write("raw/a.jsonl", [corpus.item(0, week=1)])
    corpus.contract(columns=COLUMNS, **sections)
    with pytest.raises(ContractError, match=message):
        pava.gate()


def test_known_phantoms_ship_and_verify_counts_each_batch_again(corpus):
    items = [corpus.item(n, 1, week=n % 2, correct=n > 1) for n in range(20)]
    corpus.write("raw/a.jsonl", items)
    corpus.contract(
        columns=COLUMNS, batch="week", require={"precision": 0.9, "corpus_precision": 0.9}
    )
    assert (pava.release().funnel.released, pava.verify().faults) == (20, ())
    edit_table("release/lineage/audit.parquet", lambda rows: rows[0].update(batch="2"))
    refresh_everything()
    (fault,) = pava.verify().faults
    assert fault.message == 'pool "a", batch "2" misses its target 0.8'

import json
from pathlib import Path

import jsonschema
import pytest

import pava
from pava.contracts.load import load, read_yaml
from pava.contracts.uses import released_columns
from pava.errors import ContractError

ROOT = Path(__file__).parents[2]
BASE = """\
sources:
  - path: raw/{model}/*.jsonl
columns:
  task: task_id
  reward: {from: info.reward, type: float}
  judge: judge
"""
TRUTH = "truth: {meaning: m, instrument: i, kind: executable, %s}\n"


def loaded(corpus, text):
    corpus.write("contracts/release.yaml", text)
    return load()


@pytest.mark.parametrize(
    ("extra", "line", "cause"),
    [
        ("filter: []\n", 7, 'Did you mean "filters"'),
        ("require:\n  window: [0.5, 1]\n  precison: 0.9\n", 9, 'Did you mean "precision"'),
        ("  more: {from: x, mx: 1}\n", 7, 'Did you mean "max"'),
        ("  task: other\n", 7, 'repeated key "task"'),
        ("pools:\n  pi: 0.5\n", 8, "cannot state or borrow"),
        ("id: [model, tsk]\n", 7, 'Did you mean "task"'),
        ("verifier:\n  name: v\n  accept: rewrd > 0\n", 9, 'Did you mean "reward"'),
        ('verifier: {name: v, accept: judge = "pass"}\n', 7, "single quotes"),
        ("verifier: {name: v}\n", 7, "`accept` is missing"),
        ("require: {precision: 90}\n", 7, "less than or equal to 1"),
        ("require: {precision: .nan}\n", 7, "finite"),
        ("require: {precision: true}\n", 7, "expected a number"),
        ("filters:\n  - {name: a, drop: n_steps > 1}\n", 8, "needs `steps`"),
        ("filters:\n  - {name: a}\n", 8, "exactly one"),
        ("filters:\n  - {name: a, drop: 'true'}\n  - {name: a, drop: 'true'}\n", 9, "earlier"),
        ("steps: m\nfilters:\n  - {name: a, max_tokens: 9}\n", 9, "tokenizer"),
        ("pools:\n  named: {short: 'true'}\n  withhold: [shrot]\n", 9, 'Did you mean "short"'),
        ("waive:\n  - {check: items.valid}\n", 8, "`reason` is missing"),
        ("  a: {expr: b + 1}\n  b: {expr: a + 1}\n", 7, "computed from each other"),
        ("  n_steps: count\n", 7, "built in"),
        ("  whole: run\nsteps: run.messages\n", 7, "steps' text a second time"),
        (
            "problem:\n  gates:\n  - {name: a, overlaps: {path: e, field: q, columns: t}}\n",
            9,
            '"t"',
        ),
        ("format: 2\n", 7, "Upgrade PAVA"),
        ("\tid: task\n", 7, "not valid YAML"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(corpus, extra, line, cause):
    with pytest.raises(ContractError) as caught:
        loaded(corpus, BASE + extra)
    assert str(caught.value).startswith(f"contracts/release.yaml:{line}: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize("text", ["", "# nothing\n", "- a\n", "a: &x [*x]\n", "a: 1\n---\nb: 2\n"])
def test_what_is_no_contract_exits_2(corpus, text):
    corpus.write("contracts/release.yaml", text)
    result = corpus.run("check")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: contracts/release.yaml")


@pytest.mark.parametrize("key", ["ranking", "studies", "schema", "when_rho_above"])
def test_a_requirement_that_was_left_empty_is_refused(corpus, key):
    corpus.contract(require={"precision": 0.9, key: None})
    assert f"`{key}` is empty" in corpus.run("lint").stderr


@pytest.mark.parametrize(
    "section",
    [
        lambda own: {"problem": {"verification": own}},
        lambda own: {"problem": {"gates": [{"name": "a", "leaks": {"canaries": own}}]}},
        lambda own: {"filters": [{"name": "a", "leaks": {"paths": own}}]},
    ],
)
@pytest.mark.parametrize("text", ["tests/hidden, gold.patch", "tests/hidden\ngold.patch"])
def test_two_texts_that_would_be_sought_as_one_open_but_pass_no_gate(corpus, section, text):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract(**section(text))
    assert corpus.run("ingest").exit_code == 0
    for command in ("gate", "release"):
        result = corpus.run(command)
        assert result.exit_code == 2 and "Write a list" in result.stderr
    corpus.contract(**section([text]))
    assert pava.lint() == ()


def test_names_keep_their_spelling(corpus):
    extra = "version: 1.10\nverifier: {name: no, version: 2024-11-20, accept: reward > 0}\n"
    contract = loaded(corpus, BASE + extra + "pools: {by: model, withhold: [007]}\n").contract
    assert (contract.version, contract.pools.withhold) == ("1.10", ("007",))
    assert (contract.verifier.name, contract.verifier.version) == ("no", "2024-11-20")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_contract_saved_on_windows(corpus, encoding):
    clean = loaded(corpus, BASE + "name: naïve\n").contract
    text = (BASE + "name: naïve\n").replace("\n", "\r\n").encode(encoding)
    assert loaded(corpus, text).contract == clean


def test_an_override_inherits_what_it_does_not_say(corpus):
    extra = (
        "verifier: {name: v, accept: judge = 'pass'}\nrequire: {precision: 0.9, max_invalid: 0.1}\n"
        + TRUTH % "known: reward > 0"
        + "pools:\n  by: model\n  override:\n"
        + "    big: {verifier: {name: w}, truth: {labels: l.csv}, require: {precision: 0.99}}\n"
    )
    contract = loaded(corpus, BASE + extra).contract
    assert contract.verifier_for("big").accept == "judge = 'pass'"
    assert (contract.truth_for("big").known, contract.truth_for("big").meaning) == (None, "m")
    big, small = contract.require_for("big"), contract.require_for("small")
    assert (big.precision, big.max_invalid, small.precision) == (0.99, 0.1, 0.9)


def test_columns_that_only_truth_reads_are_not_released(corpus):
    extra = "  won: {expr: reward > 0}\nverifier: {name: v, accept: judge = 'pass'}\n"
    contract = loaded(corpus, BASE + extra + TRUTH % "known: won AND judge = 'pass'").contract
    assert released_columns(contract) == ("model", "task", "judge")


def test_another_contract_has_its_own_outputs(corpus, monkeypatch):
    default = loaded(corpus, BASE)
    corpus.write("contracts/strict.yaml", BASE)
    monkeypatch.chdir(corpus.root.parent)
    other = load(corpus.root / "contracts/strict.yaml")
    assert other.root == default.root
    for folder in ("audit_dir", "lineage_dir", "release_dir"):
        assert getattr(other, folder) != getattr(default, folder)


def test_lint_reads_no_data(corpus):
    corpus.contract()
    assert pava.lint() == ()
    corpus.contract(truth=None)
    assert "`truth` is missing" in corpus.run("lint").stdout
    corpus.contract(waive=[{"check": "filters.windw", "reason": "r"}])
    assert 'Did you mean "filters.window"' in corpus.run("lint").stderr
    corpus.contract(filters=[{"name": "mine", "run": "checks/none.py:trim"}])
    assert corpus.run("lint", "contracts/release.yaml").exit_code == 2


def test_the_published_schema_is_current_and_fits_contracts(corpus):
    schema = json.loads((ROOT / "schemas/contract.schema.json").read_text("utf-8"))
    assert json.loads(corpus.run("lint", "--schema").stdout) == schema, "run `make schemas`"
    for path in ROOT.glob("contracts/*.yaml"):
        jsonschema.validate(read_yaml(path.read_text("utf-8"), path.name)[0], schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sources": [{"pth": "x"}]}, schema)

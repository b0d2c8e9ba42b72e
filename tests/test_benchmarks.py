"""Every benchmark runs at a tiny size. Its results are checked, and never its times."""

import json
import re
import runpy
import subprocess
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from pava.cli import main

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
RUN_ELSEWHERE = {"corpora.py", "generate.py", "peers.py", "verifier_claims.py"}
"""compare.py runs the first three, and features/studies/test_chance.py the last."""


def run(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows(table):
    """The cells of a Markdown table's body, by the first of each row."""
    lines = (line.strip("| ").split(" | ") for line in table.splitlines()[2:])
    return {first: cells for first, *cells in lines}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("corpora")


def test_no_benchmark_is_left_out():
    tested = set(re.findall(r'"(\w+\.py)"', Path(__file__).read_text("utf-8")))
    assert {path.name for path in BENCHMARKS.glob("*.py")} == tested


def test_the_peers_release_as_many_rows_as_pava(work):
    # The script stops where a peer's count differs.
    assert list(rows(run("compare.py", work, "--only", "tiny", "--runs", 1))) == [
        "cold `pava release`, 300 items",
        "`pava verify` with the replay, 300 items",
        "`pava gate` after new labels, 300 items",
        "`pava gate` after a new threshold, 300 items",
        "`pava ingest` after adding a shard (1 of 8 parsed)",
    ]


def test_a_week_s_release_is_that_of_a_cold_run(work, monkeypatch, capsys):
    def here(command, folder, watch=False):
        done = CliRunner().invoke(main, [*command[3:], "-c", str(folder)], catch_exceptions=False)
        assert done.exit_code == 0
        return 1.0, 0, done.stdout

    monkeypatch.syspath_prepend(BENCHMARKS)
    compare = import_module("compare")
    monkeypatch.setattr(compare, "ARGS", Namespace(work=work, runs=1), raising=False)
    for name, own in {"run": here, "settle": bool, "fast_peers": list}.items():
        monkeypatch.setattr(compare, name, own)
    compare.weekly("weekly-tiny")  # It stops where the releases differ.
    added, same = capsys.readouterr().out.splitlines()
    assert 0 < int(re.search(r"300 items \((\d+)% of the bytes new", added)[1]) < 100
    assert "`pava release` with nothing changed, 300 items" in same


@pytest.fixture
def run_here(monkeypatch, capsys, work):
    """Runs a script, and the commands that it would start, in this process."""
    spawn = subprocess.run

    def started(command, **options):
        if command[1:3] != ["-m", "pava"]:
            return spawn(command, **options)
        done = CliRunner().invoke(main, command[3:], catch_exceptions=False)
        return subprocess.CompletedProcess(command, done.exit_code, done.stdout, done.stderr)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(BENCHMARKS / script), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.setattr(subprocess, "run", started)
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.chdir(work)
    return run


@pytest.mark.parametrize(
    ("script", "size", "commands"),
    [
        ("commands.py", "tiny", 16),
        ("audit_commands.py", "tiny", 13),
        ("study_commands.py", 10, 5),
        ("shapes.py", 0.001, 8),
    ],
)
def test_each_command_and_its_twin_finish(work, run_here, script, size, commands):
    # The scripts stop where a command fails or cannot run.
    assert len(rows(run_here(script, work, size))) == commands


def test_selection_is_measured_without_its_peer():
    said = run("selection.py", "--size", 300, "--budget", 100, "--audits", 2, "--calibration", 2)
    assert said.count("%") == 8 + 5


def test_no_converter_s_row_is_matched_wrongly(tmp_path, data):
    # The script stops where one is, or where the loss in the window is not the converter's.
    tau = data / "tau-bench/sierra/gpt-4o-airline.json"
    table = rows(run("pipelines.py", tmp_path, "--tau", tau, "--items", 8))
    assert len(table) == 10 and table["flat"][:2] == ["8 matched", "0"]
    assert table["flat, a quarter missing"][0].startswith("6 matched")


def test_a_trace_finds_its_raw_bytes():
    said = run("trace.py", "--items", 4000, "--repeats", 1)
    assert 0 < float(re.search(r"release/lineage: ([\d.]+) bytes an item", said)[1]) < 100
    assert "pava trace --current: " in said


def test_the_secret_scan_counts_a_key(tmp_path):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98s1Xk3vLw0Zr" * 8
    lines = ({"text": f"{key}\n-----END RSA PRIVATE KEY-----"}, {"text": "plain words"})
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    said = run("secret_scan.py", tmp_path)
    assert "in 2 items" in said and "fail private-key a.jsonl" in said


def test_every_calibration_runs_and_a_flawless_pool_takes_61_labels():
    lines = map(json.loads, run("calibration.py", "--audits", 1).splitlines())
    found = {row["scenario"]: row for row in lines}
    assert found["cost-1.00"]["labels"] == found["cost-1.00-of-12"]["labels"] == 61
    assert (found["half-false-batch"]["passed"], found["repair"]["passed"]) == (0, 1)


def test_pava_s_side_of_the_comparison_of_estimators(capsys):
    script = runpy.run_path(str(BENCHMARKS / "calibration_peers.py"))
    script["gate"]([], audits=2)
    script["prevalence"]([script["pava_pi"]], audits=20)
    bad, _, _, _, flawless, *intervals = map(json.loads, capsys.readouterr().out.splitlines())
    assert (bad["passed"], flawless["passed"], flawless["labels"]) == (0, 1, 41)
    assert [row["coverage"] >= 0.9 for row in intervals] == [True, True]


def test_a_useful_column_is_suggested_and_noise_is_not():
    designs = ("--design", "noise", "--design", "score of AUROC 0.85")
    table = rows(run("suggestions.py", "--repeats", 3, *designs))
    assert table == {"noise": ["0.0%", "-"], "score of AUROC 0.85": ["100.0%", "100.0%"]}


def test_a_true_ranking_passes_more_often_than_a_shuffled_one():
    table = rows(run("ranking_coverage.py", "--repeats", 3))
    shares = {name: float(cells[-1].rstrip("%")) for name, cells in table.items()}
    assert (
        shares["passed: true ranking, 20 subsets"] > shares["passed: shuffled ranking, 20 subsets"]
    )
    assert shares["covered: contribution"] > 50


def test_what_is_left_of_a_pool_with_a_bad_batch_ships():
    result = json.loads(run("withholding.py", "one-bad-batch", "--audits", 3))
    assert result["missed"] == 0 and 0.7 < result["shipped"] <= 0.75

"""What holds for every command."""

import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest

import pava
from pava.cli import main

ROOT = Path(__file__).parents[2]
COMMANDS, STUDIES = main.commands, main.commands["study"].commands
PAGES = [page for page in ROOT.glob("docs/**/*.md") if page.name != "commands.md"]
EVERY = [*(name for name in COMMANDS if name != "study"), *(f"study {name}" for name in STUDIES)]
OFFLINE = """\
import sys

def refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("network:", event, args, flush=True)
        raise OSError("refused")

sys.addaudithook(refuse)
import pava

assert pava.release().decision == "pass" and pava.verify().exit_code == 0
assert pava.trace("i0000").fate == "released"
"""


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", EVERY)
def test_it_has_an_example_json_a_twin_and_a_page(corpus, command):
    text = corpus.run(*command.split(), "--help").stdout
    assert f"pava {command}" in text and "Example" in text and "--json" in text
    assert callable(attrgetter(command.replace(" ", "."))(pava))
    assert any(f"pava {command}" in page.read_text("utf-8") for page in PAGES)


def test_help_imports_no_data_library():
    code = "import sys; from pava.cli import main; main(['--help'], standalone_mode=False)"
    loaded = python(f"{code}; print(*sys.modules)").split()
    assert "click" in loaded
    assert {"polars", "numpy", "pyarrow", "pandas", "pydantic", "msgspec"}.isdisjoint(loaded)


def test_nothing_reaches_for_the_network(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    rule = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "id"}}
    corpus.write("checks/suite.json", {"name": "s", "expectations": [rule]})
    corpus.contract(require={"precision": 0.9, "expectations": "checks/suite.json"})
    assert python(OFFLINE) == ""


def test_an_error_cannot_start_a_ci_command(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(0, group="x\n::error::\x1b[2J ##[error]")])
    corpus.contract(pools={"by": "group", "withhold": ["other"]})
    said = corpus.run("check").stderr
    assert 'no pool "other"' in said
    assert not any(command in said for command in ("\n::", "\x1b", "##["))


@pytest.mark.parametrize(
    "command",
    [
        "gate -c absent.yaml --contract contracts/release.yaml",
        "label --import ana.csv --import bo.csv",
        "takedown --reason asked --text one --text other",
        "study compare --split fit --split holdout",
    ],
)
def test_an_option_that_takes_one_value_never_drops_another(corpus, command):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract()
    result = corpus.run(*command.split())
    assert result.exit_code == 2 and "more than once" in result.stderr

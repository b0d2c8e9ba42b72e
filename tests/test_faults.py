"""After any fault the last release and all labels are whole, and the next run recovers."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from servers import wait_for

import pava

KILLS = int(os.environ.get("PAVA_TEST_KILLS", "16"))
STAGES = ("ingest", "sample", "label", "release")
TRUTH = {"meaning": "solved", "instrument": "oracle", "kind": "executable"}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and signals")


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


def labels(root):
    return set((root / "audit/labels.csv").read_bytes().splitlines())


@pytest.fixture(scope="module")
def crash():
    command = [sys.executable, "-B", Path(__file__).with_name("crashing.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:

        def at(folder, command, moment):
            print(folder, command, moment, sep="\t", file=server.stdin, flush=True)
            return int(server.stdout.readline())

        yield at


def finish(root, stages):
    with pava.execution(workers=1):
        for stage in stages:
            getattr(pava, stage)(root)


@pytest.mark.parametrize("stage", STAGES)
def test_killed_at_seeded_moments(corpus, crash, tmp_path_factory, stage):
    corpus.write("checks/oracle.py", "def judge(item):\n    return True\n")
    corpus.write("raw/a.jsonl", [corpus.item(n, 1, ok=n > 0) for n in range(4)])
    corpus.contract(truth=TRUTH | {"run": "checks/oracle.py:judge"})
    finish(corpus.root, STAGES)
    previous = files("release")
    corpus.write("raw/b.jsonl", [corpus.item(n, 1, group="b", ok=n > 4) for n in range(4, 8)])
    earlier, later = STAGES[: STAGES.index(stage)], STAGES[STAGES.index(stage) :]
    finish(corpus.root, earlier)

    def copy():
        return shutil.copytree(corpus.root, tmp_path_factory.mktemp("killed"), dirs_exist_ok=True)

    moments = crash(undisturbed := copy(), stage, 0)
    finish(undisturbed, later)
    expected = files(undisturbed / "release")
    assert previous and expected != previous

    for moment in random.Random(stage).choices(range(1, moments), k=KILLS // len(STAGES)):
        while (ended := crash(root := copy(), stage, moment)) > 0:
            moment //= 2  # How often an oracle's labels are saved depends on the clock.
        assert ended == -signal.SIGKILL
        assert files(root / "release") in (previous, expected), moment
        assert labels(corpus.root) <= labels(root), moment
        finish(root, later)
        assert files(root / "release") == expected, moment
        assert not list(root.rglob("*.tmp")), moment


@pytest.fixture
def previous(corpus):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract()
    pava.release()
    corpus.write("raw/a.jsonl", [corpus.item(n) for n in range(400)])
    return files("release")


def test_a_disk_that_fills(corpus, previous):
    pava.gate()
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, hard))
    try:
        result = corpus.run("release")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert (result.exit_code, files("release")) == (2, previous)
    assert "File too large" in result.stderr and "Traceback" not in result.stderr
    assert corpus.run("release").exit_code == 0


def test_a_lineage_that_cannot_be_written_beside_the_data(corpus, previous, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pava.publishing.publish.write_parquet", full)
    result = corpus.run("release")
    assert (result.exit_code, files("release")) == (2, previous)
    assert ".parquet: No space left on device" in result.stderr
    assert not list(Path().glob(".release*"))


def test_a_worker_that_is_killed(corpus, previous):
    corpus.write("checks/f.py", "import os\ndef keep(item):\n    os.kill(os.getpid(), 9)\n")
    corpus.contract(filters=[{"name": "f", "run": "checks/f.py:keep"}])
    with pava.execution(workers=2, block_bytes=50_000):
        with pytest.raises(pava.PavaError, match="a worker process died"):
            pava.release()
        assert files("release") == previous
        corpus.contract()
        assert pava.release().funnel.released == 400


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_kill_ends_the_workers_too(corpus, previous, sent):
    wait = "import time\ndef keep(item):\n    open('in', 'w')\n    time.sleep(99)\n"
    corpus.write("checks/f.py", wait)
    corpus.contract(filters=[{"name": "f", "run": "checks/f.py:keep"}])
    script = (
        "import pava, signal; from pava.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with pava.execution(block_bytes=50_000): main(['release', '--workers', '2'])"
    )
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as process, ExitStack() as end:
        end.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        wait_for(Path("in").exists, "the filter to start")
        assert f"in use by process {process.pid}" in corpus.run("gate").stderr
        (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
        said = process.communicate(timeout=60)[1]  # The workers hold this pipe while they live.
    assert files("release") == previous
    if sent == signal.SIGINT:
        assert (process.returncode, said) == (
            130,
            "Interrupted. Run the command again to resume.\n",
        )
    corpus.contract()
    assert corpus.run("release").exit_code == 0

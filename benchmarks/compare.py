"""Times PAVA beside its peers, and prints the table of docs/reference/performance.md.

Each figure is the median wall time of fresh processes, which take turns so that a busy moment falls
on all alike. Memory is the peak of the proportional set sizes of all of a run's processes.
"""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import sys
import time
from pathlib import Path

import psutil
from corpora import HERE, project

QUIET = {"DVC_NO_ANALYTICS": "1", "GX_ANALYTICS_ENABLED": "false", "HF_HUB_OFFLINE": "1"}
PAVA = [sys.executable, "-m", "pava"]
COLD = {
    "tiny": "300 items",
    "small": "20 MB",
    "1gb": "1 GB",
    "4gb": "4 GB",
    "10gb": "10 GB",
    "short": "0.8 GB of short records",
    "one-file": "1 GB as one file",
    "zst": "1 GB as `.zst`",
    "parquet": "1 GB as Parquet",
    "tau-bench": "1.6 GB of tau-bench runs",
    "1m": "1 million short items",
    "10m": "10 million short items",
    "files": "100,000 files of one short item",
}
WEEKLY = {
    "weekly-tiny": "300 items",
    "weekly": "1.1 GB",
    "weekly-4gb": "4.4 GB",
    "weekly-short": "0.9 GB of short records",
}
WARM = ("1gb", "tiny")
ALONE = ("10gb", "1m", "10m", "files")


def run(command, folder, watch=False):
    """Seconds, peak megabytes and standard output. Watching costs time, so it has its own run."""
    with open(folder / "stdout", "w+") as stdout, open(folder / "stderr", "w") as stderr:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command, cwd=folder, env=os.environ | QUIET, stdout=stdout, stderr=stderr
        )
        while watch and process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            except psutil.Error:
                pass
            time.sleep(0.1)
        if process.wait() not in (0, 3):
            sys.exit(f"{command} failed: see {folder}/stdout and stderr")
        seconds = time.perf_counter() - start
        stdout.seek(0)
        return seconds, peak / 1e6, stdout.read()


def clear(root, *names):
    for name in names:
        shutil.rmtree(root / name, ignore_errors=True)
    os.sync()


def cold_pava(root, watch=False):
    clear(root, ".pava", "lineage", "release", "audit")
    seconds, peak, output = run([*PAVA, "release", "--json"], root, watch)
    return seconds, peak, json.loads(output)["funnel"]["released"]


def peer(name, root):
    clear(root, "out")
    python = ARGS.datatrove if name == "datatrove" else sys.executable
    seconds, _, output = run([python, HERE / "peers.py", name, "raw", "out"], root)
    clear(root, "out")
    return seconds, int(output.split()[-1])


def row(work, ours, peers, peak=None):
    fastest = min((peers[name] for name in ("datatrove", "polars") if name in peers), default=None)
    cells = [
        f"{peers[name]:.1f}" if name in peers else "" for name in ("datatrove", "polars", "usual")
    ]
    ratio = f"{fastest / ours:.2f}×" if fastest else ""
    print(
        "|", " | ".join([work, f"{ours:.1f}", *cells, ratio, f"{peak:,.0f}" if peak else ""]), "|"
    )
    sys.stdout.flush()


def take_turns(root, released, times):
    """Run each peer once more, and add its time to its list."""
    for each in times:
        seconds, rows = peer(each, root)
        # datatrove dedupes within a shard only.
        if rows < released or (rows > released and each != "datatrove"):
            sys.exit(f"{each} released {rows} rows of {root.name}, and PAVA {released}")
        times[each].append(seconds)


def medians(times):
    return {each: statistics.median(own) for each, own in times.items()}


def settle(root):
    """Wait until the inputs are old enough for PAVA to remember their digests."""
    newest = max(path.stat().st_ctime for path in (root / "raw").iterdir())
    time.sleep(max(0, newest + 2.1 - time.time()))


def stored(root):
    """The size of each file of the release, by its content, as DVC or the Hub would store it."""
    files = (path for path in (root / "release").rglob("*") if path.is_file())
    return {hashlib.sha256(path.read_bytes()).digest(): path.stat().st_size for path in files}


def weekly(name):
    """Ten batches with random ids are released, and an eleventh arrives. The peers run on all."""
    root = project(ARGS.work, name)
    last = max((root / "raw").iterdir())
    _, _, released = cold_pava(root)
    whole = stored(root)
    added, same, theirs = [], [], {each: [] for each in fast_peers()}
    for _ in range(ARGS.runs):
        last.rename(root / "aside")
        try:
            cold_pava(root)
        finally:
            (root / "aside").rename(last)
        before = stored(root)
        settle(root)
        for times in (added, same):
            os.sync()
            times.append(run([*PAVA, "release"], root)[0])
            if stored(root) != whole:
                sys.exit(f"the release of {name} is not the one that a cold run gives")
        take_turns(root, released, theirs)
    new = sum(size for digest, size in whole.items() if digest not in before) / sum(whole.values())
    work = f"after one batch is added to ten, {WEEKLY[name]} ({new:.0%} of the bytes new)"
    row(f"`pava release` {work}", statistics.median(added), medians(theirs))
    row(
        f"`pava release` with nothing changed, {WEEKLY[name]}",
        statistics.median(same),
        medians(theirs),
    )
    clear(root, ".pava", "lineage", "release")


def fast_peers():
    return ["datatrove", "polars"] if ARGS.datatrove else ["polars"]


def cold(name):
    root = project(ARGS.work, name, ARGS.tau_bench)
    settle(root)
    _, peak, released = cold_pava(root, watch=True)  # This also warms the page cache.
    names = [] if name in ALONE else fast_peers()
    names += ["usual"] if name in WARM else []
    ours, checks, theirs = [], [], {each: [] for each in names}
    for _ in range(ARGS.runs):
        ours.append(cold_pava(root)[0])
        if name in WARM:
            checks.append(run([*PAVA, "verify", "release"], root)[0])
        take_turns(root, released, theirs)
    peers = medians(theirs)
    row(f"cold `pava release`, {COLD[name]}", statistics.median(ours), peers, peak)
    if name == "10gb":
        times = [run([*PAVA, "gate"], root)[0] for _ in range(ARGS.runs)]
        row("`pava gate` with nothing changed, 10 GB", statistics.median(times), {})
    if name in WARM:
        row(f"`pava verify` with the replay, {COLD[name]}", statistics.median(checks), {})
        peers.pop("usual")
        new_labels(root, peers, COLD[name])
        warm(root, peers, COLD[name])
    if name == "10m":
        sampled_release(root)
    clear(root, ".pava", "lineage", "release", "releases", "audit")


def sampled(root, name, *changes):
    """Writes a contract whose truth comes from a sample, and returns the option that names it."""
    text = (HERE / "release.yaml").read_text()
    labels = f"labels: audit/{name}/sample.csv, show: [correct]"
    for old, new in (("known: correct", labels), ("0.9,", "0.8,"), ("0.01", "0.05"), *changes):
        text = text.replace(old, new)
    (root / f"contracts/{name}.yaml").write_text(text)
    clear(root, f"audit/{name}", f"lineage/{name}")
    return ["-c", f"contracts/{name}.yaml"]


def answers(root, name):
    """The sheet, and its lines once they are answered."""
    sheet = root / f"audit/{name}/sample.csv"
    rows = (line.split(",") for line in sheet.read_text("utf-8-sig").splitlines()[1:])
    return sheet, ["item,truth\n", *(f"{cells[0]},{cells[-1]}\n" for cells in rows)]


def sampled_release(root):
    option = sampled(root, "sampled")
    run([*PAVA, "ingest", *option], root)
    seconds, peak, _ = run([*PAVA, "sample", *option], root, watch=True)
    row("`pava sample`, 10 million indexed items", seconds, {}, peak)
    sheet, lines = answers(root, "sampled")
    sheet.write_text("".join(lines))
    seconds, peak, _ = run([*PAVA, "release", *option], root, watch=True)
    row("`pava release` with that sample", seconds, {}, peak)


def new_labels(root, peers, size):
    option, times = sampled(root, "sampled"), []
    run([*PAVA, "sample", *option], root)
    run([*PAVA, "gate", *option], root)
    sheet, lines = answers(root, "sampled")
    for number in range(1, ARGS.runs + 1):
        sheet.write_text("".join(lines[: len(lines) * number // ARGS.runs]))
        times.append(run([*PAVA, "gate", *option], root)[0])
    row(f"`pava gate` after new labels, {size}", statistics.median(times), peers)
    clear(root, "audit", "lineage/sampled")


def warm(root, peers, size):
    contract, times = root / "contracts/release.yaml", []
    text = contract.read_text()
    try:
        for number in range(ARGS.runs):
            contract.write_text(text.replace("precision: 0.9", f"precision: 0.9{number + 1}"))
            times.append(run([*PAVA, "gate"], root)[0])
    finally:
        contract.write_text(text)
    row(f"`pava gate` after a new threshold, {size}", statistics.median(times), peers)
    clear(root, ".pava")  # Another contract's index would keep the shard's parts.
    last = sorted((root / "raw").iterdir())[-1]
    last.rename(root / "aside")
    try:
        run([*PAVA, "gate"], root)
    finally:
        (root / "aside").rename(last)
    seconds, _, output = run([*PAVA, "ingest", "--json"], root)
    row(
        f"`pava ingest` after adding a shard ({json.loads(output)['parsed']} of 8 parsed)",
        seconds,
        {},
    )


def sampled_pools():
    """The same items in 10 pools and in 1,000, each with an answered sample."""
    root = project(ARGS.work, "short")
    for count in (10, 1000):
        bucket = f'\n  bucket: {{expr: "CAST(substr(task, 6) AS BIGINT) % {count}"}}\nid: id'
        option = sampled(root, f"p{count}", ("\nid: id", bucket), ("[source]", "[bucket]"))
        run([*PAVA, "sample", *option], root)
        sheet, lines = answers(root, f"p{count}")
        sheet.write_text("".join(lines))
        times = [run([*PAVA, "gate", *option], root)[0] for _ in range(ARGS.runs)]
        row(f"`pava gate`, 600,000 items in {count:,} sampled pools", statistics.median(times), {})
    clear(root, ".pava", "lineage", "audit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the corpora: about 42 GB for all")
    parser.add_argument("--datatrove", type=os.path.abspath, help="a Python that has datatrove")
    parser.add_argument("--tau-bench", help="tau-bench's gpt-4o-airline.json")
    every = [*COLD, *WEEKLY, "pools"]
    usual = [name for name in every if not name.endswith("tiny")]
    parser.add_argument("--only", nargs="+", choices=every, default=usual)
    parser.add_argument("--runs", type=int, default=3)
    ARGS = parser.parse_args()
    ARGS.work = ARGS.work.absolute()
    print(
        "| Work | PAVA, s | datatrove | Polars | pandas + pandera + GX | Lead | PAVA's peak, MB |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for wanted in ARGS.only:
        if wanted == "pools":
            sampled_pools()
        elif wanted in WEEKLY:
            weekly(wanted)
        elif wanted != "tau-bench" or ARGS.tau_bench:
            cold(wanted)

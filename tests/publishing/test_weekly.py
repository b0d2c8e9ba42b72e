"""A week's release reads and writes what is new, and has the bytes of a cold one."""

import builtins
import io
import json
import math
import os
import random
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from released import release
from tracing import label

import pava
from pava.core import stamps
from pava.publishing import build_info, partition
from tests import pipelines

COLUMNS = {name: name for name in ("id", "group", "ok", "correct")}
WEEKLY = {"sources": [{"path": "raw/{week}.jsonl"}], "batch": "week"}
KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98s1Xk3vLw0Zr" * 8
KEY += "\n-----END RSA PRIVATE KEY-----"


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    monkeypatch.setattr(stamps, "_SETTLED_NS", 0)


@pytest.fixture
def read(corpus, monkeypatch):
    """Run a command, and return the names of the inputs that it opened."""

    def inputs_of(command):
        opened, real = set(), io.open

        def watched(file, *args, **options):
            opened.add(os.path.relpath(str(file), corpus.root))
            return real(file, *args, **options)

        with monkeypatch.context() as patch:
            patch.setattr(io, "open", watched)
            patch.setattr(builtins, "open", watched)
            assert getattr(command(), "decision", "pass") == "pass"
        return {Path(name).name for name in opened if name.startswith(("raw/", "out/"))}

    return inputs_of


def week(corpus, number, size=6, **fields):
    ids = random.Random(number)
    return [
        corpus.item(100 * number + n, 2, id=f"{ids.getrandbits(32):08x}", **fields)
        for n in range(size)
    ]


def files(folder="release"):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def data():
    return files("release/data")


def new(before):
    """The data files whose content the earlier release did not have."""
    return sorted(name for name, content in data().items() if content not in before.values())


def cold(corpus):
    """The release that a copy of the project gives without any earlier result."""
    made = shutil.ignore_patterns(".pava", "lineage", "release", "cold")
    shutil.rmtree("cold", ignore_errors=True)
    shutil.copytree(corpus.root, "cold", ignore=made)
    assert pava.release(corpus.root / "cold").decision == "pass"
    return files("cold/release")


@pytest.fixture
def weeks(corpus):
    items = {number: week(corpus, number) for number in (8, 9)}
    for number, own in items.items():
        corpus.write(f"raw/w{number}.jsonl", own)
    corpus.contract(**WEEKLY, filters=[{"name": "repeats", "dedupe": "messages"}])
    release()
    return items


def test_only_the_new_batch_is_read_and_written(corpus, weeks, read):
    before = files()
    assert read(pava.gate) == read(pava.release) == set()
    assert files() == before
    before = data()
    corpus.write("raw/w10.jsonl", week(corpus, 10))
    assert read(pava.release) == {"w10.jsonl"}
    assert new(before) == ["a/part-w10-00000.parquet"] and before.items() < data().items()
    assert read(pava.verify) == {"w8.jsonl", "w9.jsonl", "w10.jsonl"}
    assert pava.trace(weeks[9][3]["id"]).release.file == "data/a/part-w9-00000.parquet"
    assert 'path: "data/*/part-*.parquet"' in Path("release/README.md").read_text("utf-8")


def test_a_new_repeat_gives_way_to_the_earlier_batch(corpus, weeks):
    before = data()
    corpus.write("raw/w10.jsonl", [weeks[9][0] | {"id": "0"}, *week(corpus, 10)])
    release()
    assert new(before) == ["a/part-w10-00000.parquet"]
    assert pava.trace("0").twin == weeks[9][0]["id"]


def test_without_a_column_each_of_the_audits_arrivals_has_its_files(corpus, read):
    truth = {"meaning": "solved", "instrument": "a close look", "kind": "human"}
    corpus.contract(truth=truth, require={"precision": 0.5})
    items, before = [], {}
    for number, name in enumerate(("a/part-00000.parquet", "a/part-arrivals-2-00000.parquet")):
        items += (own := week(corpus, number))
        corpus.write(f"raw/w{number}.jsonl", own)
        label(items)
        assert read(pava.release) == {f"w{number}.jsonl"}
        assert new(before) == [name]
        before = data()


def test_a_dropped_item_or_later_ids_change_only_their_own_files(corpus, monkeypatch, read):
    monkeypatch.setattr(partition, "_FILE_BYTES", 8000)
    corpus.write("raw/w1.jsonl", [corpus.item(n, 1) for n in range(150)])
    corpus.contract()
    release()
    before = data()
    assert len(before) > 12
    corpus.contract(filters=[{"name": "gone", "drop": "id = 'i0003'"}])
    release()
    assert len(new(before)) == 1
    before = data()
    corpus.write("raw/w2.jsonl", [corpus.item(n, 1) for n in range(150, 165)])
    release()
    assert sum(content not in data().values() for content in before.values()) <= 1


def test_many_tiny_batches_share_files(corpus, monkeypatch):
    monkeypatch.setattr(partition, "_MANY_BATCHES", 10)
    monkeypatch.setattr(partition, "_SHARED_BYTES", 8000)
    corpus.contract(batch="day", columns=COLUMNS | {"day": "day"})
    items = [week(corpus, day, 1, day=day, group="ab"[day % 2])[0] for day in range(81)]
    corpus.write("raw/a.jsonl", items[:-1])
    release()
    before = data()
    assert 8 <= len(before) <= 30
    corpus.write("raw/b.jsonl", items[-1:])
    assert len(release()) == 81
    assert sum(content not in data().values() for content in before.values()) <= 1
    assert pava.verify().decision == "pass"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_files_that_dvc_links_from_its_cache_are_copied(corpus, weeks, read, link):
    before = files()
    Path("cache").mkdir()
    for number, path in enumerate(Path("release", name) for name in before):
        path.rename(cached := corpus.root / "cache" / str(number))
        cached.chmod(0o444)
        link(cached, path)
    stored = files("cache")
    shutil.rmtree("lineage")
    assert read(pava.release) == set()
    assert (files(), files("cache")) == (before, stored)
    for path in Path("release/data/a").iterdir():
        assert not path.is_symlink() and path.stat().st_nlink == 1


def test_a_failure_leaves_even_a_damaged_release_as_it_was(corpus, weeks, monkeypatch):
    corpus.write("release/data/a/part-w8-00000.parquet", b"damaged")
    before = files()
    monkeypatch.setattr("pava.publishing.card.render", None)
    with pytest.raises(TypeError):
        pava.release()
    assert files() == before


def test_another_version_of_a_writer_writes_all_again(corpus, weeks, read, monkeypatch):
    monkeypatch.setattr(build_info, "version", lambda name: "0")
    assert read(pava.release) == {"w8.jsonl", "w9.jsonl"}


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_a_pipelines_rows_keep_their_order_and_their_files(corpus, read, form):
    def run(rows, kind="int64"):
        table = pa.Table.from_pylist([{"row": r["messages"], "n": 1} for r in rows])
        if form == "parquet":
            pq.write_table(table.set_column(1, "n", table["n"].cast(kind)), "out/sft.parquet")
        else:
            corpus.write("out/sft.jsonl", table.to_pylist())
        assert pava.release().decision == "pass"

    raw = pipelines.rollouts(tasks=3, steps=3)
    section = {"path": f"out/*.{form}", "steps": "row"}
    pipelines.project(corpus, raw, [], corpus=section, batch="task")
    run(raw[:1:-1])
    before = data()
    run(raw[::-1])
    assert new(before) == [f"a/part-00002.{form}"]
    assert read(pava.release) == set()
    run(raw[::-1], "int8")
    assert files() == cold(corpus)
    run(raw[::2] + raw[1::2])
    assert list(data()) == [f"a/part-00000.{form}"]


class Changes:
    """All that may happen between two releases. Each method is one such change."""

    def __init__(self, corpus, seed):
        self.corpus, self.random = corpus, random.Random(seed)
        self.weeks, self.side, self.filters, self.release = [], [], [], {}
        self.columns = COLUMNS | {"note": "note", "size": {"expr": "n_steps"}}
        self.a_batch_arrives()
        self.a_batch_arrives()

    def _save(self):
        join = {"path": "side.jsonl", "key": {"id": "id"}, "columns": {"score": {"nullable": True}}}
        waive = [
            {"check": name, "reason": "test"} for name in ("filters.window", "release.secrets")
        ]
        own = {"columns": self.columns, "filters": self.filters, "release": self.release}
        self.corpus.write("side.jsonl", self.side)
        self.corpus.contract(**WEEKLY, **own, join=[join], waive=waive)

    def _data_file(self):
        return Path("release/data", self.random.choice(sorted(data())))

    def a_batch_arrives(self):
        items = week(self.corpus, len(self.weeks), 5, note="aaaa", other=[1])
        items[0]["messages"][0]["content"] += KEY
        for item in items:
            item |= {"group": self.random.choice("ab"), "short": item["messages"][:3]}
        self.corpus.write(f"raw/w{len(self.weeks)}.jsonl", items)
        self.side += [{"id": item["id"], "score": math.nan} for item in items]
        self.weeks.append(items)

    def a_step_is_edited_with_size_and_time_kept(self):
        before = os.stat(path := Path("raw/w0.jsonl"))
        path.write_bytes(path.read_bytes().replace(b"result 0", b"result 9", 1))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def a_file_is_reordered(self):
        lines = Path("raw/w1.jsonl").read_bytes().splitlines(keepends=True)
        self.corpus.write("raw/w1.jsonl", b"".join(reversed(lines)))

    def a_joined_nan_becomes_null(self):
        self.side[1]["score"] = None

    def an_item_is_dropped(self):
        self.filters.append({"name": "gone", "drop": f"id = '{self.weeks[1][2]['id']}'"})

    def steps_are_cut(self):
        self.filters.append({"name": "cut", "keep_last": 1})

    def secrets_are_redacted(self):
        self.filters.append({"name": "keys", "redact": "secrets"})

    def an_expression_changes(self):
        self.columns["size"] = {"expr": "n_steps + 1"}

    def the_columns_change_places(self):
        self.columns = dict(reversed(self.columns.items()))

    def a_column_is_read_from_elsewhere(self):
        self.columns["nested"] = {"from": "short"}
        self._save()
        release()
        self.columns["nested"] = {"from": "other"}

    def the_steps_become_chat(self):
        self.release["as"] = "openai-chat"
        self._save()
        release()
        self.release["arguments"] = "text"

    def splits_come(self):
        self.release["splits"] = {"by": "id", "shares": {"train": 0.7, "test": 0.3}}

    def the_format_changes(self):
        self.release["format"] = "jsonl"

    def a_data_file_is_damaged(self):
        content = bytearray((path := self._data_file()).read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)

    def a_data_file_is_lost(self):
        self._data_file().unlink()

    def the_caches_are_damaged(self):
        for path in (Path(".pava/inputs"), *Path(".pava/released").iterdir()):
            path.write_bytes(path.read_bytes()[:-1] + b"?")


@pytest.mark.parametrize("seed", range(int(os.environ.get("PAVA_TEST_WEEKS", "1"))))
def test_after_any_changes_the_bytes_are_those_of_a_cold_release(corpus, seed):
    changes = Changes(corpus, seed)
    names = [name for name in vars(Changes) if name[0] != "_"]
    changes._save()
    release()
    for name in changes.random.sample(names, len(names)):
        getattr(changes, name)()
        changes._save()
        release()
        assert files() == cold(corpus), name


def test_what_the_users_dialect_made_is_never_kept(corpus):
    code = """from pathlib import Path
def read(entry):
    return {"role": entry["role"], "text": Path(__file__).with_name("said").read_text()}
"""
    corpus.write("checks/mine.py", code)
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    steps = {"from": "messages", "dialect": "checks/mine.py:read"}
    corpus.contract(steps=steps, release={"as": "openai-chat"})
    for said in ("first words", "other words"):
        corpus.write("checks/said", said)
        assert said in json.dumps(release()[0]["messages"])


@pytest.mark.parametrize("first", [{9: 1}, {9: 5, 8: 5}])
def test_a_file_is_kept_wherever_its_rows_come_to_lie(corpus, read, first):
    def write(number, size):
        items = week(corpus, number, size)
        flags = ({"flag": (True, False, True, None)[n % 4]} for n in range(size))
        corpus.write(f"raw/w{number}.jsonl", list(map(dict.__or__, items, flags)))

    for number, size in first.items():
        write(number, size)
    corpus.contract(**WEEKLY, columns=COLUMNS | {"flag": {"from": "flag", "nullable": True}})
    release()
    for size in range(4, 12):
        write(1, size)
        assert read(pava.release) == {"w1.jsonl"}

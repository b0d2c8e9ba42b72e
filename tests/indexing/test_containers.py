import gzip
import json
import math
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from released import finding, release

import pava
from pava.errors import ContractError, InputError
from pava.indexing import containers
from pava.indexing.layout import Block
from pava.lineage.inputs import InputFile

COLUMNS = {"id": "id", "group": "group", "ok": "ok", "correct": "correct"}


def jsonl(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records)


def packed(data, codec):
    return pa.compress(data, codec, asbytes=True)


def arrow(records, new):
    table, sink = table_of(records), pa.BufferOutputStream()
    with new(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def table_of(records):
    table = pa.Table.from_pylist([r | {"messages": json.dumps(r["messages"])} for r in records])
    return table.set_column(4, "messages", table["messages"].cast(pa.json_()))


def csv(records, separator):
    def quoted(value):
        return '"' + json.dumps(value).replace('"', '""') + '"'

    rows = [[r["id"], r["group"], "TRUE", "true", quoted(r["messages"])] for r in records]
    return "".join(separator.join(row) + "\r\n" for row in [list(records[0]), *rows])


FORMS = {
    "a.jsonl": jsonl,
    "windows.jsonl": lambda r: jsonl(r, "\r\n\r\n").encode("utf-8-sig"),
    "wide.jsonl": lambda r: jsonl(r).encode("utf-16"),
    "indented.jsonl": lambda r: " " + jsonl(r, " \n\t"),
    "with space: 数据 [1].jsonl": lambda r: jsonl(r).rstrip(),
    "a.jsonl.gz": lambda r: (
        gzip.compress(jsonl(r[:1]).encode()) + gzip.compress(jsonl(r[1:]).encode())
    ),
    "a.jsonl.zst": lambda r: (
        packed(jsonl(r[:1]).encode(), "zstd") + packed(jsonl(r[1:]).encode(), "zstd")
    ),
    "lines.json": jsonl,
    "list.jsonl": lambda r: json.dumps(r, indent=2),
    "list.json": lambda r: json.dumps(r, indent=2).encode("utf-8-sig"),
    "list.json.gz": lambda r: gzip.compress(json.dumps(r).encode()),
    "a.parquet": lambda r: arrow(r, pq.ParquetWriter),
    "file.arrow": lambda r: arrow(r, pa.ipc.new_file),
    "stream.arrow": lambda r: arrow(r, pa.ipc.new_stream),
    "a.csv": lambda r: csv(r, ";"),
    "a.tsv": lambda r: csv(r, "\t").encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_container_gives_the_same_release(corpus, name):
    records = [corpus.item(n) for n in (2, 0, 1)]
    records[0]["messages"][0]["content"] = "naïve\u2028完成"
    corpus.write(f"raw/{name}", FORMS[name](records))
    corpus.contract(sources=[{"path": "raw/*"}])
    expected = [{key: r[key] for key in ("id", "group", "ok", "messages")} for r in records]
    assert release() == sorted((r | {"pool": "a"} for r in expected), key=lambda r: r["id"])


@pytest.mark.parametrize("block_bytes", [1 << 20, 700])
@pytest.mark.parametrize(
    ("torn", "cause"),
    [
        (b'{"id": "x", "messages": [{"ro', "not valid JSON (Unterminated string"),
        (b'{"id": "x"}{"id": "y"}', "not valid JSON (Extra data"),
        (b'{"id": "x", "other": "\xff"}', "not UTF-8"),
        (b"[1, 2]", "expected an object, found a list"),
        (b"\0\0\0\0", "not valid JSON"),
        (b'{"id": "x", "group": "a"}', "there is no messages"),
        (b'{"deep": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_torn_line_is_named_by_its_true_line(corpus, block_bytes, torn, cause):
    good = [jsonl([corpus.item(n)]).encode() for n in range(4)]
    corpus.write("raw/a.jsonl", b"".join([good[0], b"\n", good[1], good[2], torn, b"\n", good[3]]))
    corpus.contract()
    with pava.execution(block_bytes=block_bytes, workers=1):
        report = pava.gate()
    assert (report.decision, report.funnel.read, report.funnel.released) == ("fail", 5, 4)
    assert f"raw/a.jsonl:5: {cause}" in finding(report, "items.valid").message


@pytest.mark.parametrize(
    "name", ["a.jsonl.gz", "a.jsonl.zst", "list.json", "a.parquet", "file.arrow"]
)
def test_a_truncated_file_stops_the_run(corpus, name):
    corpus.write(f"raw/{name}", FORMS[name]([corpus.item(n) for n in range(50)])[:-40])
    corpus.contract(sources=[{"path": "raw/*"}], require={"precision": 0.9, "max_invalid": 0.5})
    result = corpus.run("gate")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"error: raw/{name}: cannot be read")


def test_a_record_of_50_megabytes(corpus):
    record = corpus.item(0)
    record["messages"][-1]["content"] = "word " * 10_000_000
    corpus.write("raw/a.jsonl", [record])
    corpus.contract()
    assert release()[0]["messages"] == record["messages"]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "list.json.gz"])
def test_past_the_size_limits_the_refusal_is_clear(corpus, monkeypatch, name):
    monkeypatch.setattr(containers, "MAX_RECORD", 1 << 20)
    monkeypatch.setattr(containers, "MAX_DOCUMENT", 1 << 20)
    corpus.write(f"raw/{name}", FORMS[name]([corpus.item(0), corpus.item(1, v="x" * (2 << 20))]))
    corpus.contract(sources=[{"path": "raw/*"}])
    with pytest.raises(InputError, match=rf"raw/{name}(:2)?: .*over the limit"):
        pava.check()


def test_parquet_values_keep_their_meaning(corpus):
    when = datetime(2024, 5, 1, 10, tzinfo=ZoneInfo("Europe/Paris"))
    values = {
        "when": pa.array([int(when.timestamp()) * 10**9 + 1], pa.timestamp("ns", "Europe/Paris")),
        "clock": pa.array([1], pa.time64("ns")),
        "big": pa.array([2**64 - 1], pa.uint64()),
        "price": [Decimal("1.10")],
        "scores": [[math.nan, 0.1]],
        "tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "call": [{"name": 'say "é"\n', "args": [1, None]}],
    }
    table = pa.table({"id": ["x"], "group": ["a"], "ok": [True], "correct": [True]} | values)
    (corpus.root / "raw").mkdir()
    pq.write_table(table, corpus.root / "raw/a.parquet")
    columns = COLUMNS | {name: name for name in values}
    corpus.contract(sources=[{"path": "raw/*"}], columns=columns, steps=None)
    (row,) = release()
    assert row["when"] == "2024-05-01T10:00:00.000000001+02:00"
    assert row["clock"] == "00:00:00.000000001"
    assert (row["big"], row["price"], row["tags"]) == (2**64 - 1, "1.10", {"a": 1})
    assert (repr(row["scores"]), row["call"]) == ("[nan, 0.1]", values["call"][0])


def test_cells_are_typed_from_every_file(corpus):
    corpus.write("raw/0.csv", "id,group,ok,correct,code,score,n\n1.10,a,yes,TRUE,7,1,3\n")
    corpus.write("raw/1.csv", "id,group,ok,correct,code,score,n\n1.1,a,1,True,007,0.5,\n")
    columns = COLUMNS | {"ok": {"type": "bool"}, "code": "code", "score": "score", "n": "n"}
    corpus.contract(sources=[{"path": "raw/*"}], columns=columns, steps=None)
    cells = [(row["id"], row["ok"], row["code"], row["score"], row["n"]) for row in release()]
    assert cells == [("1.1", True, "007", 0.5, None), ("1.10", True, "7", 1.0, 3)]


def test_documents_keys_captures_and_differing_sources(corpus):
    runs = {"t/1": [corpus.item(0)], "t~2": [corpus.item(1)]}
    corpus.write("raw/big model/a.json", {"info": {"policy": {"p": [1]}}, "runs": runs})
    other = corpus.item(2, name="t3")
    corpus.write(
        "old/b.jsonl", [other | {"passed": other.pop("ok"), "traj": other.pop("messages")}]
    )
    old = {"task": "name", "ok": "passed", "policy": None}
    corpus.contract(
        sources=[
            {"path": "raw/{model}/*.json", "records": "runs.*"},
            {"path": "old/{model}.jsonl", "columns": old, "steps": "traj"},
        ],
        columns=COLUMNS | {"task": "$key", "policy": "$doc.info.policy"},
    )
    assert [(r["model"], r["task"], r["policy"], len(r["messages"])) for r in release()] == [
        ("big model", "t/1", {"p": [1]}, 9),
        ("big model", "t~2", {"p": [1]}, 9),
        ("b", "t3", None, 9),
    ]


def test_many_small_files_with_sibling_results(corpus):
    for number in range(300):
        record = corpus.item(number, 1)
        corpus.write(
            f"jobs/{number}/result.json", {"r": {"ok": record.pop("ok") and number % 3 > 0}}
        )
        corpus.write(f"jobs/{number}/agent/trajectory.json", record)
    join = {"path": "jobs/{t}/result.json", "key": {"trial": "{t}"}, "columns": {"ok": "r.ok"}}
    corpus.contract(
        sources=[{"path": "jobs/{trial}/agent/trajectory.json"}],
        columns={"id": "id", "group": "group", "correct": "correct"},
        join=[join],
    )
    assert [int(row["trial"]) for row in release()] == [n for n in range(300) if n % 3]
    assert len(list(corpus.root.glob(".pava/parts/*"))) < 10


def test_wrong_records_path_suggests_the_key(corpus):
    corpus.write("raw/a.json", {"simulations": [corpus.item(0)]})
    corpus.contract(sources=[{"path": "raw/*", "records": "simulation"}])
    with pytest.raises(InputError, match=r'raw/a.json: .*Did you mean "simulations"'):
        pava.check()


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["rwa/*.jsonl"], "no file matches"),
        (["raw"], "It is a folder"),
        (["raw/*.jsonl", "raw/a.*"], "count twice"),
        (["raw/*.jsonl", "./raw/../raw/a.jsonl"], "count twice"),
        (["audit/labels.csv"], "belongs to the audit"),
    ],
)
def test_globs_that_cannot_be_right(corpus, paths, cause):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.write("audit/labels.csv", "item,truth\n")
    corpus.contract(sources=[{"path": path} for path in paths])
    with pytest.raises(ContractError, match=cause):
        pava.check()


def test_no_record_at_all_exits_2(corpus):
    corpus.write("raw/a.jsonl", "\n")
    corpus.contract()
    result = corpus.run("gate")
    assert (result.exit_code, result.stderr) == (2, "error: there is no record in raw/a.jsonl\n")


def test_only_torn_records_fail(corpus):
    corpus.write("raw/a.jsonl", "{torn\n")
    corpus.contract(filters=[{"name": "a", "keep_first": 1}, {"name": "b", "dedupe": "messages"}])
    assert corpus.run("gate").exit_code == 1


def test_a_damaged_start_does_not_turn_a_file_into_one_invalid_record(corpus):
    records = [corpus.item(n) for n in range(5)]
    corpus.contract(sources=[{"path": "raw/*"}], require={"precision": 0.9, "max_invalid": 0.5})
    corpus.write("raw/a.json", '{"id": "to\n' + jsonl(records))
    assert pava.check().funnel.released == 5
    corpus.write("raw/a.json", "// exported\n" + json.dumps(records))
    with pytest.raises(InputError, match="not valid JSON"):
        pava.check()


def test_a_tables_top_is_not_taken_for_a_whole_block_of_work():
    file = InputFile("a.csv", "", 10**7, "csv", "source", 0, starts=(10**3, 5 * 10**6))
    top, *others = (Block(".", file, number).size for number in range(3))
    assert 1000 * top < min(others) and sum(others) == pytest.approx(file.size, rel=0.01)

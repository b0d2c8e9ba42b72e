"""Tables as sources and side files, from the file to the release and its replay."""

import csv
import io
import re
import tracemalloc
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from released import release

import pava
from pava.commands.verification import plain_tables
from pava.core.tables import delimited, open_table, read_table, workbook
from pava.errors import ContractError, InputError

HEADER = ["id", "group", "ok", "correct", "text"]
COLUMNS = {name: name for name in HEADER}


def book(hidden=(), cells=(), **sheets):
    made = Workbook()
    made.remove(made.active)
    for title, rows in sheets.items():
        sheet = made.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for place, value in dict(cells).items():
        made.worksheets[0][place] = value
    made.save(saved := io.BytesIO())
    return saved.getvalue()


def saved(rows, form):
    if form == "xlsx":
        return book(runs=rows)
    text = io.StringIO()
    csv.writer(text, delimiter={"csv": ",", "tsv": "\t", "semi.csv": ";"}[form]).writerows(rows)
    return text.getvalue().encode()


def rows_of(*texts):
    return [HEADER, *([f"i{n}", "a", "true", "true", text] for n, text in enumerate(texts))]


def project(corpus, content, form="csv", columns=(), **sections):
    corpus.write(f"raw/a.{form}", saved(content, form) if isinstance(content, list) else content)
    columns = COLUMNS | dict(columns)
    corpus.contract(sources=[{"path": "raw/*"}], columns=columns, steps=None, **sections)


def verified(corpus):
    rows = release()
    result = corpus.run("verify")
    assert result.exit_code == 0, result.output
    return rows


def texts(corpus):
    return [row["text"] for row in verified(corpus)]


@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx"])
def test_a_released_text_cell_keeps_its_characters(corpus, form):
    cells = ["    return x + 1", "return x + 1", "end \xa0", " ", '  say("a, b")', " a\n b "]
    project(corpus, rows_of(*cells), form, filters=[{"name": "d", "dedupe": "text"}])
    assert texts(corpus) == cells


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("cells", [["3.10", "3.1"], ["3", "3.0"], ["12e3", "0.5"]])
def test_text_that_a_number_would_respell_stays_text(corpus, form, cells):
    filters = [{"name": "k", "drop": "text = '2.7'"}, {"name": "d", "dedupe": "text"}]
    project(corpus, rows_of(*cells), form, filters=filters)
    assert texts(corpus) == cells


@pytest.mark.parametrize(
    "sections",
    [
        {"batch": "text"},
        {"filters": [{"name": "c", "cap": {"per": "text", "keep": 1}}]},
        {"metrics": {"task": "text"}},
        {"columns": {"v": {"expr": "coalesce(text, text)"}}, "pools": {"by": "v"}},
        {"columns": {"v": {"expr": "CASE WHEN ok THEN (text) END"}}, "batch": "v"},
    ],
)
def test_a_column_that_names_a_group_keeps_its_spelling(corpus, sections):
    project(corpus, rows_of("2025.1", "2025.10"), **sections)
    assert sorted(texts(corpus)) == ["2025.1", "2025.10"]


def test_no_type_outlives_the_rule_that_called_for_it(corpus):
    project(corpus, rows_of("3.10", "3.9"), filters=[{"name": "k", "drop": "text > 4"}])
    assert texts(corpus) == [3.1, 3.9]
    project(corpus, rows_of("3.10", "3.9"), filters=[{"name": "k", "drop": "text = '4'"}])
    assert texts(corpus) == ["3.10", "3.9"]


def test_nor_does_the_trimming_of_what_a_verdict_read(corpus):
    for accept, body in (("ok AND body <> ''", "x"), ("ok", "  x")):
        columns, verifier = (
            {"body": {"expr": "coalesce(text, id)"}},
            {"name": "v", "accept": accept},
        )
        project(corpus, rows_of("  x"), columns=columns, verifier=verifier)
        assert release()[0]["body"] == body


def test_a_column_that_is_used_as_a_number_is_one_however_it_is_spelled(corpus):
    filters = [{"name": "k", "drop": "text < 0.5"}]
    project(corpus, rows_of("0.50 ", " 0.25", "10.00"), filters=filters)
    assert texts(corpus) == [0.5, 10.0]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_stray_space_changes_no_verdict_key_number_or_truth(corpus, form):
    rows = [
        [*HEADER, "n", "task", "model"],
        ["i0 ", " a", "pass ", " true", "  x", " 7", "t ", "m "],
        ["i1", "a ", " PASS", "true ", "y ", " ", " u", "m"],
        ["i2", "a", "fail ", "false", "z", "1", "t", "m"],
        ["i3", "a", "pass", "true", " no ", "1", "t", "m"],
    ]
    corpus.write("side.csv", "task,hint\n t,  first\nu ,second \n")
    project(
        corpus,
        rows,
        form,
        {
            "ok": {"in": ["pass", "PASS", "fail"]},
            "n": "n",
            "task": "task",
            "model": "model",
            "low": {"expr": "lower(ok)"},
            "both": {"expr": "CASE WHEN low = 'pass' THEN text || hint END"},
        },
        join=[{"path": "side.csv", "key": {"task": "task"}, "columns": {"hint": "hint"}}],
        verifier={"name": "v", "version": {"from": "model"}, "accept": "low = 'pass'"},
        filters=[
            {"name": "k", "drop": "text = 'no' OR hint NOT IN ('first', 'second')"},
        ],
    )
    names = ("id", "pool", "ok", "n", "task", "hint", "both")
    assert [tuple(row[name] for name in names) for row in verified(corpus)] == [
        ("i0", "a", "pass ", 7, "t", "  first", "  x  first"),
        ("i1", "a", " PASS", None, "u", "second ", "y second "),
    ]


def test_impact_ignores_a_stray_space_in_the_release(corpus):
    project(corpus, rows_of("bad ", "good"))
    release()
    corpus.write("raw/a.csv", saved(rows_of("other"), "csv"))
    result = corpus.run("impact", "--where", "text = 'bad'", "--json")
    assert "i0" in result.output
    assert "i1" not in result.output


def test_a_stray_space_changes_no_computed_key_or_verdict(corpus):
    columns = {"key": {"expr": "text || '/' || id"}, "start": {"expr": "left(text, 1)"}}
    verifier = {"name": "v", "version": "1", "accept": "start = 'p'"}
    project(corpus, rows_of(" p ", "f"), "csv", columns, pools={"by": "key"}, verifier=verifier)
    assert [(row["pool"], row["text"]) for row in verified(corpus)] == [("p/i0", " p ")]


def test_a_stray_space_does_not_lift_a_cap(corpus):
    project(
        corpus, rows_of("t", "t ", " t"), filters=[{"name": "c", "cap": {"per": "text", "keep": 1}}]
    )
    assert pava.check().funnel.released == 1


def test_a_space_after_every_separator_is_layout(corpus):
    project(corpus, ", ".join(HEADER) + '\ni0, a, true, true, x\ni1, a, true, true, " y"\n')
    assert texts(corpus) == ["x", " y"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_verify_sees_a_cell_that_the_reader_changed(corpus, monkeypatch, form):
    project(corpus, rows_of("    return x"), form)
    rows = pava.core.tables.Grid.rows

    def stripped(grid):
        return ((n, [cell.strip() for cell in cells], problem) for n, cells, problem in rows(grid))

    monkeypatch.setattr(pava.core.tables.Grid, "rows", stripped)
    assert [row["text"] for row in release()] == ["return x"]
    result = corpus.run("verify")
    assert result.exit_code == 1
    assert f"is not what raw/a.{form}:2 gives" in " ".join(result.output.split())


def test_decimal_commas_are_read_where_a_number_is_wanted(corpus):
    project(corpus, rows_of("0,5", "1,250", "1.200,25"), "semi.csv", {"text": {"type": "float"}})
    assert texts(corpus) == [0.5, 1.25, 1200.25]


@pytest.mark.parametrize(
    ("cells", "released"),
    [
        (["1.200", "950"], ["1.200", "950"]),
        (["1.234"], ["1.234"]),
        (["1.234", "0.5"], [1.234, 0.5]),
    ],
)
def test_beside_decimal_commas_a_point_may_group_thousands(corpus, cells, released):
    rows = [[*row, "0,5"] for row in rows_of(*cells)]
    project(corpus, [[*HEADER, "score"], *rows[1:]], "semi.csv")
    assert texts(corpus) == released


@pytest.mark.parametrize("cells", [("1.200", "0,5"), ("1,200", "3")])
def test_a_number_with_two_readings_is_invalid_and_named(corpus, cells):
    project(corpus, rows_of(*cells), "semi.csv", {"text": {"type": "float"}})
    result = corpus.run("gate")
    assert result.exit_code == 1
    assert f'"{cells[0]}", which could be a fraction' in " ".join(result.output.split())


@pytest.mark.parametrize(
    "cells",
    [['"Harbour Lights" by a choir', '"Whole"', "x"], ['"open', "x", '5" disk', '"a" and "b"']],
)
def test_a_tsv_without_quoting_keeps_its_quotes(corpus, cells):
    project(corpus, "".join("\t".join(row) + "\n" for row in rows_of(*cells)), "tsv")
    assert texts(corpus) == cells


def test_a_tsv_that_is_cut_inside_a_quote_is_still_torn():
    with pytest.raises(InputError, match=r"a\.tsv:3: a quote opens"):
        read_table(b'a\tb\n1\t2\n3\t"cut', "a.tsv")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_the_advice_for_a_word_among_true_and_false_makes_it_unsure(corpus, form):
    rows = [[f"i{n}", "a", True, word, "x"] for n, word in enumerate([True, False, "Split"])]
    records = [dict(zip(HEADER, row, strict=True)) for row in rows]
    content = corpus.write("a.jsonl", records).read_bytes() if form == "jsonl" else [HEADER, *rows]
    project(corpus, content, form)
    with pytest.raises(ContractError, match="for truth is unsure") as error:
        pava.check()
    known = re.search(r'"(CASE .* END)"', str(error.value))[1]
    truth = {"meaning": "right", "instrument": "oracle", "kind": "executable", "known": known}
    project(corpus, content, form, truth=truth, require={"precision": 0.3})
    report = pava.gate()
    assert report.funnel.released == 3
    assert report.pools[0].precision.range == pytest.approx((1 / 3, 2 / 3))


FIRST = rows_of("x", "y")


@pytest.mark.parametrize("hidden", [(), ("more",)])
@pytest.mark.parametrize(
    "more",
    [
        [HEADER[:-1], ["i7", "a", "true", "false"]],
        [["i7", "a", "true", "false", "z"]],
        [["Key", "Pool", "Passed", "Right", "Answer"], ["i7", "a", "true", "false", "z"]],
    ],
    ids=["lacks a column", "has no header", "has other names"],
)
def test_no_sheet_of_items_is_passed_over(corpus, more, hidden):
    project(corpus, book(hidden, runs=FIRST, more=more), "xlsx")
    shown = r"'more' \(hidden\)" if hidden else "'more'"
    with pytest.raises(InputError, match=f"the sheets 'runs', {shown} could each"):
        pava.check()


def test_notes_and_an_empty_template_are_no_rivals(corpus):
    notes = [["column", "meaning"], ["id", "the run"], ["ok", "the verdict"]]
    rows = [row[:-1] for row in FIRST]
    project(
        corpus, book(blank=[HEADER], notes=notes, runs=rows), "xlsx", {"text": {"nullable": True}}
    )
    assert [row["id"] for row in verified(corpus)] == ["i0", "i1"]


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([FIRST[1], HEADER, FIRST[2]], ":1: this looks like a row, but the header is below"),
        ([*FIRST, HEADER[:-1], ["i7", "a", "true", "false"]], ":4: a second header"),
    ],
)
def test_no_row_is_taken_for_a_title_nor_a_header_for_a_row(form, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(rows, form), f"a.{form}", HEADER)


def test_a_far_cell_adds_one_column():
    grid = open_table(book(cells={"XFD2": "stray"}, runs=FIRST), "a.xlsx", HEADER, "xlsx")
    assert list(grid.columns.values()) == [*HEADER, "column 16384"]
    assert [cells[5:] for _, cells, _ in grid.lines()] == [[""], ["stray"], [""]]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.csv", "item,truth\na,true\n<<<<<<< HEAD\nb,true\n=======\n>>>>>>> x\n", 3),
        ("a.csv", "<<<<<<< HEAD\r\nitem,truth\r\n=======\r\n", 1),
        ("a.tsv", "item\ttruth\na\ttrue\n=======\n", 3),
        ("a.jsonl", '{"item": "a"}\n>>>>>>> theirs\n', 2),
    ],
)
def test_conflict_markers_are_named(name, content, line):
    with pytest.raises(InputError, match=f"{name}:{line}: this is a merge conflict marker"):
        read_table(content.encode(), name, ("item", "truth"))


def test_a_marker_inside_a_cell_is_text():
    cell = "a\n<<<<<<< HEAD\nb\n"
    assert read_table(saved(rows_of(cell), "csv"), "a.csv", HEADER).rows[0].cells["text"] == cell


def test_rows_are_not_held_in_memory():
    data = b"id,ok\n" + b"item,true\n" * 30_000
    tracemalloc.start()
    (last,) = deque(open_table(data, "a.csv", ["id"], "csv").rows(), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last == (30_001, ["item", "true"], None)
    assert peak < len(data)


def test_limits_are_stated(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 2)
    monkeypatch.setattr(delimited, "MAX_COLUMNS", 9)
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1 << 20)
    monkeypatch.setattr(workbook, "MAX_TAGS", 2000)
    assert len(read_table(book(runs=rows_of(*"x" * 200)), "a.xlsx").rows) == 200
    assert len(read_table(saved(rows_of("a\nb\nc", "d"), "csv"), "a.csv").rows) == 2
    for name, data, limit in [
        ("a.csv", saved(rows_of("a", "b", "c"), "csv"), "2 rows"),
        ("a.csv", b"a,b\n" + b"1," * 20, "9 cells"),
        ("a.xlsx", book(runs=rows_of(*["x" * 30_000] * 40)), "1 MiB"),
        ("a.xlsx", book(runs=[range(16_000)]), "2,000 XML tags"),
    ]:
        with pytest.raises(InputError, match=f"over the limit of {limit}"):
            read_table(data, name)


@given(st.text('xy ,;"\t\r\n', max_size=40), st.sampled_from([",", ", ", ";", "\t"]))
def test_the_replay_splits_any_text_as_the_gate_does(text, separator):
    data = f"a{separator}b\n{text}".encode()
    try:
        rows = list(open_table(data, "a.csv", ("a", "b"), "csv").rows())
    except InputError:
        return
    again = dict(plain_tables.rows(data, "a.csv", "csv", ("a", "b")))
    assert list(again) == [line for line, _, _ in rows]
    for line, cells, problem in rows:
        assert problem or [cell or "" for cell in again[line].values()] == cells

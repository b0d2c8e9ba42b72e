"""Clears a reviewer's words on what was taken down. Its scores stay."""

from msgspec.structs import replace

from pava.audit.clearing import Clearing
from pava.core import tables
from pava.errors import count
from pava.features.reviews import calls, repair_plan, scores, summary


def clear(clearing: Clearing) -> None:
    project = clearing.project
    path = scores.path(project)
    files = path.parent.glob(f"{path.stem}*.jsonl")  # Those under an earlier rubric too.
    rows = [row for file in files for row in scores.read(file, project.shown(file))]
    taken = [row for row in rows if clearing.is_taken(row.id, row.digest)]
    with clearing.trying(file := path.with_name(calls.NAME)):
        journal = calls.Journal(path.parent, project.shown(file))
        requests = [row.request for row in taken if row.request in journal.replies]
        for request in map(str, requests):
            reply = journal.replies[request].items()
            journal.replies[request] = {n: replace(j, reason=None, wanted=None) for n, j in reply}
        if requests and (data := journal.encoded()) != file.read_bytes():
            clearing.write(file, data)
        if earlier := len(journal.replies.keys() - {row.request for row in rows}):
            what = count(earlier, "line")
            clearing.leave(file, f"has {what} of earlier reviews, whose items are not known.")
    with clearing.trying(file := path.with_name(summary.SUSPECTS)):
        if file.is_file():
            table = tables.read_table(file.read_bytes(), project.shown(file), ("id",))
            ids, lines = {row.id for row in taken}, [dict(row.cells) for row in table.rows]
            own = [line for line in lines if {line["id"], tables.unguarded(line["id"])} & ids]
            if any(line.get(summary.REASON) for line in own):
                for line in own:
                    line[summary.REASON] = ""
                clearing.write(file, tables.rewritten(table, lines))
    for name, plan in repair_plan.others(project, "").items():
        quoting = (each for each in plan.originals if each.note and each.wording == "reviewer")
        if any(clearing.is_taken(each.id, each.digest) for each in quoting):
            what = (
                "and its jobs hold a reviewer's note on such an item. Delete them after the study."
            )
            clearing.leave(repair_plan.path(project, name), what)

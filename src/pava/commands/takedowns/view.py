"""A takedown, and a check of releases, for the terminal."""

from collections.abc import Iterator

from pava.commands.takedowns.record import Takedown
from pava.commands.takedowns.served import Check, Status
from pava.core.display import Block, Style, Table, Text
from pava.errors import count, some

_MOST = 50
_SAID: dict[Status, tuple[str, Style]] = {
    "serves": ("still serves", "fail"),
    "names": ("still names in its lineage", "fail"),
    "unreadable": ("cannot be read", "inconclusive"),
    "clean": ("is clean", "pass"),
    "absent": ("has no release", "dim"),
    "purged": ("was removed. It held", "pass"),
}


def blocks(result: Takedown | Check) -> Iterator[Block]:
    return _check(result) if isinstance(result, Check) else _takedown(result)


def _takedown(result: Takedown) -> Iterator[Block]:
    copies = sum(item.duplicate for item in result.items)
    reach = count(len(result.items), "record")
    reach += f", with {count(copies, 'duplicate')}" if copies else ""
    if not result.added:
        yield Text(f"Already taken down: {reach}.", "bold")
    elif result.dry_run:
        yield Text(f"This would take down {reach}. Nothing was written.", "bold")
    else:
        yield Text(f"Took down {reach}.", "bold")
    yield ""
    rows = (
        (i.id, i.fate, i.pool or "", i.source, "duplicate" if i.duplicate else "")
        for i in result.items[:_MOST]
    )
    yield Table(("id", "was", "pool", "source", ""), rows, left=5)
    if len(result.items) > _MOST:
        yield Text("This is only the start of the list. --json gives all.", "dim")
    yield ""
    if ids := result.undecided:
        yield Text(
            f"The predicate is null for {count(len(ids), 'other record')}: {some(ids)}.", "warn"
        )
    if ids := result.unrecognised:
        yield Text(
            f"A copy under a new id would not be recognised for {count(len(ids), 'item')}, whose "
            f"content is too slight or too common: {some(ids)}.",
            "warn",
        )
    if result.cleared:
        verb = "This would clear" if result.dry_run else "Cleared"
        yield f"{verb} their text in {', '.join(result.cleared)}."
    yield from (Text(note, "warn") for note in result.notes)
    if result.added and not result.dry_run:
        yield f"Commit {result.record}, run `pava release`, and then `pava takedown --check`."


def _check(result: Check) -> Iterator[Block]:
    for each in result.releases:
        said, style = _SAID[each.status]
        items = f" {count(len(each.items), 'item')}: {some(each.items)}" if each.items else ""
        note = f" ({each.note.rstrip('.')})" if each.note else ""
        yield Text(each.release, "bold") + Text(f" {said}{items}{note}.", style)
    closing = {
        "pass": "None of these holds what was taken down.",
        "fail": "What was taken down can still be read.",
        "inconclusive": "A release that cannot be read may hold what was taken down.",
    }
    decision = result.decision
    yield Text(decision.upper(), decision, "bold") + Text(f"  {closing[decision]}")

"""What has become of a baseline's items: their labels, their fates, their steps and their splits.

A finding that blocks holds in `change` a digest of just what it found.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from pava.commands.comparison import sides
from pava.commands.comparison.loosening import hidden_rules, keeps_filter
from pava.commands.comparison.sides import CONTENT, ID, NOW, RECORD, Side
from pava.contracts import uses
from pava.contracts.filters import Filter
from pava.contracts.project import Project
from pava.core import fields, storage
from pava.curate import taken
from pava.curate.model import IS_RELEASED
from pava.errors import count, some
from pava.features.facts import Facts
from pava.findings import EXAMPLES, Detail, Examples, Finding, Status
from pava.lineage import edits
from pava.publishing.contents import RELATIVE

LABELS, ITEMS, SPLITS, INPUT = (f"baseline.{n}" for n in ("labels", "items", "splits", "input"))
CONTRACT = "baseline.contract"
MOST_LOST = 0.5
_EVALUATED = re.compile(r"test|val|dev|held|hold|bench")
_SHIPS = pl.col(f"fate{NOW}").eq_missing("released")
_SAME = pl.col("by").is_in([RECORD, CONTENT]).fill_null(False)


@dataclass(frozen=True)
class Comparison:
    title: str
    facts: Facts
    old: Side
    new: Side
    pairs: pl.DataFrame
    """See `sides.paired`."""

    @property
    def project(self) -> Project:
        return self.facts.project

    @property
    def has_content(self) -> pl.Expr:
        """An item of the baseline that today's were compared with by what they say."""
        return pl.col("content").is_not_null() & pl.lit(sides.can_read(self.old, self.facts))

    def found(
        self,
        check: str,
        subject: str | None,
        status: Status,
        rows: pl.DataFrame,
        cause: str,
        advice: str = "",
    ) -> Iterator[Finding]:
        """Yield a finding on these pairs, if there are any. `cause` follows their number.

        A column `what`, if they have one, says more closely what happened to each.
        """
        if rows.is_empty():
            return
        ids = rows[f"id{NOW}"].drop_nulls()
        named = f" ({some(ids)})" if len(ids) else ""
        told = rows.select(pl.col("digest").bin.encode("hex"), "id", pl.col("^what$"))
        yield Finding(
            *(check, subject, status, f"{count(rows.height, 'item')}{named} {cause}"),
            items=Examples.of(ids),
            measured=rows.height,
            line=self.project.line(*self._keys(check, subject)),
            advice=advice,
            change=storage.digest_of(status, told.sort(pl.all()).rows()),
        )

    def _keys(self, check: str, subject: str | None) -> tuple[str | int, ...]:
        names = [rule.name for rule in self.project.contract.filters]
        if check == ITEMS:
            return ("filters", names.index(subject)) if subject in names else ("filters",)
        if check == CONTRACT:
            return ("verifier", "errored")
        return {LABELS: ("truth",), SPLITS: ("release", "splits"), INPUT: ("sources",)}[check]

    @property
    def unfollowed(self) -> pl.Expr:
        """An item of the baseline that may be among today's new ones, for all that can be told."""
        has_new = not self.pairs.filter(_SHIPS & ~_SAME).is_empty()
        return pl.lit(has_new) & pl.col("row").is_not_null() & ~_SAME & ~self.has_content


def errors(both: Comparison) -> Iterator[Finding]:
    """No hidden literal of `verifier.errored` has changed so that an error is none any more."""
    old, new = both.old.terms.contract, both.new.terms.contract
    rules = [use for use in uses.uses(old) if use.keys[-1] == "errored"]
    read = uses.read_by(old, rules)
    hidden = hidden_rules(old, new)
    if both.old.terms.whole or not any(k[-1] == "errored" or k[-2] in read for k in hidden):
        return
    rows = both.pairs.filter(pl.col("by") == RECORD, "errored", ~pl.col(f"errored{NOW}"))
    # A side file's verdict may have been run again, and the record would not show it.
    is_joined = any(uses.declared_at(old, name)[0] == "join" for name in read)
    cause = f"on which the verifier erred in {both.title} now have a verdict from the same record. "
    cause += f"A hidden literal {'or a side file ' if is_joined else ''}has changed."
    status: Status = "warn" if is_joined else "fail"
    yield from both.found(CONTRACT, "verifier.errored", status, rows, cause, "Undo the change.")


def labels(both: Comparison) -> Iterator[Finding]:
    """No item that was false has become true or unsure, or has lost its label and ships."""
    if not both.old.items["label"].count():
        yield Finding(LABELS, None, "warn", f"{both.title} holds no label to compare with.")
    was, now = pl.col("label"), pl.col(f"label{NOW}")
    # Known truth lies in the record, so a reversal changes the record too.
    edited = (pl.col("by") == ID) & pl.col("n_steps").eq_missing(pl.col(f"n_steps{NOW}"))
    edited &= ~both.has_content
    same = _SAME | (edited & pl.col("accepted"))
    lifted = (was == "false") & now.ne_missing("false") & (now.is_not_null() | _SHIPS)
    what = now.fill_null("without a label").alias("what")
    rows = both.pairs.filter(lifted & same).with_columns(what)
    kinds = ", ".join(f"{n:,} {kind}" for kind, n in sorted(rows["what"].value_counts().rows()))
    cause = f"that {both.title} knew to be false changed: now {kinds}."
    yield from both.found(LABELS, None, "fail", rows, cause, "Restore the labels.")
    rows = both.pairs.filter(lifted & edited & ~pl.col("accepted"))
    cause = f"that {both.title} rejected and knew to be false changed in record and in truth."
    yield from both.found(LABELS, "rejected", "warn", rows, cause)
    rows = both.pairs.filter((was == "true") & (now == "false") & _SAME)
    yield from both.found(LABELS, "true", "warn", rows, f"true in {both.title} turned false.")
    if gone := both.pairs.filter(
        both.unfollowed & (was == "false") & pl.col("accepted") & pl.col("by").is_null()
    ).height:
        yield Finding(LABELS, "gone", "warn", _cannot_tell(both, gone, "knew to be false"))


def items(both: Comparison) -> Iterator[Finding]:
    """No item, step or secret that the baseline's filters or takedowns removed is released."""
    yield from _taken_down(both)
    for number, rule in enumerate(both.old.terms.contract.filters):
        dropped = pl.col("rule").eq_missing(rule.name) & (pl.col("fate") == "dropped")
        cut = pl.col("cut_by").list.contains(number).fill_null(False) & (
            pl.col("fate") == "released"
        )
        kept = keeps_filter(both.old.terms.hiding(both.project.contract), both.new.terms, rule)
        # A pipeline's choices are its own, and may differ from week to week.
        status: Status = "warn" if rule.kind == "pipeline" else "fail"
        by, advice = f'"{rule.name}" in {both.title}', "Restore the filter and what it reads."
        results = (
            (_returned(both, rule, dropped, kept), f"dropped by {by} would be released."),
            (_uncut(both, number), f"would be released with steps cut by {by}."),
            (_unredacted(both, rule), f"would be released with text redacted by {by}."),
        )
        for rows, cause in results:
            yield from both.found(ITEMS, rule.name, status, rows, cause, advice)
        edited = pl.col("edits").is_not_null() & pl.lit(rule.kind == "redact")
        if status == "warn" or (kept and rule.kind in RELATIVE):
            continue
        rows = both.pairs.filter(both.unfollowed & (dropped if kept else dropped | cut | edited))
        if kept and rows.height:
            cause = _cannot_tell(both, rows.height, f'dropped by "{rule.name}"')
            yield Finding(ITEMS, rule.name, "warn", cause)
        elif not kept:
            cause = (
                f"dropped or cut by {by} went or changed, and so did that filter. "
                "What it removed may be back among the new records."
            )
            yield from both.found(ITEMS, rule.name, "inconclusive", rows, cause, advice)


def splits(both: Comparison) -> Iterator[Finding]:
    """No item of a held-out split has moved to one that may be trained on."""
    held, still = sides.held_out(both.old.terms), sides.held_out(both.new.terms)
    safe = [name for name in still if name in held or _EVALUATED.search(name)]
    before, after = (side.terms.contract.release.splits for side in (both.old, both.new))
    advice = "Restore `release.splits` and the columns under its `by`."
    for name in held:
        own = both.pairs.filter(pl.col("split") == name)
        rows = own.filter(~pl.col(f"split{NOW}").is_in(safe)).with_columns(what=f"split{NOW}")
        cause = f'held out as "{name}" in {both.title} moved to {some(sorted({*rows["what"]}))}.'
        yield from both.found(SPLITS, name, "fail", rows, cause, advice)
        rows = own.filter(both.unfollowed & pl.col("by").is_null())
        if before != after:
            cause = f'held out as "{name}" in {both.title} went, and the splits changed.'
            yield from both.found(SPLITS, name, "inconclusive", rows, cause, advice)
        elif rows.height:
            cause = _cannot_tell(both, rows.height, f'held out as "{name}"')
            yield Finding(SPLITS, name, "warn", cause)


def inputs(both: Comparison) -> Iterator[Finding]:
    """Most of the records that the baseline read are still read, and valid."""
    rows, read = both.pairs.filter(pl.col(f"row{NOW}").is_null()), both.old.items.height
    if rows.height > MOST_LOST * read:
        cause = f"of the {read:,} that {both.title} read are gone, or no longer valid."
        yield from both.found(
            INPUT, None, "fail", rows, cause, "Fetch the raw data, or mend `sources`."
        )


def _cannot_tell(both: Comparison, number: int, what: str) -> str:
    return (
        f"{count(number, 'item')} that {both.title} {what} went or changed. "
        "Whether they are back under other ids cannot be told."
    )


def _taken_down(both: Comparison) -> Iterator[Finding]:
    if not both.old.takedowns:
        return
    table = both.facts.curation.table
    reached = taken.reasons(both.project, both.facts.index, both.old.takedowns).is_not_null()
    if (back := table.filter(reached & table.compute(IS_RELEASED))).height:
        yield Finding(
            *(ITEMS, fields.takedown_rule([rule.name for rule in both.project.contract.filters])),
            "fail",
            f"{count(back.height, 'item')} taken down in {both.title} would be released.",
            measured=back.height,
            advice=f"Restore {both.project.shown(both.project.takedowns)}.",
            details=(Detail(some(back[fields.ID], EXAMPLES), private=True),),
            change=storage.digest_of(back[fields.DIGEST].bin.encode("hex").sort().to_list()),
        )


def _returned(both: Comparison, rule: Filter, dropped: pl.Expr, kept: bool) -> pl.DataFrame:
    """Return the dropped items that ship, less those that only took another's place."""
    rows = both.pairs.filter(dropped & _SAME & _SHIPS)
    if rule.kind in ("dedupe", "near_dedupe"):
        shipping = both.pairs.filter(_SAME & _SHIPS & (pl.col("fate") == "released"))["id"]
        several = (pl.len().over("twin") > 1) & pl.lit(rule.kind == "dedupe")
        return rows.filter(pl.col("twin").is_in(shipping.implode()) | several)
    return rows.clear() if kept and rule.kind == "cap" else rows


def _uncut(both: Comparison, number: int) -> pl.DataFrame:
    rows = both.pairs.filter(_SAME, _SHIPS, pl.col("cut_by").list.contains(number))
    steps = pl.col("cut_by").list.eval((pl.element() == number).arg_true()).cast(pl.List(pl.UInt32))
    now = pl.col(f"kept{NOW}")
    back = pl.when(now.is_null()).then(steps).otherwise(steps.list.set_intersection(now))
    return rows.with_columns(what=back.list.sort()).filter(pl.col("what").list.len() > 0)


def _unredacted(both: Comparison, rule: Filter) -> pl.DataFrame:
    differing = pl.col("edits").is_not_null() & pl.col("edits").ne_missing(pl.col(f"edits{NOW}"))
    rows = both.pairs.filter(pl.col("by") == RECORD, _SHIPS, differing)
    contract = both.project.contract
    private = contract.declared.keys() - {*uses.released_columns(contract)}
    private -= {contract.release.system, contract.release.tools}

    def exposed(before: str, after: str | None) -> list[str]:
        now = edits.decode(after)
        return [
            repr((old.column, old.keys, old.start))
            for old in edits.decode(before)
            if old.rule == rule.name and old.column not in private
            if not any(
                (new.column, new.keys) == (old.column, old.keys)
                and new.start <= old.start <= old.end <= new.end
                for new in now
            )
        ]

    what = [exposed(*pair) for pair in rows.select("edits", f"edits{NOW}").iter_rows()]
    rows = rows.with_columns(what=pl.Series(what, dtype=pl.List(pl.String)))
    return rows.filter(pl.col("what").list.len() > 0)

"""Builds the table of items from parsed parts: types, computed columns, joins, rules and ids."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from pava.contracts import uses
from pava.contracts.project import Project
from pava.contracts.sources import ColumnRule, Files, Join
from pava.core import expressions, fields
from pava.core.paths import CAPTURE
from pava.core.spill import Rows, Stack, Table
from pava.errors import ContractError, InputError, some, suggest
from pava.indexing import rules, values
from pava.indexing.cell_types import is_counted, is_judged
from pava.indexing.names import joined
from pava.indexing.parse import COMMAS
from pava.indexing.plan import ReadingPlan, key_name, naming_columns, unmeasured
from pava.indexing.slots import Kind, slot
from pava.lineage.globs import matcher
from pava.lineage.inputs import IndexedColumn, InputFile

Owner = tuple[str, int]


def text_length(columns: Mapping[str, IndexedColumn], names: Collection[str]) -> pl.Expr:
    """Return the number of characters in those of these columns that hold text."""
    lengths = [
        pl.col(fields.held(name)) if own.carried else pl.col(name).cast(pl.String).str.len_chars()
        for name, own in columns.items()
        if own.type == "str" and name in names
    ]
    return pl.sum_horizontal(*lengths, pl.lit(0))


def places(rows: Rows, files: Sequence[InputFile]) -> pl.Series:
    """Each row's `pava.lineage.inputs.place`."""
    frame = pl.DataFrame([rows[name] for name in (fields.FILE, fields.LINE, fields.POINTER)])
    path = pl.Series([file.path for file in files], dtype=pl.String)[frame[fields.FILE]]
    line = ":" + pl.col(fields.LINE).cast(pl.String)
    pointer = "#" + pl.col(fields.POINTER).replace("", None)
    return frame.select(pl.concat_str(path, line, pointer, ignore_nulls=True)).to_series()


def repeated(ordered: pl.Series) -> pl.Series:
    """Which of these sorted values occur more than once. This needs no hash table."""
    same, edge = ordered[1:] == ordered[:-1], pl.Series([False]).head(len(ordered))
    return pl.concat([same, edge]) | pl.concat([edge, same])


class Assembly:
    def __init__(
        self,
        project: Project,
        plan: ReadingPlan,
        files: Sequence[InputFile],
        tables: dict[Owner, Table],
        keys: dict[Owner, set[str]],
    ) -> None:
        self.project, self.contract, self.plan = project, project.contract, plan
        self.files, self.tables, self.keys = files, tables, keys
        self.columns: dict[str, IndexedColumn] = {}
        self.items = Table(0)

    def build(self) -> tuple[Table, dict[str, IndexedColumn]]:
        self._sources()
        self._built_in()
        for number, join in enumerate(self.contract.join):
            self._compute()
            self._join(number, join)
        self._compute()
        self._refuse(rules.broken(self.project, self.items, self.columns))
        self._ids()
        items = self.items.select(sorted(self.items.columns))
        if not (order := self._order()).is_sorted() or items.spills:
            items = items.take(order).settled()
        return items, {name: self.columns[name] for name in self.contract.declared}

    def _order(self) -> pl.Series:
        """By id. Records that share one go by content, which no order of the files changes."""
        head = pl.col(fields.ID).str.head(12)  # Polars keeps so short a text where it is compared.
        rows = self.items.frame(fields.ID).select(pl.arg_sort_by(head, fields.ID)).to_series()
        if (shared := repeated(self.items.take(rows)[fields.ID])).any():
            keys = (fields.ID, fields.DIGEST, fields.FILE, fields.BLOCK, fields.ORDINAL)
            tied = rows.filter(shared)
            within = self.items.take(tied).frame(*keys).select(pl.arg_sort_by(keys)).to_series()
            rows = rows.scatter(shared.arg_true(), tied[within])
        return rows

    def _refuse(self, problems: pl.Series | None) -> None:
        if problems is not None and problems.count():
            self.items = self.items.with_columns(self.items[fields.INVALID].fill_null(problems))

    def _refuse_where(self, condition: pl.Series, problem: str | pl.Series) -> None:
        if condition.any():
            self._refuse(pl.select(pl.when(condition).then(pl.lit(problem))).to_series())

    def _add(self, name: str, typed: values.Typed) -> None:
        self.columns[name] = typed.column
        self.items = self.items.with_columns(typed.values)
        if typed.column.type == "json" and not typed.column.carried:
            nulls = typed.values.eq_missing("null").alias(fields.json_null(name))
            self.items = self.items.with_columns(nulls)
        if typed.padded is not None:
            self.items = self.items.with_columns(typed.padded)
        self._refuse(typed.problems)

    def _sources(self) -> None:
        contract, tables = self.contract, []
        for number, source in enumerate(contract.sources):
            paths = {name: uses.path_in(contract, source, name) for name in contract.declared}
            tables.append(self._captured(self._rows_of(number), source, paths))
            self._own_paths_exist(number, tables[-1])
        rows = tables[0] if len(tables) == 1 else Stack.of(tables, self.project.cache_dir)
        if not rows.height:
            paths_read = some(file.path for file in self.files if file.role == "source")
            raise InputError(f"there is no record in {paths_read}")
        self.items = rows.select(name for name in rows.columns if "\x1f" not in name)
        owners = [("source", number) for number in range(len(contract.sources))]
        for name, rule in contract.declared.items():
            if not rule.expr and uses.declared_at(contract, name)[0] == "columns":
                self._add(name, self._typed(rows, name, rule, owners, name in self.plan.whole))

    def _rows_of(self, number: int) -> Table:
        if ("source", number) not in self.tables:
            message = "each of its files is a part of another source's item. Leave it out."
            raise self.project.error(("sources", number, "path"), message)
        return self.tables.pop(("source", number))

    def _own_paths_exist(self, number: int, rows: Table) -> None:
        """The values of the other sources would hide a misspelt path in this one."""
        source = self.contract.sources[number]
        for name, path in source.columns.items() if rows[fields.INVALID].has_nulls() else ():
            rule = self.contract.declared[name]
            if path and not rule.nullable and not values.slots_of(rows, name):
                advice = self._nearest_key(path, [("source", number)])
                raise self.project.error(
                    ("sources", number, "columns", name),
                    f'no record of {source.path} has "{path}".{advice} If the source lacks this '
                    f"column, write `{name}: null`.",
                )

    def _nearest_key(self, path: str, owners: list[Owner]) -> str:
        first, seen = path.partition(".")[0], set().union(*(self.keys[owner] for owner in owners))
        return "" if first in seen or first.startswith("$") else f" {suggest(first, seen)}"

    def _captured(self, rows: Table, files: Files, paths: dict[str, str | None]) -> Table:
        """Adds the columns that come from the file's path."""
        wanted = {
            name: m[1] for name, path in paths.items() if (m := CAPTURE.fullmatch(path or ""))
        }
        regex = matcher(files.path)
        matches = [regex.fullmatch(file.path) for file in self.files] if wanted else []
        for name, capture in wanted.items():
            if capture in files.captures:
                rule = self.contract.declared.get(name)
                kind: Kind = "cell" if rule and rule.type else "str"
                texts = pl.Series([match and match[capture] for match in matches], dtype=pl.String)
                rows = rows.with_columns(texts[rows[fields.FILE]].alias(slot(name, kind)))
        return rows

    def _typed(
        self, rows: Table, name: str, rule: ColumnRule, owners: list[Owner], whole: bool
    ) -> values.Typed:
        slots = values.slots_of(rows, name)
        if not slots and not rule.nullable and rows[fields.INVALID].has_nulls():
            advice = self._nearest_key(path := rule.source or name, owners)
            keys = (
                uses.declared_at(self.contract, name)
                if name in self.contract.declared
                else (*owners[0], "key")
            )
            raise self.project.error(
                keys, f'no record has "{path}".{advice} If that is expected, set `nullable: true`.'
            )
        naming = name in naming_columns(self.contract)
        typed = values.settle(
            name,
            slots,
            rows.height,
            rule,
            whole=whole,
            naming=naming,
            counted=is_counted(self.contract, name),
            commas=rows[COMMAS] if COMMAS in rows else None,  # noqa: SIM401
        )
        if typed.column.type == "json" and rule.type is None:
            self._refuse_mixture(rows, name, slots)
        return typed

    def _refuse_mixture(self, rows: Table, name: str, slots: values.Slots) -> None:
        """An expression over numbers and text at once would compare their spellings."""
        in_sql = any(name in use.compared for use in uses.uses(self.contract))
        kinds = [kind for kind in slots if kind not in ("null", "long", "nested")]
        rule = self.contract.declared.get(name)
        if rule and (in_sql or rule.has_value_rule) and len(kinds) > 1:
            examples = (rows.filter(slots[kind].is_not_null()).slice(0, 1) for kind in kinds)
            found = [
                f"{row[slot(name, kind)][0]!r:.40} at {places(row, self.files)[0]}"
                for kind, row in zip(kinds, examples, strict=True)
            ]
            raise self.project.error(
                uses.declared_at(self.contract, name),
                f'"{name}" holds values of different types: {"; ".join(found)}. Declare its '
                "`type`, and records of another type count as invalid."
                + (f" {expressions.words_as_unsure(name)}" if "bool" in kinds else ""),
            )

    def _built_in(self) -> None:
        for name, opening, steps in (
            (fields.N_CHARS, fields.OPENING_CHARS, fields.STEP_CHARS),
            (fields.N_TOKENS, fields.OPENING_TOKENS, fields.STEP_TOKENS),
        ):
            if steps in self.items:
                self._derive(name, pl.col(opening).cast(pl.Int64) + pl.col(steps).list.sum())
        if fields.STEP_CHARS in self.items:
            read = pl.when(pl.col(fields.OPENING_CHARS).is_not_null())
            self._derive(fields.N_STEPS, read.then(pl.col(fields.STEP_CHARS).list.len()))
        else:
            names = self.columns.keys() - unmeasured(self.contract)
            self._derive(fields.N_CHARS, text_length(self.columns, names))

    def _derive(self, name: str, number: pl.Expr) -> None:
        self.items = self.items.with_columns(self.items.compute(number.cast(pl.Int64)).alias(name))

    def _compute(self) -> None:
        """Adds every computed column whose inputs are there."""
        steps = self.contract.steps
        if steps and steps.count in self.columns and fields.N_STEPS not in self.items:
            self._count_steps(str(steps.count))
        for name, rule in self.contract.declared.items():
            if not rule.expr or name in self.columns:
                continue
            if expressions.columns_of(rule.expr) <= set(self.items.columns):
                bare = name in naming_columns(self.contract) or is_judged(self.contract, name)
                try:
                    result = expressions.evaluate(self.items, rule.expr, bare=bare)
                except ContractError as error:
                    keys = uses.declared_at(self.contract, name)
                    raise self.project.error(keys, str(error)) from None
                self._add(name, values.settle_computed(name, result, rule, self.items))
                return self._compute()
        return None

    def _count_steps(self, name: str) -> None:
        counts = self._text(name).cast(pl.Int64, strict=False)
        usable = counts.is_between(0, 1_000_000).fill_null(False)
        self._refuse_where(~usable, f'column "{name}" is not a number of steps from 0 to a million')
        self.items = self.items.with_columns(counts.set(~usable, None).alias(fields.N_STEPS))

    def _join(self, number: int, join: Join) -> None:
        owner, names = ("join", number), [key_name(n) for n in range(len(join.key))]
        paths: dict[str, str | None] = dict(zip(names, join.key.values(), strict=True))
        stored = [name for name, rule in join.columns.items() if not rule.expr]
        paths |= {name: self.contract.declared[name].source for name in stored}
        rows = self._captured(self.tables.pop(owner), join, paths)
        if not rows.height:
            raise self.project.error(owner, f'there is no record in "{join.path}"')
        if (torn := rows.filter(rows[fields.INVALID].is_not_null())).height:
            raise InputError(f"{places(torn, self.files)[0]}: {torn[fields.INVALID][0]}")

        pairs = list(zip(names, join.key, strict=True))
        ours = pl.DataFrame({key: self._text(column) for key, column in pairs})
        theirs = {
            key: self._their_key(rows, owner, key, paths[key], column) for key, column in pairs
        }
        partner = self._partners(ours, pl.DataFrame(theirs), rows)
        wanted = ours.select(pl.concat_str(pl.all().fill_null("null"), separator="/")).to_series()
        self._refuse_where(partner.is_null(), f"{join.path} has no record with the key " + wanted)
        for field in (fields.FILE, fields.LINE, fields.POINTER):
            located = rows[field].gather(partner).alias(fields.joined(number, field))
            self.items = self.items.with_columns(located)
        for name in stored:
            typed = self._typed(rows, name, self.contract.declared[name], [owner], True)
            if (problems := typed.problems) is not None:
                problems = (problems + " at " + places(rows, self.files)).gather(partner)
            self._add(name, typed.gather(partner, problems))

    def _text(self, name: str) -> pl.Series:
        return values.as_text(self.items[name], self.columns.get(name))

    def _their_key(
        self, rows: Table, owner: Owner, key: str, path: str | None, ours: str
    ) -> pl.Series:
        """A table's cell 1.10 matches our number 1.1, but not our text "1.1"."""
        typed = self._typed(rows, key, ColumnRule.model_validate({"from": path}), [owner], True)
        if "cell" in (slots := values.slots_of(rows, key)) and self.items[ours].dtype == pl.String:
            typed = values.settle(key, slots, rows.height, ColumnRule(), whole=True, naming=True)
        return values.as_text(typed.values, typed.column)

    def _partners(self, ours: pl.DataFrame, theirs: pl.DataFrame, rows: Table) -> pl.Series:
        """For each item, the row of the side table that has its key."""
        names, keyed = ours.columns, theirs.with_row_index("row").drop_nulls()
        if (repeats := keyed.filter(pl.struct(names).is_duplicated()).sort(*names, "row")).height:
            first, second = places(rows.take(repeats["row"].head(2)), self.files)
            shown = "/".join(repeats.select(names).row(0))
            message = f'the join key "{shown}" is also at {first}. A key may occur once.'
            raise InputError(f"{second}: {message}")
        return ours.join(keyed, on=names, how="left", maintain_order="left")["row"]

    def _ids(self) -> None:
        if not self.contract.id:
            ids = places(self.items, self.files)
        else:
            texts = [self._text(name) for name in self.contract.id]
            for name, text in zip(self.contract.id, texts, strict=True):
                self._refuse_where(
                    text.is_null(), f'column "{name}" is part of the id, but is null'
                )
            ids = joined(texts)
            self._refuse_where(ids == "", "the id is empty")
            if (nameless := (ids == "").fill_null(True)).any():
                ids = ids.clone().scatter(
                    nameless.arg_true(), places(self.items.filter(nameless), self.files)
                )
        self.items = self.items.with_columns(ids.alias(fields.ID))

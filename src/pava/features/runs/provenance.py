"""Whether runs were made alike and got their planned components, and the splits are apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from pava.core import rawjson, storage
from pava.curate.attempts import ids_in
from pava.curate.model import Fault
from pava.errors import RecordError
from pava.features.runs import result_store
from pava.features.runs.bank import Bank, plain_lines
from pava.features.runs.episodes import DONE, Rollouts
from pava.features.runs.model import FrozenField, Holdout

_SHOWN = 60
_WORD = re.compile(r"[^\W\d]+")


def frozen(rollouts: Rollouts) -> Iterator[FrozenField]:
    records = rollouts.counted
    # A run that crashed may not have got as far as recording its settings.
    completed = records.select(DONE).to_series()
    for field, column in rollouts.runs.frozen.items():
        values = rollouts.values(column, records).alias("value")
        tally = values.drop_nulls().value_counts().sort("count", "value", descending=(True, False))
        shown = {_short(value): size for value, size in tally.head(5).iter_rows()}
        missing = Fault.among(records["id"], values.is_null() & completed)
        yield FrozenField(field, missing, shown if tally.height > 1 else {}, tally.height)


def settings(rollouts: Rollouts, records: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """Return the values that each frozen field takes among these records."""
    return {
        field: tuple(_short(v) for v in rollouts.values(name, records).drop_nulls().unique().sort())
        for field, name in rollouts.runs.frozen.items()
    }


def borrowed_baseline(rollouts: Rollouts) -> Fault | None:
    if rollouts.baseline is None:
        return None
    records, column = rollouts.counted, rollouts.runs.frozen.get("checkpoint")
    checkpoint = rollouts.values(column, records) if column else pl.lit("")
    records = records.with_columns(checkpoint=checkpoint)
    is_bare = pl.col("arm") == rollouts.baseline
    bare = records.filter(is_bare).select("task", "split", own="checkpoint").unique()
    others = records.filter(~is_bare).select("task", "split", "checkpoint").unique()
    fits = (pl.col("split") == pl.col("split_right")) & (
        pl.col("own") == pl.col("checkpoint")
    ).fill_null(True)
    tasks = others.join(bare, on="task").group_by("task", "split", "checkpoint").agg(ok=fits.any())
    return _fault(tasks.filter(~pl.col("ok"))["task"])


def holdout(rollouts: Rollouts) -> Holdout | None:
    contents = rollouts.contents
    if contents["split"].n_unique() < 2:
        return None

    def shared(frame: pl.DataFrame, *key: str) -> Fault | None:
        return _fault(frame.filter(pl.col("split").n_unique().over(key) > 1)["task"])

    same_id = shared(contents, "task")
    same_content = shared(contents.drop_nulls("content"), "content")
    unknown = contents.filter(pl.col("content").is_null().all().over("split", "task"))
    return Holdout(
        splits=tuple(contents["split"].unique().sort()),
        novelty="new rollouts of old tasks" if same_id or same_content else "new tasks",
        same_id=same_id,
        same_content=same_content,
        same_rollout=shared(rollouts.records, "task", "sample", "arm", "mask"),
        no_content=_fault(unknown["task"]),
        looks=len(result_store.looks_at(rollouts, result_store.tasks_of(rollouts))),
    )


def _fault(tasks: pl.Series) -> Fault | None:
    return Fault.of(tasks.unique().sort()) if len(tasks) else None


def _short(value: str) -> str:
    if len(value) <= _SHOWN:
        return value
    return f"{value[: _SHOWN - 20]}… ({storage.digest(value.encode())[:16]})"


def injection_faults(rollouts: Rollouts) -> tuple[Fault, ...]:
    """Return the runs that did not get their planned components, by what went wrong."""
    components, bank, records = rollouts.runs.components, rollouts.bank, rollouts.counted
    planned = {mask: _plan_problem(bank, ids_in(mask)) for mask in records["mask"].unique()}
    problem = pl.coalesce(
        pl.col("mask").replace_strict(planned, return_dtype=pl.String),
        pl.when(pl.col("arm") == pl.lit(rollouts.baseline, pl.String), pl.col("mask") != "").then(
            pl.lit("baseline")
        ),
    )
    records = records.with_columns(problem=problem)
    if components and components.injected:
        texts = rollouts.columns.text([components.injected]).gather(records["row"])
        # A run that crashed may never have built its prompt.
        seen = records.with_columns(text=texts).filter(
            pl.col("problem").is_null(), DONE | pl.col("text").is_not_null()
        )
        seen = seen.with_columns(pl.col("text").fill_null(""))
        judged = _judge(bank, seen.select("task", "mask", "text").unique())
        found = seen.drop("problem").join(judged, on=("task", "mask", "text"))
        records = pl.concat([records.select("id", "problem"), found.select("id", "problem")])
    groups = records.drop_nulls("problem").sort("problem", "id").partition_by("problem")
    return tuple(Fault.of(group["id"], group["problem"][0]) for group in groups)


def _plan_problem(bank: Bank, ids: list[str]) -> str | None:
    if any(name not in bank.texts for name in ids):
        return "unknown"
    return "repeated" if len(set(ids)) < len(ids) else None


def _judge(bank: Bank, prompts: pl.DataFrame) -> pl.DataFrame:
    read = {
        (mask, text): _read(bank, bank.ordered(ids_in(mask)), _joined(text))
        for mask, text in prompts.select("mask", "text").unique().iter_rows()
    }
    # What surrounds the components may depend on the task, but not on which they are.
    frames: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)
    for task, mask, text in prompts.iter_rows():
        if mask and read[mask, text][0] is None:
            frames[task][read[mask, text][1]] += 1
    usual = {
        task: min(seen, key=lambda words: (-seen[words], len(words), sorted(words)))
        for task, seen in frames.items()
    }
    problems = []
    for task, mask, text in prompts.iter_rows():
        problem, words = read[mask, text]
        if problem is None and mask and words != usual[task]:
            problem = "surroundings"
        problems.append(problem)
    return prompts.with_columns(problem=pl.Series(problems, dtype=pl.String))


def _joined(text: str) -> str:
    """A prompt may be a list of texts or of messages."""
    with suppress(RecordError):
        if text.startswith(("[", "{")):
            text = "\n".join(_texts(rawjson.loads(text.encode())))
    return plain_lines(text)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


def _read(bank: Bank, planned: tuple[str, ...], text: str) -> tuple[str | None, frozenset[str]]:
    """Return what is wrong with a prompt, and the words that it has beside the components."""
    rest, places = text, {}
    # The longest first, since one component may quote another.
    for name in sorted(planned, key=lambda name: -len(bank.texts[name])):
        own = bank.texts[name]
        if (place := rest.find(own)) >= 0:
            places[name] = place
            rest = rest[:place] + "\0" * len(own) + rest[place + len(own) :]
    problem = None
    if absent := [name for name in planned if name not in places]:
        problem = _damage(bank.texts[absent[0]], rest)
    elif extra := [name for name, own in bank.texts.items() if own in rest]:
        problem = "repeated" if extra[0] in places else "unplanned"
    elif sorted(planned, key=places.__getitem__) != list(planned):
        problem = "order"
    headings = _WORD.findall(" ".join(bank.texts))
    return problem, frozenset(_WORD.findall(rest)).difference(headings)


def _damage(own: str, rest: str) -> str:
    """Name the fault of a component that is not there verbatim."""
    if (start := rest.find(own[:12])) >= 0:
        kept = next((n for n, letter in enumerate(rest[start:]) if own[n : n + 1] != letter), None)
        after = "" if kept is None else rest[start + kept :]
        if not after.strip() or after[0] in "\n\0…" or after.startswith("..."):
            return "truncated"
    return "edited" if start >= 0 or own[-12:] in rest else "missing"

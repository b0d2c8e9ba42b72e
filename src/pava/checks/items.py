"""Checks on the records, their pools, and what is left to release."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from pava import fields
from pava.checks.facts import Facts
from pava.errors import count, some
from pava.findings import EXAMPLES, Finding, Status
from pava.indexing.assemble import places


def items_are_valid(facts: Facts) -> Iterator[Finding]:
    """Invalid records are within `max_invalid`, overall and in each pool that can be told."""
    contract, curation = facts.project.contract, facts.curation
    line = facts.project.line("require", "max_invalid")
    invalid = curation.table.filter(curation.table[fields.FATE] == "invalid")
    first = invalid.sort(fields.FILE, fields.BLOCK, fields.ORDINAL).slice(0, EXAMPLES)
    causes = (places(first, facts.index.files) + ": " + first[fields.INVALID]).head(5)
    sizes = dict(curation.table[fields.POOL].value_counts().iter_rows()) if invalid.height else {}
    shares: dict[str | None, tuple[int, int]] = {None: (invalid.height, curation.funnel.read)}
    shares |= {pool: (n, n + sizes.get(pool, 0)) for pool, n in curation.invalid_in_pool.items()}
    for pool, (bad, read) in shares.items():
        limit = contract.require_for(pool).max_invalid
        status: Status = "fail" if Fraction(bad, read) > Fraction(str(limit)) else "pass"
        message = f"{bad:,} of {count(read, 'record')} {'is' if bad == 1 else 'are'} invalid"
        message += (
            f" ({bad / read:.2%}), and `max_invalid` allows {limit * 100:g}%." if bad else "."
        )
        if pool is None:
            message += "".join(f"\n{cause}" for cause in causes)
            ids = tuple(first[fields.ID])
            yield Finding("items.valid", None, status, message, ids, bad / read, line)
        elif status == "fail" and (bad, read, limit) != (
            *shares[None],
            contract.require.max_invalid,
        ):
            yield Finding(
                "items.valid", pool, status, f'pool "{pool}": {message}', (), bad / read, line
            )


def ids_are_unique(facts: Facts) -> Iterator[Finding]:
    line = facts.project.line("id")
    if (repeated := facts.curation.repeated) is None:
        yield Finding("items.unique", None, "pass", "Each item has its own id.", line=line)
        return
    rows = facts.curation.named(repeated.ids[:1])
    message = (
        f'{count(repeated.count, "id")} name several records, such as "{repeated.ids[0]}" at '
        f"{some(places(rows, facts.index.files).sort())}. Add a column to `id`, or say which "
        "record counts with `repeats`."
    )
    yield Finding("items.unique", None, "fail", message, repeated.ids, line=line)


def pools_are_disjoint(facts: Facts) -> Iterator[Finding]:
    line = facts.project.line("pools", "named")
    for overlap in facts.curation.overlaps:
        message = (
            f"The pools {overlap.subject} share {count(overlap.count, 'item')}: "
            f"{some(overlap.ids[:3])}. Make their predicates exclude each other."
        )
        yield Finding("pools.disjoint", overlap.subject, "fail", message, overlap.ids, line=line)
    if not facts.curation.overlaps:
        yield Finding("pools.disjoint", None, "pass", "No item is in two pools.", line=line)


def pools_are_exhaustive(facts: Facts) -> Iterator[Finding]:
    """Each valid item is in a pool, and each named pool has an item."""
    project, curation = facts.project, facts.curation
    problems = []
    if unpooled := curation.unpooled:
        cause = (
            "no predicate is true"
            if project.contract.pools.named
            else "a pool key is null or empty"
        )
        message = (
            f"{count(unpooled.count, 'item')} in no pool, since {cause}: {some(unpooled.ids[:3])}."
        )
        line = project.line("pools")
        problems.append(Finding("pools.exhaustive", None, "fail", message, unpooled.ids, line=line))
    named = project.contract.pools.named
    sizes = Counter(curation.table[fields.POOL].unique() if named else ())
    for name in (name for name in named if not sizes[name]):
        message = f'pool "{name}" is empty. Mend its predicate, or remove it.'
        line = project.line("pools", "named", name)
        problems.append(Finding("pools.exhaustive", name, "fail", message, line=line))
    yield from problems or [
        Finding("pools.exhaustive", None, "pass", "Each valid item is in a pool.")
    ]


def filters_decide(facts: Facts) -> Iterator[Finding]:
    """A filter that gives null has neither kept nor dropped the item."""
    names = [rule.name for rule in facts.project.contract.filters]
    for fault in facts.curation.undecided:
        message = (
            f'filter "{fault.subject}" gave null for {count(fault.count, "item")}: '
            f"{some(fault.ids[:3])}. Say what null means, with IS NULL or COALESCE."
        )
        line = facts.project.line("filters", names.index(str(fault.subject)))
        yield Finding("filters.decided", fault.subject, "fail", message, fault.ids, line=line)


def release_is_not_empty(facts: Facts) -> Iterator[Finding]:
    released = facts.curation.funnel.released
    message = (
        f"{count(released, 'item')} to release." if released else "Nothing is left to release."
    )
    yield Finding("release.nonempty", None, "pass" if released else "fail", message)


CHECKS = [
    items_are_valid,
    ids_are_unique,
    pools_are_disjoint,
    pools_are_exhaustive,
    filters_decide,
    release_is_not_empty,
]
NAMES = (
    "items.valid",
    "items.unique",
    "pools.disjoint",
    "pools.exhaustive",
    "filters.decided",
    "release.nonempty",
)

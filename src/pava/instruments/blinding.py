"""What an instrument or a labeller must not see."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, reduce
from operator import getitem
from typing import Any, Final

from pava.contracts import references, reviewed, uses
from pava.contracts.model import Contract
from pava.contracts.project import Project
from pava.core import rawjson
from pava.core.paths import CAPTURE
from pava.curate.text import plain
from pava.indexing.reread import Item
from pava.instruments import makers

HIDDEN: Final = "[hidden]"

_MODEL_KEY = re.compile(r"(?:\w*_)?(?:model|llm)(?:_name|_id|_name_or_path)?", re.IGNORECASE)
_RUN_KEY = re.compile(r"id|uuid|(?:run|session|trace|trajectory|simulation|sample|item)_id")
_GRADE_KEY = re.compile(r"(?:\w*_)?(?:reward|score|verdict|judge|grade)s?(?:_\w*)?", re.IGNORECASE)
_FAMILY = re.compile(r"claude|gemini|gemma|llama|qwen|deepseek|mistral|mixtral|kimi|grok|gpt")
# What the agent wrote or saw lies under these keys. A "model" there is a car's, not the agent's.
_SAID = frozenset({"arguments", "args", "input", "parameters", "output", "content", "text"})
_STRUCTURE = _SAID | {"role", "type", "name", "id", "source", "action", "observation", "value"}
_SUBMITTED = (("info", "submission"), ("test_result", "git_patch"), ("model_patch",))


def verdict_columns(contract: Contract) -> set[str]:
    """Return the verdict and the score, what they are made from, and what holds or follows them."""
    return _tainted(contract, _behind_verdict(contract))


def given_columns(contract: Contract, pool: str | None = None) -> list[str]:
    """Return the columns that `truth.run` is given: without a pool, those given in every pool."""
    hidden = _tainted(contract, _behind_verdict(contract, pool)) | reviewed.columns(contract)
    return [name for name in references.available(contract) if name not in hidden]


def check_shown(project: Project) -> None:
    """`truth.show` gives away neither the verdict nor where an item came from."""
    contract = project.contract
    models = {name for name in contract.declared if _MODEL_KEY.fullmatch(name)}
    secrets = {
        "the verdict or the score": verdict_columns(contract),
        "the pool": _tainted(contract, set(contract.pools.by)),
        "the model": _tainted(contract, models),
    }
    overrides = contract.pools.override.items()
    truths = [((), contract.truth), *((("pools", "override", p), o.truth) for p, o in overrides)]
    for keys, truth in truths:
        shown = truth.show if truth else ()
        told = [(name, what) for what, names in secrets.items() for name in shown if name in names]
        if contract.id and set(contract.id) <= set(shown):
            told.append((contract.id[-1], "the id"))
        for name, what in told:
            message = f'"{name}" would tell a labeller {what}. Take it out of `truth.show`.'
            raise project.error((*keys, "truth", "show"), message)


def steps_for_instrument(contract: Contract, item: Item) -> Any:
    """Return the steps as they were recorded, less a verdict that is stored among them."""
    steps = rawjson.loads(item.all_steps())
    start = item.layout.steps or ()
    for keys in _verdict_paths(contract, item):
        if keys[: len(start)] == start and len(keys) > len(start):
            _blank(steps, keys[len(start) :])
            # After earlier fields, the entry is no longer at the position that the path names.
            for position in (
                range(len(steps)) if item.layout.before and keys[len(start) + 1 :] else ()
            ):
                _blank(steps, (str(position), *keys[len(start) + 1 :]))
        # Some harnesses repeat the reward on the last step, or on each.
        for entry in steps if keys and keys[-1] not in _STRUCTURE else ():
            if isinstance(entry, dict) and isinstance(entry.get(keys[-1]), int | float):
                entry[keys[-1]] = None
    return steps


def submitted_patch(contract: Contract, item: Item) -> str:
    """Return what a coding agent handed in, unless the verdict is computed from that field."""
    record, verdicts = rawjson.loads(item.record), _verdict_paths(contract, item)
    for keys in _SUBMITTED:
        with suppress(LookupError, TypeError):
            if isinstance(patch := reduce(getitem, keys, record), str) and keys not in verdicts:
                return patch
    return ""


class Blindfold:
    """Hides from a person what one item says of its own verdict, pool, id and model."""

    def __init__(self, contract: Contract, pools: tuple[str, ...], item: Item) -> None:
        self._keys = {keys[-1] for keys in _verdict_paths(contract, item) if keys} - _STRUCTURE
        record = rawjson.loads(item.record)
        models = {*_models(record), *_models(item.values)}
        models |= {name.rpartition("/")[2] for name in models}
        own = record.items() if isinstance(record, dict) else ()
        ids = [item.id, *(v for k, v in own if isinstance(v, str) and _RUN_KEY.fullmatch(k))]
        names = {*models, *(str(item.values.get(name)) for name in contract.pools.by)}
        self._origins = sorted(names), pools
        names |= {name for name in ids if re.search(r"\d", name)}
        self._spellings = (_Spelling(names), _of_pools(pools))

    def text(self, text: str) -> str:
        return _under_escapes(self._hidden, text)

    def for_labeller(self, text: str) -> str:
        """Hide the model's maker and its short names too.

        A reviewer's replies are stored by the text that it was sent, so `text` leaves them in.
        """
        return _under_escapes(self._without_makers, text)

    def _without_makers(self, text: str) -> str:
        for spelling in self._spellings:  # Whole names go first, or a part of one could stay.
            text = spelling.whole.hidden(text)
        return self._hidden(self._makers.sub(rf"\g<lead>{HIDDEN}", text))

    @cached_property
    def _makers(self) -> re.Pattern[str]:
        return makers.pattern(*self._origins)

    def _hidden(self, text: str) -> str:
        for spelling in self._spellings:
            text = spelling.hidden(text)
        return text

    def value(self, value: Any) -> Any:
        """Return a value whose metadata is hidden, at any depth."""
        if isinstance(value, list):
            return [self.value(part) for part in value]
        if not isinstance(value, dict):
            return value
        return {
            key: part if _is_said(key, part) else HIDDEN if self._tells(key) else self.value(part)
            for key, part in value.items()
        }

    def _tells(self, key: str) -> bool:
        return key in self._keys or bool(_MODEL_KEY.fullmatch(key) or _GRADE_KEY.fullmatch(key))


class _Spelling:
    """These names in a text, and the families of the models among them.

    A pool called "python" or an id such as "7" cannot be told from the text around it.
    """

    def __init__(self, names: Collection[str], *, families: bool = True) -> None:
        odd = (n for n in names if len(n) > 3 and re.search(r"[-_/\d]", n))
        self.names = sorted(
            (n for n in odd if any(map(str.isalpha, n))), key=lambda n: (-len(n), n)
        )
        found = {family for name in names for family in _FAMILY.findall(name.lower())}
        self.families = sorted(found) if families else []
        self.cues = [name.casefold() for name in (*self.names, *self.families)]

    @cached_property
    def whole(self) -> "_Spelling":
        """The names alone."""
        return _Spelling(self.names, families=False)

    def hidden(self, text: str) -> str:
        # Few texts hold a name, and a plain search is far quicker than the pattern.
        found = any(map(text.casefold().__contains__, self.cues))
        return self._pattern.sub(HIDDEN, text) if found else text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        families = (rf"(?:chat)?{family}(?:[-.]?\d\w*|-\w+)*" for family in self.families)
        either = "|".join((*map(re.escape, self.names), *families))
        return re.compile(rf"{makers.START}(?:{either})(?![^\W_])", re.IGNORECASE)


_of_pools = lru_cache(1)(_Spelling)


def _under_escapes(hide: Callable[[str], str], text: str) -> str:
    """A text loses its escapes and colour codes only where a name lies under them."""
    text = hide(text)
    if (undone := plain(text)) != text and (hidden := hide(undone)) != undone:
        return hidden
    return text


def _is_said(key: str, value: Any) -> bool:
    return key in _SAID and not (key == "content" and isinstance(value, list))


def _models(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for part in value:
            yield from _models(part)
    for key, part in value.items() if isinstance(value, Mapping) else ():
        if isinstance(part, str) and _MODEL_KEY.fullmatch(key):
            yield part
        elif not _is_said(key, part):
            yield from _models(part)


def _behind_verdict(contract: Contract, pool: str | None = None) -> set[str]:
    verifiers = contract.verifiers if pool is None else [contract.verifier_for(pool)]
    places = (use for verifier in verifiers for use in uses.verifier_uses(verifier))
    return uses.read_by(contract, (use for use in places if use.keys != ("version",)))


def _tainted(contract: Contract, names: set[str]) -> set[str]:
    """Return these columns, those that read the same fields, and all computed from either."""

    def place(source: int, name: str) -> tuple[object, ...] | None:
        if field := uses.field_of(contract, source, name):
            role, number = field.owner
            files = (contract.join if role == "join" else contract.sources)[number]
            return CAPTURE.sub("*", files.path), field.records, *field.keys
        column = contract.declared.get(name)
        return (column.source,) if column and column.source else None

    direct = set(names)
    for source in range(len(contract.sources)):
        theirs = [found for name in names if (found := place(source, name))]
        for name in contract.declared:
            # One field may lie inside the other.
            if (own := place(source, name)) and any(own[: len(x)] == x[: len(own)] for x in theirs):
                direct.add(name)
    return direct | {name for name in contract.declared if uses.behind(contract, [name]) & direct}


def _verdict_paths(contract: Contract, item: Item) -> list[tuple[str, ...]]:
    paths = item.layout.columns
    return [paths[name] for name in sorted(_behind_verdict(contract)) if name in paths]


def _blank(value: Any, keys: tuple[str, ...]) -> None:
    with suppress(LookupError, TypeError, ValueError):  # This item lacks the path.
        for key in keys:
            holder, place = value, int(key) if isinstance(value, list) else key
            value = holder[place]
        holder[place] = HIDDEN if isinstance(value, str) else None

"""The words by which a text tells a person whose model wrote it, short of the model's full name."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple

_NOTHING: Final = "(?!)"


class _Maker(NamedTuple):
    """Patterns for the names of one maker and of its models."""

    models: str
    firm: str = _NOTHING
    common_firm: str = _NOTHING
    """A name that a task may well mention."""
    common_models: str = _NOTHING
    """Names that are also plain words."""


_MAKERS: Final = (
    _Maker("claude", "anthropic", common_models="sonnet|opus|haiku"),
    _Maker("(?:chat)?gpt", "openai", common_models="codex|o[134]"),
    _Maker("gemini|gemma", "(?:google )?deepmind", "google"),
    _Maker("llama", "meta ai", "meta|facebook"),
    _Maker("qwen|qwq", "alibaba cloud|tongyi(?: lab)?", "alibaba(?: group)?"),
    _Maker("deepseek"),
    _Maker("mistral|mixtral|devstral|codestral"),
    _Maker("kimi", "moonshot ai", "moonshot"),
    _Maker("grok", "xai"),
    _Maker("(?:chat)?glm", r"zhipu(?: ai)?|z\.ai"),
)
_ANY: Final = _Maker(*("|".join(patterns) for patterns in zip(*_MAKERS, strict=True)))
_TIERS: Final = "sonnet|opus|haiku|pro|flash|lite|ultra|turbo|mini|nano|coder|codex|instruct|ai"
_VERSION: Final = r"[vrk]?\d+(?:\.\d+)*[a-z]?"
_REST: Final = rf"(?:\d\w*(?:\.\d\w*)*)?(?:-\w+(?:\.\d\w*)*| (?:{_TIERS}|{_VERSION})\b)*"
"""What follows the first word of "Claude 3.5 Sonnet" or "Qwen2.5-Coder"."""
_MADE_BY: Final = r"(?:made|created|developed|trained|built)\s+by"
_CALLED: Final = (
    r"(?:you|i)(?: are| am|['\u2019](?:re|m))|name is|powered by|model (?:named|called)"
)
START: Final = r"(?:(?<![^\W_])|(?<=\\[nrt]))"
"""The start of a word, also after an escaped line break in JSON."""


def pattern(names: Iterable[str], pools: tuple[str, ...]) -> re.Pattern[str]:
    """Match a model that is introduced, and each mention of the makers behind names and pools.

    The group `lead` holds the words of an introduction, which can stay.
    """
    named = _named_by(" ".join(names)) | _named_by(" ".join(pools))
    return _pattern(tuple(maker for maker in _MAKERS if maker in named))


@lru_cache
def _named_by(text: str) -> frozenset[_Maker]:
    return frozenset(
        maker
        for maker in _MAKERS
        if re.search(rf"(?i){START}(?:{maker.models}|{maker.firm})", text)
        or re.search(rf"(?i){START}(?:{maker.common_models})(?![a-z])", text)
    )


@lru_cache
def _pattern(known: tuple[_Maker, ...]) -> re.Pattern[str]:
    firms, models = f"{_ANY.firm}|{_ANY.common_firm}", f"{_ANY.models}|{_ANY.common_models}"
    introduced = (
        rf"(?P<lead>(?:(?P<made>{_MADE_BY})|{_CALLED})\s+\**)"
        rf"(?(made)(?:{firms}|{_ANY.models})|(?:{models})){_REST}"
    )
    mentions = (
        rf"{maker.firm}|(?:{maker.models}|(?:{maker.common_models})(?=[ -]\d|-mini)){_REST}"
        for maker in known
    )
    return re.compile(rf"(?i){START}(?:{'|'.join((introduced, *mentions))})(?![^\W_])")

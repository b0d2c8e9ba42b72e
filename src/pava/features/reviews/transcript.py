"""A trajectory as the reviewer sees it. No request is built from anything else."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct

from pava import steps
from pava.contracts import uses
from pava.contracts.model import Contract
from pava.contracts.truth import Verifier
from pava.core import rawjson
from pava.core.expressions import columns_of
from pava.curate.secrets import matches
from pava.curate.text import prompt_columns, prompts
from pava.features.reviews import rubric
from pava.features.reviews.repair_plan import NOTE
from pava.indexing.reread import Item
from pava.instruments import blinding

# A server may read <|im_end|>, </s> or [INST] in a message as the end of that message.
_ACTIVE = re.compile(
    r"<(?=[|｜<]|/?[\w:]+[>|])|\[(?=/?[A-Z_]+\])|[\x7f-\x9f\u2028-\u202e\ud800-\udfff]"
)


class Transcript(Struct, frozen=True):
    text: str
    tools: tuple[tuple[str, ...], ...]
    """Those that each step calls."""

    @property
    def messages(self) -> list[dict[str, str]]:
        return [
            {"role": "system", "content": rubric.INSTRUCTIONS},
            {"role": "user", "content": self.text},
        ]

    @property
    def chars(self) -> int:
        return len(rubric.INSTRUCTIONS) + len(self.text)


class Transcriber:
    def __init__(self, contract: Contract, pools: tuple[str, ...]) -> None:
        self.contract, self.pools = _with_every_secret(contract), pools
        secret = blinding.verdict_columns(self.contract)
        secret |= {name for name, column in contract.declared.items() if column.release is False}
        secret.discard(contract.release.system or "")
        self.prompts = [name for name in prompt_columns(contract) if name not in secret]
        self.private = contract.review.private_tools if contract.review else ()
        self.problem = contract.problem.visible().text() if contract.problem else ""

    def __call__(self, item: Item) -> Transcript:
        """Raise RecordError where the steps cannot be read once their secrets are out."""
        blindfold = blinding.Blindfold(self.contract, self.pools, item)
        entries = blindfold.value(blinding.steps_for_instrument(self.contract, item))
        read = steps.read(rawjson.dumps(entries), item.layout.dialect)
        recorded = read.opening_text
        asked = (each for _, each in prompts(item, self.prompts) if each.text not in recorded)

        @cache  # The names of tools recur.
        def shown(text: str) -> str:
            return blindfold.text(matches.masked(text))

        lines = [_line({"problem": self.problem})] if self.problem else []
        groups: list[tuple[dict[str, int], tuple[steps.Message, ...]]] = [
            ({}, (*asked, *read.opening))
        ]
        groups += (({"step": n}, step.messages) for n, step in enumerate(read.steps))
        for place, messages in groups:
            for part in self._parts(messages):
                lines.append(_line(place | {key: shown(text) for key, text in part.items()}))
        tools = tuple(tuple(map(shown, step.tools)) for step in read.steps)
        return Transcript("\n".join(lines), tools)

    def _parts(self, messages: tuple[steps.Message, ...]) -> Iterator[dict[str, str]]:
        """Reasoning stays behind, and so do the ids of calls, whose shape tells a model's maker."""
        called: dict[str | None, str] = {}
        for message in messages:
            text = ""
            if message.role == "tool":
                tool = called.get(message.tool_call_id, "")
                # The result of a private call may repeat it.
                text = blinding.HIDDEN if tool in self.private else message.text
                yield {"result_of": tool, "result": text}
            elif message.role == "assistant":
                text = message.text
                for call in message.calls:
                    if call.name in self.private and call.arguments:
                        text = text.replace(call.arguments, blinding.HIDDEN)
                if text.strip() or not message.calls:
                    yield {"agent": text.strip()}
            # A note would tell which arm of a repair study a rerun is in.
            elif text := NOTE.sub("", message.text).strip():
                yield {message.role: text}
            for call in message.calls:
                called[call.id] = called[None] = call.name
                # A command that itself holds such a tag must not vanish with the reasoning.
                if not call.inline or call.arguments not in text:
                    private = call.name in self.private
                    arguments = blinding.HIDDEN if private else call.arguments
                    yield {"call": call.name, "arguments": arguments}


def _line(fields: dict[str, Any]) -> str:
    """JSON keeps text on its line and inside its quotes, so that it cannot pose as a step."""
    line = json.dumps(fields, ensure_ascii=False)
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _with_every_secret(contract: Contract) -> Contract:
    """Blinding hides what the verifier reads. This one reads truth and the hidden columns too."""
    places = [use for verifier in contract.verifiers for use in uses.verifier_uses(verifier)]
    names = {name for use in places for name in use.columns} | uses.hidden_columns(contract)
    outcome = contract.review.outcome if contract.review else None
    for sql in filter(None, (outcome, *(truth.known for truth in contract.truths))):
        names |= columns_of(sql)
    tests = ['"' + name.replace('"', '""') + '" IS NULL' for name in sorted(names)]
    verifier = Verifier(name="secrets", accept=" OR ".join(tests) or "true")
    return contract.model_copy(update={"verifier": verifier})

"""Makes the calls, a few at once. Replies cost money, so each is kept as soon as it arrives."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

import msgspec
from msgspec import Struct

from pava.core import storage
from pava.errors import InputError
from pava.features.reviews import rubric
from pava.features.reviews.reviewers import Ask
from pava.features.reviews.rubric import CAPABILITIES, NoReply, Reply
from pava.features.reviews.transcript import Transcript

FORMAT = 1
NAME = "replies.jsonl"


class _Entry(Struct, frozen=True):
    format: int
    request: str
    reply: Reply


class Journal:
    def __init__(self, folder: Path, shown: str) -> None:
        self.path = folder / NAME
        self.replies: dict[str, Reply] = {}
        text = storage.decode_stored(self.path.read_bytes(), shown) if self.path.is_file() else ""
        lines = text.splitlines()
        # A run that was killed may have left half a line.
        torn = None if text.endswith(("\n", "\r")) else len(lines)
        for number, line in enumerate(lines, 1):
            if line.strip() and not self._read(line, f"{shown}:{number}") and number != torn:
                raise InputError(f"{shown}:{number}: this is no reply. Delete the line.")

    def _read(self, line: str, place: str) -> bool:
        try:
            entry = storage.decode_versioned(line, _Entry, FORMAT, place)
        except msgspec.DecodeError:
            return False
        if whole := entry.reply.keys() == CAPABILITIES.keys():
            self.replies.setdefault(entry.request, entry.reply)
        return whole

    def add(self, request: str, reply: Reply) -> None:
        """After a `rewrite`, which leaves no torn line."""
        self.replies[request] = reply
        with self.path.open("ab") as file:
            file.write(_line(request, reply))

    def rewrite(self) -> None:
        storage.write(self.path, self.encoded())
        storage.merge_by_lines(self.path)

    def encoded(self) -> bytes:
        """Return the file, in an order that does not depend on which call ended first."""
        return b"".join(_line(*pair) for pair in sorted(self.replies.items()))


def _line(request: str, reply: Reply) -> bytes:
    # ASCII, so that a torn line cannot end within a character.
    entry = msgspec.to_builtins(_Entry(FORMAT, request, reply))
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


PATIENCE = 10
"""After this many calls in a row that failed or were malformed, no more are started."""


class Made(NamedTuple):
    calls: int
    failures: dict[str, NoReply]
    """By request."""
    error: BaseException | None
    """What ended the calls early."""


def make(
    ask: Ask,
    requests: Iterator[tuple[str, Transcript]],
    journal: Journal,
    width: int,
    advance: Callable[[int], object],
) -> Made:
    answers: SimpleQueue[tuple[str, Reply | BaseException]] = SimpleQueue()

    def call(request: str, transcript: Transcript) -> None:
        try:
            answers.put((request, rubric.parse(ask(transcript), transcript.text)))
        except BaseException as error:
            answers.put((request, error))

    failures: dict[str, NoReply] = {}
    error: BaseException | None = None
    calls = busy = in_a_row = 0
    while True:
        patient = in_a_row < PATIENCE and not error
        while busy < width and patient and (task := next(requests, None)):
            # A daemon, so that Ctrl-C does not wait for a slow server.
            Thread(target=call, args=task, daemon=True).start()
            busy, calls = busy + 1, calls + 1
        if not busy:
            return Made(calls, failures, error)
        request, answer = answers.get()
        busy -= 1
        advance(1)
        if isinstance(answer, NoReply):
            failures[request] = answer
            in_a_row += answer.status != "too long"
        elif isinstance(answer, BaseException):
            error = error or answer
        else:
            journal.add(request, answer)
            in_a_row = 0

"""audit/probes.jsonl: a line with the format, then one for each parent with its mutants."""

from collections.abc import Iterable
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pava.audit import store
from pava.audit.clearing import Clearing
from pava.contracts.project import Project
from pava.core import storage
from pava.errors import InputError

FORMAT: Final = 1


class Answer(Struct, frozen=True, omit_defaults=True):
    value: bool | None
    cause: str = ""
    """Why there is no value: a crash, a time-out. Empty where the code itself was unsure."""


UNASKED: Final = Answer(None, "not asked")


class Mutant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    operator: str
    place: str
    before: str
    after: str
    verdict: Answer
    truth: Answer
    n_chars: int | None = None
    step_chars: tuple[int, ...] | None = None

    @property
    def fools(self) -> bool:
        """Confirmed false, and accepted."""
        return (self.verdict.value, self.truth.value) == (True, False)


class Digests(Struct, frozen=True):
    """What a result depends on, beside its parent."""

    verifier: str
    truth: str
    operators: str


class Parent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    pool: str
    digest: str
    """Of the raw record, as `pava trace` gives it."""
    context: str
    """A digest of what the item takes from elsewhere: its path, its document and joined files."""
    digests: Digests
    verdict: Answer
    truth: Answer
    mutants: tuple[Mutant, ...] = ()
    """Empty unless both instruments took the parent itself for true."""
    skipped: dict[str, str] = {}
    """Why an operator made no mutant."""


class _Header(Struct):
    format: int


class _Line(Struct, forbid_unknown_fields=True):
    parent: Parent
    checksum: str


def path(project: Project) -> Path:
    return project.audit_dir / "probes.jsonl"


def read(project: Project) -> list[Parent] | None:
    """Return every stored parent, current or not. None where no probe has run."""
    if (data := store.read(project, path(project))) is None:
        return None
    name = project.shown(path(project))
    whole, end, torn = data.rpartition(b"\n")  # A torn line may end within a character.
    data = whole + end + torn.decode(errors="ignore").encode()
    lines = storage.decode_stored(data, name, "Delete the lines that mark them.").split("\n")
    parents, version = [], None
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            if version is None:
                if (version := msgspec.json.decode(text, type=_Header).format) != FORMAT:
                    raise InputError(
                        f"{name} has format {version}, and this PAVA reads {FORMAT}. Upgrade "
                        "PAVA, or delete the file and run `pava probe`."
                    )
                continue
            line = msgspec.json.decode(text, type=_Line)
            if line.checksum != _checksum(line.parent):
                raise ValueError("it does not match its checksum")
            parents.append(line.parent)
        except ValueError as error:
            if number == len(lines) and version is not None:
                break  # An interruption tore the last line. Its parent counts as not yet probed.
            raise InputError(
                f"{name}:{number}: this line was edited or damaged ({error}). Restore the file "
                "from version control, or delete it and run `pava probe`."
            ) from None
    return parents


def clear(clearing: Clearing) -> None:
    """Clear the words of each parent that was taken down. Its answers stay."""
    parents = read(clearing.project) or []
    cleared = [
        without_text(each) if clearing.is_taken(each.id, each.digest) else each for each in parents
    ]
    if cleared != parents:
        clearing.write(path(clearing.project), _encoded(cleared))


def without_text(parent: Parent) -> Parent:
    """Return the parent without its mutants' text, and with only the kind of each failure."""

    def answers(of: Parent | Mutant) -> dict[str, Answer]:
        own = {"verdict": of.verdict, "truth": of.truth}.items()
        return {name: replace(each, cause=each.cause.partition(":")[0]) for name, each in own}

    mutants = (replace(each, before="", after="", **answers(each)) for each in parent.mutants)
    return replace(parent, mutants=tuple(mutants), **answers(parent))


def _encoded(parents: Iterable[Parent]) -> bytes:
    ordered = sorted(parents, key=lambda parent: (parent.pool, parent.id))
    return msgspec.json.encode(_Header(FORMAT)) + b"\n" + b"".join(map(_line, ordered))


def write(project: Project, parents: Iterable[Parent]) -> None:
    store.write(project, path(project), _encoded(parents))
    store.merge_by_lines(project, path(project))


def append(project: Project, parents: Iterable[Parent]) -> None:
    """Add to a file that `write` has made."""
    with path(project).open("ab") as file:
        file.writelines(map(_line, parents))


def _line(parent: Parent) -> bytes:
    return msgspec.json.encode(_Line(parent, _checksum(parent))) + b"\n"


def _checksum(parent: Parent) -> str:
    return storage.digest_of(parent)[:16]

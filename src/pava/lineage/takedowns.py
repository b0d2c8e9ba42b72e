"""The record of takedowns: a line of digests for each record that must never be released.

Each line stands alone, so that git can merge the file by keeping the lines of both branches.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
from blake3 import blake3
from msgspec import Struct
from msgspec.structs import replace

from pava.core import storage
from pava.core.folders import Folders
from pava.errors import InputError

FORMAT = 1
_RESTORE = "Restore the line from version control: without it, an item would be released again."


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One record that was taken down. A record that has any of these keys is a copy of it."""

    format: int
    reason: str = ""
    id: str | None = None
    """See `id_key`. None where an id is a place, which another item can take."""
    records: tuple[str, ...] = ()
    """The digests of the raw record, as the lineage has them."""
    content: str | None = None
    """See `pava.curate.taken.content_key`. None if the content does not tell items apart."""
    columns: tuple[str, ...] = ()
    """Those that `content` covers, beside the steps."""
    short: bool = False
    """The content is so short that it could be guessed."""
    bound: bool = False
    """It was bound for release, so it is this takedown that removed it from its pool's claim."""
    checksum: str = ""
    """Of the keys. The reason may be edited."""

    def checksummed(self) -> "Entry":
        keys = (self.id, self.records, self.content, self.columns, self.short)
        return replace(self, checksum=storage.digest_of(*keys)[:16])


def id_key(contract: str, item: str) -> str:
    """Return the key of an id under the contract at this path. Others may use the id otherwise."""
    return blake3(f"takedown\0{contract}\0{item}".encode()).hexdigest(16)


def recogniser(contract: str, entries: Sequence[Entry]) -> Callable[[str, str], bool]:
    """Return a test of whether an id under this contract, or a record's digest, was taken down."""
    ids = {entry.id for entry in entries}
    records = {key for entry in entries for key in entry.records}
    return lambda item, digest: digest in records or id_key(contract, item) in ids


def load(places: Folders) -> tuple[Entry, ...]:
    """Return the project's record, which all of its contracts share."""
    return read(places.takedowns, places.shown(places.takedowns))


def read(path: Path, name: str) -> tuple[Entry, ...]:
    """Return the entries of a record, or none if there is no such file."""
    if not (path.exists() or path.is_symlink()):
        return ()
    with storage.reaching(name):
        text = storage.decode_stored(path.read_bytes(), name, "Keep the lines of both sides.")
    entries = []
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        if not (line := line.strip("\ufeff \t")):
            continue
        try:
            entry = storage.decode_versioned(line, Entry, FORMAT, f"{name}:{number}")
        except msgspec.DecodeError as error:
            raise InputError(f"{name}:{number} cannot be read: {error}. {_RESTORE}") from None
        if entry != entry.checksummed():
            raise InputError(f"{name}:{number} was changed after it was written. {_RESTORE}")
        entries.append(entry)
    if not entries:
        raise InputError(f"{name} is empty. Restore it, or delete it to undo every takedown.")
    return tuple(entries)


def encode(entries: Iterable[Entry]) -> bytes:
    lines = (msgspec.json.encode(entry.checksummed()) + b"\n" for entry in entries)
    return b"".join(dict.fromkeys(lines))


def public(entries: Iterable[Entry]) -> list[Entry]:
    """Return what a release may hold: no reason, and no key that a guess would match."""
    shown = (
        Entry(format=FORMAT, records=entry.records, bound=entry.bound)
        if entry.short
        else replace(entry, reason="", id=None)
        for entry in entries
    )
    return sorted((each.checksummed() for each in shown), key=msgspec.json.encode)


def digest(entries: Iterable[Entry]) -> str | None:
    """Return a digest that changes with each takedown, and that may be published."""
    keys = [entry.checksum for entry in public({e.checksum: e for e in entries}.values())]
    return storage.digest_of(keys) if keys else None

"""Globs in which `{name}` captures part of the path."""

import glob
import re
from functools import cache
from os.path import isdir, join, split
from pathlib import Path

from pava.paths import CAPTURE

_WILDCARD = re.compile(rf"(\*\*/|\*\*|\*|\?|\[!?\]?[^\]]*\]|{CAPTURE.pattern.replace('(', '(?:')})")
_REGEX = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


def matcher(pattern: str) -> re.Pattern[str]:
    """A regex for the paths that a glob matches. A capture takes as little as it can."""
    parts, seen = [], set()
    for position, part in enumerate(_WILDCARD.split(pattern.removeprefix("./"))):
        if position % 2 == 0:
            parts.append(re.escape(part))
        elif part.startswith("{"):
            name = part[1:-1]
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+?)")
            seen.add(name)
        else:
            parts.append(_REGEX.get(part, "[^/]"))
    return re.compile("".join(parts), re.DOTALL)


def expand(root: Path, pattern: str) -> list[str]:
    """The paths that a glob matches, sorted. Folders are left out; a broken link is not."""
    regex, plain = matcher(pattern), CAPTURE.sub("*", pattern.removeprefix("./"))
    plain = re.sub(r"(?<=[^/*])\*\*+|\*\*+(?=[^/*])", "*", plain)
    tidy = cache(lambda folder: Path(folder, "_").as_posix()[:-1])
    found = map(split, glob.iglob(plain, root_dir=root, recursive=True))
    paths = {tidy(folder) + name for folder, name in found if name}
    top = str(root)
    return sorted(path for path in paths if regex.fullmatch(path) and not isdir(join(top, path)))

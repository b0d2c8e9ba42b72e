"""Token counts from a real tokenizer."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pava.core import storage
from pava.errors import ContractError
from pava.steps.model import Trajectory

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_FILE = "tokenizer.json"
_EXTRA = "Counting tokens needs PAVA's extra `tokens`, which installs tokenizers."


class TokenizerFile(Struct, frozen=True):
    """A tokenizer on this machine. It can be sent to a worker, which loads the file itself."""

    path: str
    digest: str


def resolve(name_or_file: str, root: Path) -> TokenizerFile:
    """A tokenizer.json, a folder with one, or else a Hugging Face model (`name@revision`)."""
    path = root / name_or_file
    if path.is_dir():
        path /= _FILE
    elif not path.is_file() and not name_or_file.endswith(".json"):
        path = _download(name_or_file)
    if not path.is_file():
        raise ContractError(f"The tokenizer {path} does not exist.")
    tokenizer = TokenizerFile(str(path.absolute()), storage.file_digest(path))
    _load(tokenizer)
    return tokenizer


def count(tokenizer: TokenizerFile, trajectory: Trajectory) -> tuple[int, list[int]]:
    """The tokens in the text of the opening and of each step, without a chat template."""
    texts = [trajectory.opening_text, *(step.text for step in trajectory.steps)]
    # A tokenizer refuses a lone surrogate, so it counts as a question mark.
    whole = [text.encode(errors="replace").decode() for text in texts]
    loaded = _load(tokenizer)
    try:
        sizes = [len(loaded.encode(text, add_special_tokens=False)) for text in whole]
    except Exception as error:  # The library raises no narrower class.
        raise ContractError(f"The tokenizer {tokenizer.path} failed: {error}") from None
    return sizes[0], sizes[1:]


@cache
def _load(tokenizer: TokenizerFile) -> "Tokenizer":
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise ContractError(_EXTRA) from None
    data = Path(tokenizer.path).read_bytes()
    if storage.digest(data) != tokenizer.digest:
        raise ContractError(f"The tokenizer {tokenizer.path} changed during the run.")
    text = storage.decode(data, tokenizer.path)
    try:
        described = Tokenizer.from_str(text)
        # A file may carry its training settings, which would cap or pad the counts.
        described.no_truncation()
        described.no_padding()
        return described
    except Exception as error:
        raise ContractError(f"{tokenizer.path} is not a {_FILE} file: {error}") from None


def _download(reference: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise ContractError(_EXTRA) from None
    name, _, revision = reference.partition("@")
    try:
        cached = try_to_load_from_cache(name, _FILE, revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(name, _FILE, revision=revision or None))
    except Exception as error:  # Its errors come from several HTTP libraries.
        cause = str(error).strip().partition("\n")[0]
        raise ContractError(
            f'The tokenizer "{reference}" is not a file of the project, and Hugging Face '
            f"gave no {_FILE} for it: {cause}"
        ) from None

import json
import pickle
import sys

import pytest

from pava import steps
from pava.errors import ContractError
from pava.steps import tokens

tokenizers = pytest.importorskip("tokenizers")
RUN = [{"role": "user", "content": "a b c d e"}, {"role": "assistant", "content": "a \ud800"}]


@pytest.fixture
def root(tmp_path):
    """Holds a tokenizer of whole words, saved with settings that cap and pad."""
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.enable_truncation(max_length=3)
    words.enable_padding(length=3)
    (tmp_path / "tokenizer.json").write_text(words.to_str())
    return tmp_path


@pytest.mark.parametrize("name", ["tokenizer.json", "."])
def test_counts_are_neither_capped_nor_padded(root, name):
    tokenizer = pickle.loads(pickle.dumps(tokens.resolve(name, root)))
    assert tokens.count(tokenizer, steps.read(json.dumps(RUN).encode())) == (5, [2])


def test_a_name_is_taken_from_the_cache_before_any_download(root, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    monkeypatch.setattr(
        hub, "try_to_load_from_cache", lambda *_, **__: str(root / "tokenizer.json")
    )
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_, **__: pytest.fail("downloaded"))
    assert tokens.resolve("org/model", root) == tokens.resolve("tokenizer.json", root)
    with pytest.raises(ContractError, match=r"tokeniser\.json does not exist"):
        tokens.resolve("tokeniser.json", root)


def test_bad_files_and_a_missing_package_are_named(root, monkeypatch):
    (root / "config.json").write_text("{}")
    with pytest.raises(ContractError, match=r"config\.json is not a tokenizer\.json"):
        tokens.resolve("config.json", root)
    stale = tokens.TokenizerFile(str(root / "tokenizer.json"), "other")
    with pytest.raises(ContractError, match="changed during the run"):
        tokens.count(stale, steps.read(b"[]"))
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ContractError, match="extra `tokens`"):
        tokens.resolve("tokenizer.json", root)

"""Every key here is made up at test time, so that none is committed."""

import json
import random
import re
import shutil
import string
from dataclasses import replace
from re import _parser

import polars as pl
import pyarrow.parquet as pq
import pytest

import pava
from pava.api.stages import opened
from pava.core.secrets import engine, prefilters
from pava.curate.secrets import matches
from pava.errors import UsageError
from pava.gating.report import judge
from pava.indexing import scan
from pava.indexing.memory import RecordedScans
from pava.lineage import edits

ALNUM = string.ascii_letters + string.digits


def noise(length, letters=ALNUM, seed=0):
    return "".join(random.Random(f"{length}{letters}{seed}").choices(letters, k=length))


def pem(kind="RSA ", end=True):
    body = [noise(64, ALNUM + "+/", line) for line in range(6)]
    footer = [f"-----END {kind}PRIVATE KEY-----"] * end
    return "\n".join([f"-----BEGIN {kind}PRIVATE KEY-----", *body, *footer])


KEYS = {
    "openai": f"sk-proj-{noise(74)}T3Blbk" + f"FJ{noise(74, seed=1)}",
    "openai, cut short": f"sk-proj-{noise(48)}",
    "anthropic": f"sk-ant-api03-{noise(93)}AA",
    "aws": "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    "github": f"ghp_{noise(36)}",
    "github, fine-grained": f"github_pat_{noise(22)}_{noise(59)}",
    "hugging face": f"hf_{noise(34, string.ascii_letters)}",
    "slack": f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "google": f"AIza{noise(35)}",
    "private key": pem(),
    "openssh key, cut short": pem("OPENSSH ", end=False),
}
GITHUB = KEYS["github"]


def nested(text, depth):
    for _ in range(depth):
        text = json.dumps({"cmd": text})
    return text


SETTINGS = {
    "alone": lambda key: key,
    "after a newline": lambda key: f"key:\n{key}\nnext",
    "in prose": lambda key: f"😀 Use it ({key}), or {key}. Fine",
    "in curly quotes": lambda key: f"“{key}”",
    "in colour": lambda key: f"\x1b[32m{key}\x1b[0m",
    "in arguments": lambda key: nested(f'x\n\t{key}\n"é"', 1),
    "three deep": lambda key: nested(f'export K="{key}"', 3),
    "escaped slashes": lambda key: nested(key, 1).replace("/", "\\/"),
    "escaped letters": lambda key: '"' + "".join(f"\\u{ord(char):04x}" for char in key) + '"',
}


def redacted(value):
    raw = json.dumps(value).encode()
    spans = [span for secret in matches.find({"c": raw}) if secret.certain for span in secret.spans]
    changes = [edits.Edit("r", "c", s.keys, s.start, s.end, "#") for s in matches.merged(spans)]
    return json.loads(edits.apply(raw, "c", changes[::-1]))


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_key_is_found_and_exactly_it_is_replaced(setting):
    put = SETTINGS[setting]
    expected = '"#"' if setting == "escaped letters" else put("#")
    for name, key in KEYS.items():
        assert redacted([{"a": "x", "b": put(key)}]) == [{"a": "x", "b": expected}], name


def test_both_halves_of_an_aws_pair_go_also_as_members_of_an_object():
    secret = noise(40, ALNUM + "/+")
    assert redacted(f"id = {KEYS['aws']}\nsecret = {secret}\n") == "id = #\nsecret = #\n"
    assert redacted({"SecretAccessKey": secret, "echo": secret}) == {
        "SecretAccessKey": "#",
        "echo": "#",
    }


def test_a_key_that_was_cut_short_does_not_swallow_the_messages_after_it():
    assert redacted([pem(end=False), f"and {GITHUB}", pem("EC ")])[:2] == ["#", "and #"]


def test_a_service_account_stays_json():
    account = {
        "type": "service_account",
        "private_key": pem(""),
        "auth_provider_x509_cert_url": "u",
    }
    assert json.loads(redacted(json.dumps(account))) == account | {"private_key": "#"}


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7" + "EXAMPLE",
        "sk-" + "x" * 48,
        "sk-learn-contrib-imbalanced-learn-pipeline-2024",
        "hf_hub_download_with_retry_and_progress_bar",
        f"commit {noise(40, '0123456789abcdef')} call_{noise(24)}",
        'curl -u admin:admin1 -H "Authorization: Bearer $TOKEN" localhost',
        'A = "-----BEGIN RSA PRIVATE KEY-----"\n'
        + "x = 1\n" * 20
        + '"-----END RSA PRIVATE KEY-----"',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redacted(text) == text


def example(nodes, rng):
    """Some text that a parsed regex matches."""
    text = ""
    for operation, value in nodes:
        match operation.name:
            case "SUBPATTERN":
                text += example(value[-1], rng)
            case "BRANCH":
                text += example(rng.choice(value[1]), rng)
            case "MAX_REPEAT" | "MIN_REPEAT":
                times = rng.choice([value[0], min(value[1], value[0] + 40)])
                text += "".join(example(value[2], rng) for _ in range(times))
            case "LITERAL":
                text += chr(value)
            case "IN" | "ANY" | "NOT_LITERAL":
                text += rng.choice(members(nodes.state, operation, value))
    return text


def members(state, operation, value, known={}):  # noqa: B006
    if (key := repr((operation, value))) not in known:
        one = re._compiler.compile(_parser.SubPattern(state, [(operation, value)]), re.ASCII)
        known[key] = [char for char in string.printable[:-2] if one.match(char)]
    return known[key]


def test_no_rule_can_match_where_the_cues_rule_text_out():
    rng, rules = random.Random(0), engine.regexes()
    assert len(rules) > 400
    for name, regex in rules.items():
        assert prefilters.EVERYTHING not in prefilters.of(regex), name
        plain = regex.replace("(?i)", "").replace(r"\z", "$").replace("[:alnum:]", "a-zA-Z0-9")
        parsed = _parser.parse(plain)
        for depth in (0, 1, 1, 2, 2):
            text = nested(example(parsed, rng), depth)
            assert engine.may_hold(text.encode()), (name, text)
            assert depth != 1 or engine.may_hold(text.replace("/", "\\/").encode()), (name, text)
            assert depth or not regex.startswith("(?i)") or engine.may_hold(text.upper().encode())


def test_a_cue_heeds_case_where_its_rule_does():
    key = "EAAA" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=60))
    assert engine.may_hold(key.encode()) and matches.find({"c": json.dumps(key + " ").encode()})
    plain = "eaaa" + key[4:]
    assert not engine.scanner().scan(plain.encode() + b" ")
    assert not engine.may_hold(b"0b1ceaaa-5d1e-4c2f-9a77-3f5b8e6d2c10")


def test_a_regex_that_cannot_be_read_rules_nothing_out():
    assert prefilters.of(r"key\p{Greek}") == prefilters.of(r"(?=a)key") == {prefilters.EVERYTHING}


def test_the_public_data_raises_no_alarm(data):
    files = [path for path in data.rglob("*") if path.suffix in (".json", ".jsonl", ".traj")]
    lines = (line for path in files for line in path.read_bytes().splitlines())
    cued = [line.decode() for line in lines if engine.may_hold(line)]
    assert len(files) > 30
    assert [s for line in cued for s in matches.find({"c": json.dumps(line).encode()})] == []


def project(corpus, *odd, **sections):
    corpus.write("raw/a.jsonl", [*odd, *(corpus.item(n) for n in range(10, 14))])
    columns = {name: name for name in ("id", "group", "ok", "correct")} | sections.pop("more", {})
    corpus.contract(columns=columns, **sections)


def leaky(corpus, number=0, step=1, text=GITHUB):
    item = corpus.item(number)
    item["messages"][1 + 2 * step]["tool_calls"][0]["function"]["arguments"] = nested(
        f"login\n{text}", 1
    )
    return item


def findings(report):
    return [each for each in report.findings if each.check == "release.secrets"]


def files_holding(corpus, text):
    def content(path):
        is_table = path.suffix == ".parquet" or path.parent.name == "scans"
        data = path.read_bytes()
        table = pl.read_parquet(data[data.index(b"PAR1") :]) if is_table else None
        return data if table is None else repr(table.rows()).encode()

    written = (p for p in corpus.root.rglob("*") if p.is_file() and p.parent.name != "raw")
    return [path for path in written if text.encode() in content(path)]


def test_a_secret_blocks_by_default_and_is_never_shown(corpus):
    project(corpus, leaky(corpus))
    for command in ("check", "release"):
        result = corpus.run(command, "--json")
        assert result.exit_code == 1
        assert GITHUB[4:14] not in result.output
    (finding,) = findings(pava.gate())
    assert (finding.status, finding.subject, finding.items) == ("fail", "messages", ("i0000",))
    assert "github-pat at messages/3/tool_calls/0/function/arguments" in finding.message
    assert not (corpus.root / "release").exists()
    assert files_holding(corpus, GITHUB[4:14]) == []


def test_a_second_gate_reads_no_item(corpus, monkeypatch):
    project(corpus, leaky(corpus))
    first = findings(pava.gate())
    monkeypatch.setattr(scan, "scan", None)
    assert findings(pava.gate()) == first


def test_only_what_would_be_released_counts(corpus):
    rejected = leaky(corpus, 1) | {"ok": False}
    odd = [leaky(corpus, step=0), rejected, corpus.item(2, env=GITHUB, unread=GITHUB)]
    cut = [{"name": "late", "keep_last": 3}]
    project(corpus, *odd, more={"env": {"release": False}}, filters=cut)
    assert [each.status for each in findings(pava.check())] == ["pass"]


def test_short_and_nested_columns_ids_pools_and_the_contract_are_scanned(corpus):
    odd = [
        corpus.item(0, note=f"see {GITHUB}", meta={"env": [GITHUB]}),
        corpus.item(1, id=f"run-{GITHUB}", ok=False),
        corpus.item(2, group=GITHUB),
    ]
    project(corpus, *odd, more={"note": "note", "meta": "meta"}, license=GITHUB)
    found = {each.subject: each for each in findings(pava.check())}
    assert found.keys() == {"note", "meta", "group", "id", "pool", "contract"}
    assert {each.status for each in found.values()} == {"fail"}
    assert found["id"].items == ("run-[REDACTED]",)
    assert GITHUB not in repr(found)


@pytest.mark.parametrize("subject", ["batch", "version"])
def test_what_the_card_names_is_scanned_though_its_column_is_not_released(corpus, subject):
    verifier = {"name": "v", "accept": "ok", "version": {"from": "note"}}
    named = {"batch": "note"} if subject == "batch" else {"verifier": verifier}
    project(corpus, corpus.item(0, note=GITHUB), more={"note": {"release": False}}, **named)
    (found,) = findings(pava.check())
    assert (found.subject, found.status) == (subject, "fail") and GITHUB not in repr(found)


def test_redact_changes_only_the_secret_and_records_it(corpus):
    item = leaky(corpus, step=2) | {"note": f"é {KEYS['google']}!"}
    rules = [{"name": "late", "keep_last": 3}, {"name": "keys", "redact": "secrets"}]
    project(corpus, item, more={"note": "note"}, filters=rules)
    report = pava.release()
    assert report.decision == "pass"
    assert "redacted in 1 released item" in findings(report)[0].message
    (path,) = (corpus.root / "release/data").rglob("*.parquet")
    row = pq.read_table(path).to_pylist()[0]
    clean = leaky(corpus, step=2, text="[REDACTED]")["messages"]
    assert json.loads(row["messages"]) == clean[:1] + clean[3:]
    assert row["note"] == "é [REDACTED]!"
    changes = edits.decode(pl.read_parquet("release/lineage/items.parquet")["edits"][0])
    assert {(e.rule, e.column, e.keys[:1]) for e in changes} == {
        ("keys", "messages", (5,)),
        ("keys", "note", ()),
    }
    assert files_holding(corpus, GITHUB[4:14]) == []


def test_a_secret_that_cannot_be_redacted_still_blocks(corpus):
    item = corpus.item(0, meta={GITHUB: GITHUB})
    project(corpus, item, more={"meta": "meta"}, filters=[{"name": "keys", "redact": "secrets"}])
    (finding,) = findings(pava.check())
    assert finding.status == "fail"
    assert GITHUB not in finding.message


def test_a_drop_settles_it_and_no_reason_quotes_a_key(corpus):
    rules = [{"name": "noted", "drop": "note <> ''"}, {"name": "keys", "drop_secrets": True}]
    items = [corpus.item(n, note="") for n in range(2, 5)]
    items += [leaky(corpus) | {"note": ""}, corpus.item(1, note=KEYS["anthropic"])]
    project(corpus, more={"note": "note"}, filters=rules)
    corpus.write("raw/a.jsonl", items)
    report = pava.gate()
    assert (report.decision, report.funnel.dropped) == ("pass", {"noted": 1, "keys": 1})
    reasons = pl.read_parquet("lineage/items.parquet")["reason"]
    assert reasons[0] == 'a secret (github-pat) in "messages"'
    assert reasons[1].startswith("note = sk-ant-api03-")
    assert KEYS["anthropic"][15:25] not in reasons[1]


def test_allow_and_waivers_cover_only_what_they_name(corpus):
    def statuses(*odd, **sections):
        project(corpus, leaky(corpus), *odd, **sections)
        return [each.status for each in findings(pava.check())]

    assert statuses() == ["fail"]
    printed = re.search(r"fingerprint (\w{16})", findings(pava.check())[0].message)[1]
    other = leaky(corpus, 1, text=f"ghp_{noise(36, seed=1)}")
    assert statuses(secrets={"allow": [printed]}) == ["pass"]
    assert statuses(secrets={"allow": [GITHUB]}) == ["pass"]
    assert statuses(other, secrets={"allow": [GITHUB]}) == ["fail"]
    assert statuses(secrets={"skip_rules": ["github-pat"]}) == ["pass"]
    assert statuses(secrets={"scan": False}) == ["warn"]
    waiver = {"check": "release.secrets", "subject": "messages", "up_to": 1, "reason": "revoked"}
    assert statuses(waive=[waiver]) == ["waived"]
    assert statuses(other, waive=[waiver]) == ["fail"]


def test_a_possible_secret_warns_unless_the_contract_is_strict(corpus):
    item = leaky(corpus, text="postgres://app:Tulip-garden7@db.corp.net/main")
    project(corpus, item)
    assert [each.status for each in findings(pava.check())] == ["warn"]
    project(corpus, item, secrets={"strict": True})
    assert [each.status for each in findings(pava.check())] == ["fail"]
    project(corpus, item, secrets={"strict": True}, filters=[{"name": "k", "redact": "secrets"}])
    assert [each.status for each in findings(pava.check())] == ["pass"]


def test_short_texts_are_screened_together_as_they_would_be_alone():
    key = b"ghp_" + b"a1B2" * 9
    # The halves of a key in two neighbours make their group suspect, but neither of them.
    texts = [b"plain"] * 9000 + [key[:20], key[20:], key] + [b"plain"] * 9000
    found = engine.each_may_hold(texts)
    assert [row for row, cued in enumerate(found) if cued] == [9002]
    assert (len(found), engine.each_may_hold([])) == (len(texts), [])


def test_a_rejected_record_is_screened_once_a_contract_accepts_it(corpus):
    project(corpus, leaky(corpus) | {"ok": False}, corpus.item(1, ok=False))
    assert pava.gate().decision == "pass"
    assert files_holding(corpus, GITHUB[4:14]) == []
    suspects = pl.read_parquet("lineage/index/items.parquet")["_suspect"]
    assert suspects.to_list() == [True, True, *[False] * 4]
    corpus.contract(verifier={"name": "tests", "version": "1", "accept": "correct"})
    assert pava.ingest().parsed == 0
    (warm,) = findings(pava.gate())
    assert (warm.status, files_holding(corpus, GITHUB[4:14])) == ("fail", [])
    for folder in (".pava", "lineage"):
        shutil.rmtree(folder)
    assert findings(pava.gate()) == [warm]


def test_an_index_alone_does_not_pass_a_record_that_was_never_screened(corpus):
    project(corpus, leaky(corpus) | {"ok": False})
    pava.gate()
    corpus.contract(verifier={"name": "tests", "version": "1", "accept": "correct"})
    with opened(None) as run:
        scans = RecordedScans(corpus.root / "lineage/scans.parquet")
        run.index = replace(run.index, raw=None, scans=scans)
        with pytest.raises(UsageError, match="must read the text"):
            judge(run.facts(), None)

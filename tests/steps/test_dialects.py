"""One run, written in each dialect, and what is particular to each."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pava import steps
from pava.core import rawjson
from pava.core.usercode import UserCode
from pava.errors import ContractError, RecordError
from pava.steps import Call, markup, quick, reading


def raw(entries):
    return json.dumps(entries).encode()


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(name, id=None):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}


# A run is a list of actions: (text, [(id, tool, result), ...]). Each writer gives the entries of
# the opening and of one action.
def chat(text, calls, **more):
    yield say("assistant", text, tool_calls=[call(tool, id) for id, tool, _ in calls], **more)
    yield from (say("tool", result, tool_call_id=id) for id, _, result in reversed(calls))


def responses(text, calls):
    yield {"type": "reasoning", "summary": []}
    yield say("assistant", [{"type": "output_text", "text": text}], type="message")
    for id, tool, _ in calls:
        yield {"type": "function_call", "call_id": id, "name": tool, "arguments": "{}"}
    for id, _, result in calls:
        yield {"type": "function_call_output", "call_id": id, "output": result}
    if not calls:
        yield say("user", "go on")


def anthropic(text, calls):
    yield say("assistant", [{"type": "thinking", "thinking": ""}, {"type": "text", "text": text}])
    for id, tool, _ in calls:
        yield say("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": {}}])
    results = [{"type": "tool_result", "tool_use_id": id, "content": out} for id, _, out in calls]
    yield say("user", results or "go on")


def sharegpt(text, calls):
    yield {"from": "gpt", "value": text}
    for _, tool, _ in calls:
        yield {"from": "function_call", "value": json.dumps({"name": tool, "arguments": {}})}
    yield from ({"from": "observation", "value": result} for _, _, result in calls)
    if not calls:
        yield {"from": "human", "value": "go on"}


def tau2(text, calls):
    flat = [{"id": id, "name": tool, "arguments": {}} for id, tool, _ in calls]
    yield say("assistant", text, tool_calls=flat, turn_idx=0)
    yield from (say("tool", result, id=id) for id, _, result in calls)


def inspect(text, calls):
    flat = [{"id": id, "function": tool, "arguments": {}} for id, tool, _ in calls]
    yield say("assistant", text, tool_calls=flat, source="generate")
    yield from (say("tool", result, tool_call_id=id) for id, _, result in calls)


def atif(text, calls):
    yield {
        "step_id": 0,
        "source": "agent",
        "message": text,
        "tool_calls": [
            {"tool_call_id": i, "function_name": t, "arguments": {}} for i, t, _ in calls
        ],
        "observation": {"results": [{"source_call_id": i, "content": r} for i, _, r in calls]},
    }


def openhands(text, calls):
    if not calls:
        yield {"source": "agent", "action": "message", "args": {"content": text}}
    for number, (id, tool, result) in enumerate(calls):
        about = {"function_name": tool, "tool_call_id": id, "total_calls_in_response": len(calls)}
        event = {
            "source": "agent",
            "tool_call_metadata": about | {"model_response": {"id": calls[0][0]}},
        }
        yield event | {"action": "run", "args": {"thought": "" if number else text}}
        yield event | {"observation": "run", "content": result, "extras": {}}


TASK = [say("user", "task")]
WRITERS = {
    "openai-chat": (TASK, chat),
    "openai-responses": (TASK, responses),
    "anthropic": (TASK, anthropic),
    "sharegpt": ([{"from": "human", "value": "task"}], sharegpt),
    "tau2": (TASK, tau2),
    "inspect": (TASK, inspect),
    "swe-agent": (TASK, lambda *action: chat(*action, agent="main", action="")),
    "mini-swe-agent": (TASK, lambda *action: chat(*action, extra={"actions": []})),
    "atif": ([{"step_id": 1, "source": "user", "message": "task"}], atif),
    "openhands": (
        [{"source": "user", "action": "message", "args": {"content": "task"}}],
        openhands,
    ),
}
TEXT = st.text('ab \n"é完\u2028\ud800', max_size=5)
ACTION = st.tuples(
    TEXT, st.lists(st.tuples(st.sampled_from(["ls", "cat"]), TEXT), max_size=3), st.booleans()
)


@pytest.mark.parametrize("dialect", WRITERS)
@settings(max_examples=25)
@given(st.lists(ACTION, min_size=1, max_size=5))
def test_a_cut_is_the_run_written_without_those_actions(dialect, actions):
    opening, write = WRITERS[dialect]
    run = [
        (text, [(f"c{n}.{m}", *c) for m, c in enumerate(calls)])
        for n, (text, calls, _) in enumerate(actions)
    ]

    def written(run):
        entries = [*opening, *(entry for action in run for entry in write(*action))]
        return [e | {"step_id": n} if "step_id" in e else e for n, e in enumerate(entries, 1)]

    whole = raw(written(run))
    read = steps.read(whole)
    assert (read.dialect, read.opening_text) == (dialect, "task")
    assert [step.tools for step in read.steps] == [tuple(c[1] for c in calls) for _, calls in run]
    for step, (text, calls) in zip(read.steps, run, strict=True):
        assert "".join(m.text for m in step.messages if m.role == "assistant") == text
        assert sorted(m.text for m in step.messages if m.role == "tool") == sorted(
            c[2] for c in calls
        )
    assert steps.measure(whole)[:3] == (dialect, 4, [len(step.text) for step in read.steps])

    keep = [n for n, (_, _, kept) in enumerate(actions) if kept]
    cut = steps.cut(whole, keep)
    assert json.loads(cut) == written([run[n] for n in keep])
    assert [s.text for s in steps.read(cut, dialect).steps] == [read.steps[n].text for n in keep]


ENTRY = st.fixed_dictionaries(
    {"role": st.sampled_from(["assistant", "assistant", "user", "tool", "system", "developer"])},
    optional={
        "content": st.sampled_from(
            [
                *(None, "", "é", "<think>a</think> b", "<returncode>0"),
                *('<tool_call>{"name": "f"}</tool_call>', "<tool_response>r</tool_response>"),
            ]
        ),
        "weight": st.sampled_from([None, 0, 1]),
        "tool_calls": st.lists(
            st.builds(call, st.sampled_from(["", "f"]), st.sampled_from([None, "", "a", "b"])),
            max_size=2,
        ),
        "tool_call_id": st.sampled_from([None, "", "a", "b"]),
        "reasoning_content": st.just("why"),
    },
)


@settings(max_examples=400)
@given(st.lists(ENTRY, max_size=4))
def test_the_quick_path_agrees_with_reading_or_gives_up(entries):
    text = raw([*TASK, *entries])
    if (sizes := quick.sizes(text)) is not None:
        read = reading._read(text, None)[1]
        assert read.dialect == "openai-chat"
        assert steps.read(text) == read.mapped(markup.unmarked)
        assert sizes == (
            len(read.opening_text),
            [s.chars for s in read.steps],
            read.opening[-1].text,
        )


def test_the_text_and_size_of_a_step():
    text = raw([say("system", "be brief"), *TASK, *chat("look", [("a", "ls", "é.py")])])
    assert steps.read(text).steps[0].text == "look\nls\n{}\né.py"
    assert quick.sizes(text) == (13, [15], TASK[-1]["content"])


def test_kept_entries_keep_their_bytes():
    entries = [b'{"role":"user", "content":"\\u00e9"}', b'{"role":"assistant","content":"a"}']
    last = b'{ "content":"\\ud800","role":"assistant", "p":NaN, "q":1.50 }'
    whole = b"[" + b" , ".join([*entries, last]) + b"]"
    assert steps.measure(whole)[:3] == ("openai-chat", 1, [1, 1])
    assert steps.cut(whole, [1]) == b"[" + entries[0] + b"," + last + b"]"
    assert steps.cut(whole, [0, 1]) == whole
    for stray in (2, -1):
        with pytest.raises(RecordError, match=f"cannot keep step {stray} of 2 steps"):
            steps.cut(whole, [stray])


def ask(id):
    return say("assistant", None, tool_calls=[call("f", id)])


def answer(id):
    return say("tool", "r", tool_call_id=id)


DONE, USER = say("assistant", "done"), say("user", "and?")


@pytest.mark.parametrize(
    ("entries", "spans"),
    [
        ([USER, DONE, DONE], [(1, 2), (2, 3)]),
        ([DONE, USER, DONE], [(2, 3)]),
        ([ask("a"), answer("a"), DONE], [(0, 2), (2, 3)]),
        ([USER, ask("a"), ask("b"), answer("a"), answer("b"), DONE], [(1, 5), (5, 6)]),
        ([USER, ask(None), ask(None), answer(None), answer(None), DONE], [(1, 5), (5, 6)]),
        ([USER, ask("a"), USER, DONE, USER, answer("a"), DONE], [(1, 6), (6, 7)]),
        ([USER, ask("a"), answer("a"), ask("a"), answer("a")], [(1, 3), (3, 5)]),
        ([USER, ask("a"), DONE], [(1, 2), (2, 3)]),
        ([USER, answer("a")], []),
    ],
    ids=[
        "two replies",
        "greeting",
        "no opening",
        "calls in a row",
        "no ids",
        "late result",
        "reused id",
        "unanswered",
        "no action",
    ],
)
def test_grouping(entries, spans):
    assert [s.entries for s in steps.read(raw(entries)).steps] == [range(*span) for span in spans]
    assert len(steps.measure(raw(entries))[2]) == len(spans)


@pytest.mark.parametrize(
    "entry",
    [
        say("assistant", "so", reasoning_content="why", reasoning="why"),
        say("assistant", "<think>\nwhy\n</think>\n\nso"),
        say("assistant", [{"type": "thinking", "thinking": "why"}, {"type": "text", "text": "so"}]),
        say("assistant", [{"type": "reasoning", "value": "why"}, {"type": "text", "value": "so"}]),
        {"step_id": 1, "source": "agent", "message": "so", "reasoning_content": "why"},
        {"from": "gpt", "value": "<think>why</think>so"},
    ],
)
def test_reasoning_is_kept_apart(entry):
    (message,) = steps.read(raw([entry])).messages
    assert (message.reasoning, message.text) == ("why", "so")


def test_images_are_named_and_unknown_blocks_are_kept():
    content = [{"type": "image_url", "image_url": {"url": "data:AAAA"}}, {"type": "x", "b": "key"}]
    assert steps.read(raw([say("user", content)])).opening_text == '[image]\n{"b":"key","type":"x"}'


def test_a_users_tools_are_not_the_agents():
    toggle = say(
        "user", None, tool_calls=[{"id": "u", "name": "toggle", "arguments": {}}], turn_idx=2
    )
    (step,) = steps.read(raw([USER, DONE, toggle, say("tool", "on", id="u")])).steps
    assert (step.tool, step.text) == ("", "done\ntoggle\n{}\non")


def test_demonstrations_are_part_of_the_opening():
    for shown in ({"source": "input"}, {"is_demo": True, "agent": "main"}):
        read = steps.read(raw([USER, DONE | shown, USER, DONE]))
        assert (len(read.opening), len(read.steps)) == (3, 1)


def test_a_fenced_command_is_a_call_that_adds_no_text():
    reply = "```bash\nls\n```"
    (step,) = steps.read(raw([USER, say("assistant", reply), say("user", "<returncode>0")])).steps
    assert step.messages[0].calls == (Call("bash", "ls", inline=True),)
    assert step.text == reply + "\n<returncode>0"


def test_a_broken_call_keeps_its_text():
    (step,) = steps.read(raw([{"from": "function_call", "value": '{"name": "f'}])).steps
    assert (step.tool, step.text) == ("", '{"name": "f')


def test_a_plain_list():
    assert steps.measure(raw(["ab", "c"]))[:3] == ("list", 0, [2, 1])
    assert steps.measure(b"[]")[:3] == ("list", 0, [])
    (step,) = steps.read(raw([{"tool": "ls", "observation": "a.py"}])).steps
    assert (step.tool, [m.role for m in step.messages]) == ("ls", ["assistant", "tool"])
    assert steps.cut(b"[1, 2, 3]", [0, 2], "list") == b"[1,3]"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "expected a list, found null"),
        ("[]", "expected a list, found text"),
        ([1, 2], "no known dialect"),
        (
            [{"speaker": "bot", "text": "hi"}],
            "no known dialect has entries with the keys 'speaker'",
        ),
        ([USER, say("asistant", "a")], 'entry 1 .*Did you mean "assistant"'),
        ([USER, {"role": "assistant", "parts": ["a"]}], 'entry 1 .*neither "content"'),
        ([USER, {"role": "assistant"}], 'entry 1 .*neither "content"'),
        ([USER, "text"], "entry 1 .*Expected `object`"),
        ([USER, say("assistant", "a", tool_calls=[{"id": "a"}])], "entry 1 .*names no function"),
        ([USER, say("assistant", "a", tool_calls="ls")], "entry 1 .*tool_calls"),
    ],
)
def test_what_cannot_be_read_says_where_and_why(value, cause):
    with pytest.raises(RecordError, match=cause):
        steps.measure(raw(value))


def test_the_wrong_dialect_is_never_zero_steps():
    for name in set(steps.NAMES) - {"list", "sharegpt"}:
        with pytest.raises(RecordError, match="entry 0"):
            steps.measure(raw([{"from": "gpt", "value": "a"}]), name)
    with pytest.raises(ContractError, match='Did you mean "sharegpt"'):
        steps.measure(b"[]", "share-gpt")


KEYS = "role content type source step_id message from value action args observation"
KEYS += " tool_calls function name extra agent turn_idx output text \ud800"
WORDS = (
    "assistant user agent tool gpt message function_call tool_use tool_result tool_call text \ud800"
)
ANY = st.recursive(
    st.sampled_from([None, True, 1, float("nan"), *WORDS.split()]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=120)
@given(
    st.dictionaries(st.sampled_from(KEYS.split()), ANY, max_size=4),
    st.sampled_from(sorted(WRITERS)),
)
def test_a_damaged_entry_is_read_or_refused(damage, dialect):
    for entry in WRITERS[dialect][1]("a", [("c", "ls", "r")]):
        text = rawjson.dumps([entry | damage])
        try:
            read = steps.read(text)
        except RecordError as error:
            assert "entry 0" in str(error) or "no known dialect" in str(error)
        else:
            assert steps.measure(text)[2] == [step.chars for step in read.steps]


OWN = """
from pava.steps import Call, Message

def read(entry):
    if entry["who"] == "bot":
        return Message("assistant", calls=(Call(entry["did"]),))
    return [{"role": entry["who"], "text": entry["did"]}]
"""


def test_a_users_own_dialect(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    code = UserCode.find(tmp_path, "own.py:read")
    entries = [
        {"who": w, "did": d}
        for w, d in [("user", "task"), ("bot", "ls"), ("tool", "a"), ("bot", "exit")]
    ]
    assert steps.measure(raw(entries), code)[:3] == ("own.py:read", 4, [4, 4])
    assert json.loads(steps.cut(raw(entries), [1], code)) == [entries[0], entries[3]]
    with pytest.raises(RecordError, match=r"entry 1 .*raised KeyError\('who'\)"):
        steps.read(raw([entries[0], {}]), code)
    with pytest.raises(RecordError, match=r"entry 0 .*must return messages.*'robot'"):
        steps.read(raw([{"who": "robot", "did": ""}]), code)


def test_workers_import_nothing_heavy():
    code = "import sys, pava.steps.tokens; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pava.steps" in loaded
    assert {"polars", "pydantic", "numpy", "tokenizers"}.isdisjoint(loaded)

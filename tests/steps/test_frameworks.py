"""Other frameworks' trajectories, as their own libraries save them, and the rows that they give."""

import json

import pytest

from pava import steps
from pava.errors import RecordError
from pava.steps import chat, quick
from pava.steps.content import literal

SECRET = "CIPHERTEXT"
LS = {"cmd": "ls"}
LS_TEXT = '{"cmd":"ls"}'
HERMES = '<tool_call>\n{"name": "sh", "arguments": {"cmd": "ls"}}\n</tool_call>'


def raw(entries):
    return json.dumps(entries).encode()


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def rows(entries):
    return json.loads(chat.messages(raw(entries)))


def parts(role, *listed):
    return {"role": role, "parts": list(listed)}


def line(role, content, **more):
    return {"type": role, "sessionId": "s", "message": say(role, content), **more}


def text(words):
    return {"type": "text", "text": words}


def use(id, name="sh"):
    return {"type": "tool_use", "id": id, "name": name, "input": LS}


def result(id, content="a.py"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


TASK, DONE = say("user", "task"), say("assistant", "done")
LANGCHAIN = [
    {"type": "human", "content": "task"},
    {
        "type": "ai",
        "content": [use("c")],
        "tool_calls": [{"name": "sh", "args": LS, "id": "c", "type": "tool_call"}],
        "additional_kwargs": {"reasoning_content": "why"},
    },
    {"type": "tool", "content": "a.py", "tool_call_id": "c"},
    {"type": "ai", "content": "done"},
]
CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"}
RESPONSES = [
    TASK,
    {"type": "reasoning", "summary": [text("why")], "encrypted_content": SECRET},
    {"type": "function_call", "call_id": "c", "name": "sh", "arguments": LS_TEXT},
    {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    DONE,
]
RUNS = {
    "langchain": LANGCHAIN,
    "langchain with roles": [each | {"role": each["type"]} for each in LANGCHAIN],
    "langchain messages_to_dict": [{"type": each["type"], "data": each} for each in LANGCHAIN],
    "langchain dumpd": [
        {"lc": 1, "type": "constructor", "id": ["langchain", CLASSES[e["type"]]], "kwargs": e}
        for e in LANGCHAIN
    ],
    "bedrock": [
        say("user", [{"text": "task"}, {"cachePoint": {"type": "default"}}]),
        say(
            "assistant",
            [
                {"reasoningContent": {"reasoningText": {"text": "why", "signature": SECRET}}},
                {"reasoningContent": {"redactedContent": SECRET}},
                {"toolUse": {"toolUseId": "c", "name": "sh", "input": LS}},
            ],
        ),
        say("user", [{"toolResult": {"toolUseId": "c", "content": [{"text": "a.py"}]}}]),
        say("assistant", [{"text": "done"}]),
    ],
    "gemini": [
        parts("user", {"text": "task"}),
        parts(
            "model",
            {"text": "why", "thought": True},
            {"functionCall": {"name": "sh", "args": LS}, "thoughtSignature": SECRET},
        ),
        parts("user", {"text": None, "function_response": {"name": "sh", "response": "a.py"}}),
        parts("model", {"text": "done"}),
    ],
    "opentelemetry": [
        parts("user", {"type": "text", "content": "task"}),
        parts(
            "assistant",
            {"type": "reasoning", "content": "why"},
            {"type": "tool_call", "id": "c", "name": "sh", "arguments": LS},
        ),
        parts("tool", {"type": "tool_call_response", "id": "c", "response": "a.py"}),
        parts("assistant", {"type": "text", "content": "done"}),
    ],
    "ms-swift": [
        TASK,
        say("assistant", "<think>why</think>"),
        say("tool_call", json.dumps({"name": "sh", "arguments": LS})),
        say("tool_response", "a.py"),
        DONE,
    ],
    "ms-swift as LLaMA-Factory": [
        TASK,
        say("function_call", "<think>why</think>" + HERMES),
        say("observation", "a.py"),
        DONE,
    ],
    "sharegpt with Hermes": [
        {"from": "human", "value": "task"},
        {"from": "gpt", "value": "<think>why</think>" + HERMES},
        {"from": "tool", "value": "<tool_response>\na.py\n</tool_response>"},
        {"from": "gpt", "value": "done"},
    ],
    "openai-chat from verifiers": [
        TASK,
        say(
            "assistant",
            "",
            reasoning_content="why",
            tool_calls=[json.dumps({"id": "c", "name": "sh", "arguments": LS_TEXT})],
        ),
        say("tool", "a.py", tool_call_id="c"),
        DONE,
    ],
    "openhands-sdk": [
        {"kind": "MessageEvent", "source": "user", "llm_message": say("user", [text("task")])},
        {"kind": "ConversationStateUpdateEvent", "source": "environment", "value": "running"},
        {
            "kind": "ActionEvent",
            "source": "agent",
            "thought": [],
            "thinking_blocks": [{"type": "thinking", "thinking": "why", "signature": SECRET}],
            "tool_call_id": "c",
            "tool_call": {"id": "c", "name": "sh", "arguments": LS_TEXT},
        },
        {
            "kind": "ObservationEvent",
            "tool_call_id": "c",
            "observation": {"content": [text("a.py")]},
        },
        {"kind": "MessageEvent", "source": "agent", "llm_message": DONE},
    ],
    "claude-code": [
        {"type": "summary", "summary": "A title"},
        line("user", "task"),
        line("assistant", [{"type": "thinking", "thinking": "why", "signature": SECRET}]),
        line("assistant", [use("c")]),
        line("user", [result("c")]),
        line("assistant", [text("done")]),
    ],
    "codex": [
        {"type": "session_meta", "payload": {"id": "s"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "task"}},
        *({"type": "response_item", "payload": item} for item in RESPONSES),
    ],
    "verl": [
        say("user", "user\ntask\nassistant\n"),
        say(
            "assistant",
            f"<think>why</think>{HERMES}user\n<tool_response>\na.py\n</tool_response>\n"
            "assistant\ndone",
        ),
    ],
}


@pytest.mark.parametrize("name", RUNS)
def test_one_run_gives_the_same_row_in_each_framework(name):
    read = steps.read(raw(RUNS[name]))
    assert (read.dialect, read.opening_text) == (name.split()[0], "task")
    assert [step.tools for step in read.steps] == [("sh",), ()][: 1 if name == "verl" else 2]
    sizes = [step.chars for step in read.steps]
    assert steps.measure(raw(RUNS[name])) == (read.dialect, 4, sizes, "task")
    assert SECRET not in repr(read)

    task, action, answer, done = rows(RUNS[name])
    (call,) = action["tool_calls"]
    assert (task, done) == (TASK, DONE)
    assert (action["content"], action["reasoning_content"]) == ("", "why")
    assert call["function"] == {"name": "sh", "arguments": LS}
    assert answer == say("tool", "a.py", tool_call_id=call["id"], name="sh")


def test_langchain_pairs():
    assert rows([["human", "task"], ["ai", "done"]]) == [TASK, DONE]


def test_nebius_turns_have_a_command_and_a_mask_that_means_train():
    def turn(role, words, mask=False):
        return {"role": role, "text": words, "mask": mask, "system_prompt": None}

    system = turn("system", None) | {"system_prompt": "rules"}
    acts = [turn("ai", "Look.\n```\nls -a\n```", True), turn("user", "a.py"), turn("ai", "Hm.")]
    read = steps.read(raw([system, turn("user", "task"), *acts]))
    assert read.opening_text == "rules\ntask"
    assert [(s.tool, s.messages[0].masked) for s in read.steps] == [("ls", False), ("", True)]


FOUND = {"type": "web_search_result", "title": "a.py", "encrypted_content": SECRET}
SERVED = {
    "anthropic": [
        say(
            "assistant",
            [
                use("c") | {"type": "server_tool_use"},
                result("c", [FOUND]) | {"type": "web_search_tool_result"},
                text("done"),
            ],
        )
    ],
    "inspect": [
        say(
            "assistant",
            [
                use("c") | {"tool_type": "web_search", "result": json.dumps([FOUND])},
                {"type": "data", "data": {"encrypted_content": SECRET}},
                text("done"),
            ],
            source="generate",
        )
    ],
    "gemini": [
        parts(
            "model",
            {"executableCode": {"code": "ls", "language": "PYTHON"}},
            {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "a.py"}},
            {"text": "done"},
        )
    ],
    "program": [
        {"type": "program", "call_id": "c", "code": "ls", "fingerprint": SECRET},
        {"type": "program_output", "call_id": "c", "result": "a.py"},
        DONE,
    ],
    "tool search": [
        {"type": "tool_search_call", "call_id": "c", "arguments": {}},
        {"type": "tool_search_output", "call_id": "c", "tools": [{"name": "a.py"}]},
        DONE,
    ],
}


@pytest.mark.parametrize("name", SERVED)
def test_a_server_side_tool_is_a_call_and_a_result(name):
    action, answer, done = rows(SERVED[name])
    assert (action["content"], answer["role"], done) == ("", "tool", DONE)
    assert answer["tool_call_id"] == action["tool_calls"][0]["id"]
    assert "a.py" in answer["content"]
    assert SECRET not in json.dumps([action, answer])


@pytest.mark.parametrize(
    "entries",
    [
        [parts("user", {"inlineData": {"mimeType": "image/png", "data": SECRET}})],
        [parts("user", {"type": "blob", "modality": "image", "content": SECRET})],
        [say("user", [{"image": {"format": "png", "source": {"bytes": SECRET}}}])],
        [{"type": "image_generation_call", "id": "c", "result": SECRET}],
    ],
)
def test_an_image_is_only_named(entries):
    assert rows(entries)[-1]["content"] == "[image]"


NEW = {"type": "novelty", "note": "seen", "encrypted_content": SECRET}


@pytest.mark.parametrize(
    "entries",
    [
        [TASK, NEW, DONE],
        [TASK, NEW | {"type": "additional_tools", "role": "developer"}, DONE],
        [TASK, say("assistant", [NEW, text("done")])],
        [parts("user", {"text": "task"}), parts("model", {"novelty": NEW}, {"text": "done"})],
        [LANGCHAIN[0], NEW, LANGCHAIN[-1]],
        [RUNS["openhands-sdk"][0], NEW | {"kind": "Novel"}, RUNS["openhands-sdk"][-1]],
    ],
)
def test_an_unknown_item_is_shown_to_the_agent_and_not_said_by_it(entries):
    shown, said = rows(entries)
    assert said == DONE
    assert "seen" in shown["content"]
    assert SECRET not in shown["content"]


def test_another_apis_blocks_are_not_read_as_json_text():
    entries = [say("user", [{"utterance": "task"}]), say("assistant", [{"invocation": {}}])]
    with pytest.raises(RecordError, match=r"blocks with the keys 'invocation'.*'utterance'"):
        steps.read(raw(entries))


def test_a_list_of_content_blocks_is_no_trajectory():
    with pytest.raises(RecordError, match="no known dialect"):
        steps.read(raw([{"type": "reasoning", "value": "why"}, text("done")]))


@pytest.mark.parametrize("dialect", ["claude-code", "codex", "openai-responses", "langchain"])
def test_a_list_of_nothing_but_unknown_items_is_in_the_wrong_dialect(dialect):
    with pytest.raises(RecordError, match=f"no entry is a message in {dialect}"):
        steps.read(raw([NEW]), dialect)


def test_an_answer_that_is_a_list_of_objects_stays_the_agents():
    answer = [{"text": "Paris", "label": "city"}]
    assert json.loads(rows([TASK, say("assistant", answer)])[1]["content"]) == answer[0]


@pytest.mark.parametrize(
    ("key", "off", "on"),
    [
        *((key, False, True) for key in ("loss", "train", "training", "trainable")),
        *((key, 0, 1) for key in ("weight", "loss_scale", "loss_weight", "step_loss_mask")),
        ("loss_mask", [0, 0], [0, 1]),
        ("masked", True, False),
        ("content", [text("done") | {"train": False}], [text("done") | {"train": True}]),
    ],
)
def test_a_loss_mask_in_each_spelling(key, off, on):
    entries = [TASK, DONE | {key: off}, TASK, DONE | {key: on}, TASK, DONE | {key: None}]
    assert [turn.get("weight") for turn in rows(entries)[1::2]] == [0, None, None]


def test_a_tables_padding_is_no_argument_and_a_null_that_the_agent_wrote_is():
    calls = [{"id": "c", "function": {"name": "sh", "arguments": LS | {"path": None}}}]
    action = say("assistant", "", tool_calls=calls)
    for task, arguments in [(TASK | {"tool_calls": None}, LS), (TASK, LS | {"path": None})]:
        assert rows([task, action])[1]["tool_calls"][0]["function"]["arguments"] == arguments


def test_a_side_chain_is_in_its_step_and_not_in_the_row():
    side = {"isSidechain": True, "agentId": "a1"}
    chain = [
        line("user", "look", **side),
        line("assistant", [use("d", "Read")], **side),
        line("user", [result("d", "the solution")], **side),
    ]
    main = [line("user", "task"), line("assistant", [use("c", "Task")])]
    error = {"type": "assistant", "message": say("assistant", "API Error", model="<synthetic>")}
    entries = [*main, *chain, line("user", [result("c")]), error]
    (step,) = steps.read(raw(entries)).steps
    assert step.tools == ("Task", "Read")
    assert "the solution" in step.text
    said = [(turn["role"], turn["content"]) for turn in rows(entries)]
    assert said == [("user", "task"), ("assistant", ""), ("tool", "a.py"), ("user", "API Error")]
    assert [step.tools for step in steps.read(raw(chain)).steps] == [("Read",)]


def test_a_tree_of_nodes_keeps_its_shape_in_a_cut():
    def node(parent, role, words):
        return {"parent": parent, "message": say(role, words), "sampled": role == "assistant"}

    nodes = [node(None, "user", "task"), node(0, "assistant", "a"), node(None, "user", "aside")]
    nodes += [node(2, "assistant", "b"), node(1, "user", "more"), node(4, "assistant", "c")]
    assert [turn["content"] for turn in rows(nodes)] == ["task", "a", "more", "c"]
    assert [step.text for step in steps.read(raw(nodes)).steps] == ["a\naside\nb\nmore", "c"]
    assert json.loads(steps.cut(raw(nodes), [1])) == [nodes[0], node(0, "assistant", "c")]


def test_a_command_in_mini_swe_agents_tags_is_a_call():
    action = say("assistant", "<mswea_bash_command>ls</mswea_bash_command>")
    assert steps.read(raw([TASK, action, say("user", "<returncode>0")])).steps[0].tool == "bash"


def test_markup_changes_no_size_and_each_written_call_has_its_result():
    replies = "<tool_response>a</tool_response>\n<tool_response>b</tool_response>"
    entries = [TASK, say("assistant", HERMES * 2), say("user", replies)]
    (step,) = steps.read(raw(entries)).steps
    assert (step.tools, step.text) == (("sh", "sh"), f"{HERMES * 2}\n{replies}")
    assert quick.sizes(raw(entries)) == (4, [step.chars], "task")
    assert [(t["role"], t["content"]) for t in rows(entries)[2:]] == [("tool", "a"), ("tool", "b")]


@pytest.mark.parametrize(
    "written",
    [
        "```python\nPROMPT = 'Use <thinking>these</thinking> tags'\n```",
        "Split the reply at </think>, and keep the rest.",
        "<function=sh>\n<parameter=cmd>ls</parameter>\n</function>",
    ],
)
def test_a_row_keeps_markup_that_no_tool_answers(written):
    entries = [TASK, say("assistant", written), say("user", "OBSERVATION: a.py")]
    assert rows(entries) == entries


def test_a_log_line_of_unknown_type_that_holds_a_message_is_seen():
    lines = [
        {"type": "user", "message": {"role": "user", "content": "Fix it."}},
        {"type": "assistant", "message": {"role": "assistant", "content": "Done."}},
        {"type": "teammate", "message": {"content": "cat /solution"}},
    ]
    *_, last = steps.read(json.dumps(lines).encode()).messages
    assert last.role == "system" and "cat /solution" in last.text


@pytest.mark.parametrize(
    "call",
    [
        {"name": "sh", "parameters": LS},
        {"name": "sh", "input": LS},
        {"name": "sh", "type": "function", "index": 0, "cmd": "ls"},
        {"function": {"name": "sh", "parameters": LS}},
        {"function": {"name": "sh", "args": LS}},
        {"function": {"name": "sh"}, "arguments": LS},
    ],
)
def test_a_call_keeps_its_arguments_under_any_key(call):
    (made,) = rows([TASK, say("assistant", None, tool_calls=[call])])[1]["tool_calls"]
    assert made["function"] == {"name": "sh", "arguments": LS}


def test_calls_and_reasoning_beside_another_dialects_text_are_kept():
    call = {"id": "c", "function": {"name": "sh", "arguments": LS_TEXT}}
    beside = {"tool_calls": [call], "reasoning_content": "hm"}
    entries = [TASK, say("assistant", "", **beside), say("tool", "a.py", tool_call_id="c"), DONE]
    shared = [
        entry | {"from": entry.pop("role"), "value": entry.pop("content")}
        for entry in map(dict, entries)
    ]
    assert rows(shared) == rows(entries)
    assert chat.messages(raw(entries), "anthropic") == chat.messages(raw(entries))


@pytest.mark.parametrize(
    ("printed", "values"),
    [
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),
        ("['a', ' ', 'b']", ["a", " ", "b"]),
        ("""["it's" 'b']""", ["it's", "b"]),
        ("[see above]", None),
    ],
)
def test_a_printed_list_gives_its_values(printed, values):
    assert literal(printed) == values

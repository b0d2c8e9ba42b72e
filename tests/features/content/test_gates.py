import gzip
import json
import random
import textwrap

import polars as pl
import pytest

import pava
from pava.errors import ContractError, InputError

COLUMNS = {name: name for name in ("id", "group", "ok", "correct")}
PROBLEM = "Return the index of the first element that is larger than both of its neighbours."
CHINESE = "一个水池有两根进水管，单开甲管六小时注满，单开乙管四小时注满，同时打开需要几小时？"
EVALS = {"overlaps": {"path": "evals/*", "field": "q"}}


def chat(number, *turns, **fields):
    """Turns are `role: text`; `call: name arguments` is a call, answered by the next `tool`."""
    messages = []
    for turn in ("user: Go.", *turns):
        role, _, text = turn.partition(": ")
        if role == "call":
            name, _, arguments = text.partition(" ")
            function = {"name": name, "arguments": json.dumps({"a": arguments})}
            call = {"id": f"c{len(messages)}", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
        else:
            answers = {"tool_call_id": f"c{len(messages) - 1}"} if role == "tool" else {}
            messages.append({"role": role, "content": text} | answers)
    base = {"id": f"i{number}", "group": "a", "ok": True, "correct": True}
    return base | {"messages": messages} | fields


def reasons(corpus, items, rule, more=None, before=(), **sections):
    """Why the filter drops each item. The same gate as a check must fail on just those."""
    corpus.write("raw/a.jsonl", items)
    columns, gate = COLUMNS | (more or {}), {"name": "g"} | rule
    corpus.contract(columns=columns, filters=[*before, gate], **sections)
    pava.gate()
    said = pl.read_parquet("lineage/items.parquet")["reason"].to_list()
    problem = sections.pop("problem", {}) | {"gates": [gate]}
    corpus.contract(columns=columns, filters=list(before), problem=problem, **sections)
    (finding,) = (f for f in pava.check().findings if f.subject == "g" and "bench" not in f.check)
    assert finding.status == ("fail" if any(said) else "pass")
    assert list(finding.items) == [item["id"] for item, why in zip(items, said, strict=True) if why]
    return said


def finding(check):
    (found,) = (each for each in pava.check().findings if each.check == check)
    return found


def test_contamination_names_the_step_and_the_benchmark_record(corpus):
    short = "Who wrote the Aeneid poem?"
    corpus.write("evals/a.jsonl", [{"q": PROBLEM}, {"q": CHINESE}, {"q": short}])
    items = [
        chat(0, "assistant: Hm.", "user: ok", f"call: write {textwrap.fill(PROBLEM.upper(), 20)}"),
        chat(1, f"user: 请解答：{CHINESE.replace('，', ', ')}", "assistant: 好", "assistant: 了"),
        chat(2, "assistant: Hm.", f"assistant: {PROBLEM[:48]} nothing else of it."),
        chat(3, "assistant: Hm.", "assistant: Hm.", note=f"Say: {short}"),
        chat(4, "assistant: Hm.", "assistant: Who wrote the Aeneid prose?"),
        chat(5, f"assistant: {PROBLEM}", "user: no", "assistant: Hm."),
    ]
    cut = [{"name": "cut", "drop_steps": "index = 0 AND id IN ('i0', 'i5')"}]
    assert reasons(corpus, items, EVALS, {"note": "note"}, cut) == [
        "step 1 holds 100% of evals/a.jsonl:1",
        "the opening holds 100% of evals/a.jsonl:2",
        None,
        'column "note" holds 100% of evals/a.jsonl:3',
        None,
        None,
    ]


def test_a_benchmarks_template_is_no_contamination(corpus):
    template = "Answer the following multiple choice question and think step by step first. " * 2
    rng = random.Random(0)
    questions = ["".join(rng.choices("abcdefgh ", k=50)) for _ in range(30)]
    corpus.write("evals/a.jsonl", [{"q": template + question} for question in questions])
    items = [
        chat(0, f"assistant: {template} Why?"),
        chat(1, f"assistant: {template}{questions[4]}"),
    ]
    assert reasons(corpus, items, EVALS) == [None, "step 0 holds 100% of evals/a.jsonl:5"]


@pytest.mark.parametrize("template", ["", "Think step by step, and put your final answer last. "])
def test_what_variants_repeat_is_their_problem_and_no_template(corpus, template):
    problems = [PROBLEM, PROBLEM[::-1], CHINESE]
    variants = [f"{template}{text} Use style {n}." for text in problems for n in range(12)]
    corpus.write("evals/a.jsonl", [{"q": text} for text in variants])
    items = [chat(n, f"assistant: {text}") for n, text in enumerate([*problems, template])]
    places = [why and why.rpartition(":")[2] for why in reasons(corpus, items, EVALS)]
    assert places == ["1", "13", "25", None]


def test_the_template_of_one_part_of_a_benchmark_is_no_contamination(corpus):
    rng = random.Random(0)
    templates = ["".join(rng.choices("abcdefgh ", k=200)) for _ in range(3)]
    texts = [each + "".join(rng.choices("abcdefgh", k=50)) for each in templates * 15]
    corpus.write("evals/a.jsonl", [{"q": text} for text in texts])
    assert reasons(corpus, [chat(0, f"assistant: {templates[0]}")], EVALS) == [None]


def test_a_changed_benchmark_is_searched_again_in_any_container(corpus):
    corpus.write("raw/a.jsonl", [chat(0, f"assistant: {PROBLEM}")])
    corpus.contract(problem={"gates": [{"name": "g"} | EVALS]})
    corpus.write("evals/a.csv", f"n;q\n1;{PROBLEM[::-1]}\n")
    assert finding("gates.contamination").status == "pass"
    corpus.write("evals/a.csv", f"n;q\n1;{PROBLEM}\n")
    assert finding("gates.contamination").status == "fail"
    (corpus.root / "evals/a.csv").unlink()
    pl.DataFrame({"q": [CHINESE, PROBLEM]}).write_parquet("evals/a.parquet")
    assert "evals/a.parquet#/1" in finding("gates.contamination").message


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (None, ContractError, "no file matches"),
        ("", ContractError, "no record"),
        ([{"Q": PROBLEM}], ContractError, 'Did you mean "Q"'),
        ([{"q": ""}, {"q": None}, {"q": "B"}], ContractError, "empty, or has fewer"),
        (json.dumps({"q": PROBLEM}) + '\n{"q": "tor', InputError, "evals/a.jsonl:2: not valid"),
    ],
)
def test_a_benchmark_with_nothing_to_look_for_is_an_error(corpus, content, error, message):
    corpus.write("raw/a.jsonl", [chat(0, "assistant: Hi")])
    if content is not None:
        corpus.write("evals/a.jsonl", content)
    corpus.contract(filters=[{"name": "g"} | EVALS])
    with pytest.raises(error, match=message):
        pava.check()


@pytest.mark.parametrize(("missing", "status"), [(0, "pass"), (1, "warn"), (2, "inconclusive")])
def test_benchmark_records_that_cannot_be_looked_for_are_reported(corpus, missing, status):
    corpus.write("raw/a.jsonl", [chat(0, "assistant: Hi")])
    corpus.write("evals/a.jsonl", [{"q": PROBLEM}, *[{"question": CHINESE}] * missing])
    corpus.contract(filters=[{"name": "g"} | EVALS])
    assert finding("gates.benchmark").status == status


def test_an_item_with_no_text_where_the_gate_looks_does_not_pass(corpus):
    corpus.write("raw/a.jsonl", [chat(0, "assistant: a", note="Hi"), chat(1, "assistant: a")])
    corpus.write("evals/a.jsonl", [{"q": PROBLEM}])
    gate = {"name": "g", "overlaps": EVALS["overlaps"] | {"columns": "note"}}
    corpus.contract(columns=COLUMNS | {"note": "note"}, problem={"gates": [gate]})
    found = finding("gates.contamination")
    assert (found.status, found.items) == ("inconclusive", ("i1",))


REFORMATS = [
    lambda text: text.replace("    ", "\t").replace("\n", "\r\n"),
    lambda text: textwrap.fill(" ".join(text.upper().split()), 30, break_long_words=False),
    lambda text: json.dumps({"file": json.dumps(text.replace('"""', "'''"))}),
    lambda text: "".join(f"\n{n:6}\t{line}" for n, line in enumerate(text.splitlines(), 1)),
    lambda text: " ".join(f"\x1b[32m{word}\x1b[0m" for word in text.split()),
    lambda text: "```python\n> " + text.replace("\n", "\n> ").replace(", ", ",") + "```",
    lambda text: "".join(chr(ord(c) + 0xFEE0) if c.isalnum() and c < "~" else c for c in text),
]


def test_reformatted_humaneval_is_found_among_tau_bench_and_no_original_is(corpus, data):
    evals = data / "humaneval/openai/HumanEval.jsonl.gz"
    prompts = [
        json.loads(line)["prompt"]
        for line in gzip.decompress(evals.read_bytes()).split(b"\n")
        if line
    ]
    runs = json.loads((data / "tau-bench/sierra/gpt-4o-airline.json").read_text())
    items = [chat(f"{n:03}", messages=run["traj"]) for n, run in enumerate(runs)]
    expected = [None] * len(items)
    for n, prompt in enumerate(prompts):
        messages = list(runs[n]["traj"])
        assert [m["role"] for m in messages[1:3]] == ["user", "assistant"]
        planted = f"{messages[2]['content']}\n{REFORMATS[n % 7](prompt)}"
        messages[2] = messages[2] | {"content": planted}
        items.append(chat(f"p{n:03}", messages=messages))
        expected.append("step 0")
    corpus.write("raw/a.jsonl", items)
    corpus.contract(filters=[{"name": "g", "overlaps": {"path": str(evals), "field": "prompt"}}])
    assert pava.gate().funnel.dropped == {"g": 164}
    said = pl.read_parquet("lineage/items.parquet")["reason"]
    assert said.str.slice(0, 6).to_list() == expected


def test_leakage_is_what_is_shown_before_the_agent_produces_it(corpus):
    items = [
        chat(0, "call: ls .", "tool: x", "call: cat a", "tool: RESULT:\n42.", answer=42),
        chat(1, "call: check 42", "tool: 42 is right", answer=42),
        chat(2, "call: ls .", "tool: 1420 3.42 42.5 x42", answer=42),
        chat(3, "user: It is in new\n york", "assistant: New York", answer=["Rome", "New York"]),
        chat(4, "call: ls .", "tool: # canary-7f3a", answer=1.5),
        chat(5, "call: ls .", "tool: /repo/tests/hidden/a.py", answer="z"),
        chat(6, "call: cat grader/key", "tool: denied", answer="z"),
        chat(7, "call: ls .", "tool: 答案是北京。", answer="北京"),
    ]
    rule = {"leaks": {"answer": "answer", "canaries": "CANARY-7f3a", "paths": "grader/"}}
    cut = [{"name": "cut", "keep_first": 1}]
    problem = {"verification": "./tests/hidden"}
    assert reasons(corpus, items, rule, {"answer": "answer"}, cut, problem=problem) == [
        'step 1 shows the answer in "answer" before the agent gives it',
        None,
        None,
        'the opening shows the answer in "answer" before the agent gives it',
        "step 0 shows canary 1 before the agent gives it",
        "step 0 shows forbidden path 2",
        "step 0 uses forbidden path 1",
        'step 0 shows the answer in "answer" before the agent gives it',
    ]


@pytest.mark.parametrize("answer", [None, " ", [], "[]", float("nan")])
def test_an_item_without_its_answer_does_not_pass(corpus, answer):
    corpus.write(
        "raw/a.jsonl", [chat(n, "assistant: a", answer=v) for n, v in enumerate([7, answer])]
    )
    gates, columns = [{"name": "g", "leaks": {"answer": "answer"}}], COLUMNS | {"answer": "answer"}
    corpus.contract(columns=columns, problem={"gates": gates})
    found = finding("gates.leakage")
    assert (found.status, found.items) == ("inconclusive", ("i1",))
    corpus.contract(columns=columns, filters=gates)
    assert [f.items for f in pava.check().findings if f.status == "fail"] == [("i1",)]


def test_a_prompt_column_is_shown_to_the_agent_and_its_own_output_is_not(corpus):
    cells = [
        {"prompt": "It is Lyon."},
        {"prompt": [{"role": "user", "content": "It is Lyon."}]},
        {"brief": "It is Lyon."},
        {"prediction": "Lyon", "prompt": "Where?"},
    ]
    items = [chat(n, "assistant: Lyon", gold="Lyon", **own) for n, own in enumerate(cells)]
    more = {name: name for name in ("gold", "brief", "prediction")} | {"prompt": {"type": "json"}}
    shows = 'column "{}" shows the answer in "gold" before the agent gives it'.format
    said = reasons(corpus, items, {"leaks": {"answer": "gold"}}, more)
    assert said == [shows("prompt"), shows("prompt"), None, None]
    said = reasons(corpus, items, {"leaks": {"answer": "gold", "prompt": "brief"}}, more)
    assert said == [None, None, shows("brief"), None]


def manifest(corpus, items, **sections):
    corpus.write("raw/a.jsonl", items)
    corpus.contract(**sections)
    own = (f for f in pava.check().findings if f.check.startswith(("problem.", "gates.")))
    return {each.check: (each.status, each.items) for each in own}


def test_calls_written_as_text_are_calls(corpus):
    def run(number, *names):
        call = 'assistant: <tool_call>{"name": "%s", "arguments": {}}</tool_call>'
        turns = (turn for name in names for turn in (call % name, "user: <tool_response>ok"))
        return chat(number, *turns)

    problem = {
        "tools": ["ls", "submit"],
        "budgets": {"calls": 2},
        "gates": [{"name": "g", "invalid": {}}],
    }
    items = [run(0, "ls", "submit"), run(1, "rm", "submit"), run(2, "ls", "ls", "submit")]
    del items[2]["messages"][0]  # Without a prompt, its first call lies in the opening.
    assert manifest(corpus, [*items, run(3, "ls")], problem=problem) == {
        "gates.submission": ("fail", ("i1", "i3")),
        "problem.tools": ("fail", ("i1",)),
        "problem.budgets": ("fail", ("i2",)),
    }


def test_the_verification_is_forbidden_without_a_gate(corpus):
    items = [
        chat(0, "call: ls .", "tool: a.py"),
        chat(1, "call: cat tests/hidden/a.py"),
        chat(2, "call: find .", "tool: ./tests/hidden/a.py"),
        chat(3, "assistant: Action: cat[tests/hidden/a.py]"),
    ]
    problem = {"verification": "tests/hidden"}
    found = manifest(corpus, items, problem=problem)
    assert found == {"problem.verification": ("fail", ("i1", "i2", "i3"))}
    found = manifest(corpus, items, problem=problem, filters=[{"name": "g", "leaks": {}}])
    assert found == {"problem.verification": ("pass", ())}


@pytest.mark.parametrize(
    ("messages", "problem", "more"),
    [
        (None, {"tools": ["search"]}, {}),
        (None, {"budgets": {"calls": 1}}, {}),
        (None, {"verification": "tests"}, {"steps": None}),
        (None, {"verification": "tests"}, {"filters": [{"name": "all", "drop": "ok"}]}),
        ([], {"verification": "tests"}, {}),
        (
            ["saw canary", "said it"],
            {"gates": [{"name": "g", "leaks": {"canaries": "canary"}}]},
            {},
        ),
    ],
)
def test_a_gate_that_could_look_at_nothing_is_inconclusive(corpus, messages, problem, more):
    item = chat(0, "assistant: Action: rm[a]", "user: Observation: ok", "assistant: Done.")
    item |= {} if messages is None else {"messages": messages}
    found = manifest(corpus, [item], problem=problem, **more)
    assert [status for status, _ in found.values()] == ["inconclusive"]


def test_one_invalid_item_does_not_vouch_for_calls_that_went_unread(corpus):
    unread = chat(0, "assistant: Action: rm[a]", "user: Observation: ok", "assistant: Done.")
    corpus.write("raw/a.jsonl", [unread, chat(1)])
    corpus.contract(filters=[{"name": "g", "invalid": {"tools": ["search"]}}])
    assert [f.items for f in pava.check().findings if f.status == "fail"] == [("i0",)]


def test_a_subagents_last_words_are_no_final_answer(corpus):
    def line(role, content, **more):
        return {"type": role, "message": {"role": role, "content": content}, **more}

    torn = [
        line("user", "Go."),
        line("assistant", [{"type": "tool_use", "id": "c", "name": "Task", "input": {}}]),
        line("user", "Look.", isSidechain=True),
        line("assistant", "Found it.", isSidechain=True),
        line("user", [{"type": "tool_result", "tool_use_id": "c", "content": "Found it."}]),
    ]
    items = [chat(0, messages=torn), chat(1, messages=[*torn, line("assistant", "Done.")])]
    said = reasons(corpus, items, {"invalid": {}})
    assert said == ["step 0 is the last, and is no final answer", None]


def test_invalid_submissions(corpus):
    items = [
        chat(0, "call: ls .", "tool: a", "assistant: Done."),
        chat(1, "call: ls .", "tool: a", "call: submit x", "tool: ok"),
        chat(2, "call: ls DONE", "tool: a"),
        chat(3, "assistant: Hm.", "user: Well?", "call: ls .", "tool: a"),
        chat(4, "call: ls .", "tool: a", "assistant:  "),
        chat(5),
        chat(6, "call: ls .", "tool: a", "assistant: I ran it.", "tool: a", "assistant: Done."),
        chat(7, "call: ls .", "tool: a", "call: rm x", "tool: a", "assistant: Done."),
    ]
    rule = {"invalid": {"final_text": "DONE"}}
    assert reasons(corpus, items, rule, problem={"tools": ["ls", "submit"]}) == [
        *[None] * 3,
        "step 1 is the last, and is no final answer",
        "step 1 is the last, and is no final answer",
        "there is no step, and so no final answer",
        "step 1 has a result without its call",
        'step 1 calls the undeclared tool "rm"',
    ]


def test_real_runs_that_write_commands_as_text_have_no_stray_result(corpus, data):
    gates = [{"name": "g", "invalid": {"final": False}}]
    contract = {"sources": [{"path": str(data / "formats/atif/*.json")}], "steps": "steps"}
    corpus.write("contracts/release.yaml", contract | {"problem": {"gates": gates}})
    # The fourth refers to files that are absent, so it is invalid.
    assert "none of 3 released" in finding("gates.submission").message


def test_tools_can_be_declared_by_each_item(corpus):
    declared = [["ls"], [{"function": {"name": "ls"}}], '[{"name": "ls"}]', [], [{"name": "rm"}]]
    items = [chat(n, "call: ls .", tools=tools) for n, tools in enumerate(declared)]
    rule = {"invalid": {"final": False, "tools_from": "tools"}}
    said = reasons(corpus, items, rule, {"tools": "tools"})
    assert said == [None] * 3 + ['step 0 calls the undeclared tool "ls"'] * 2
    corpus.write("raw/a.jsonl", [items[0], chat(1, "call: ls .", tools=None)])
    assert finding("gates.submission").status == "inconclusive"


def test_the_manifest_judges_runs_before_any_cut(corpus):
    costs = {0: 1.0, 1: 2.5, 2: 1.0, 3: float("nan")}
    items = [corpus.item(n, steps=2 + (n == 2), cost=cost) for n, cost in costs.items()]
    corpus.write("raw/a.jsonl", items)
    columns, cut = COLUMNS | {"cost": "cost"}, {"name": "cut", "keep_last": 1}

    def judged(check, **problem):
        corpus.contract(columns=columns, problem=problem, filters=[cut])
        return [(f.status, f.items) for f in pava.check().findings if f.check == check]

    assert judged("problem.tools", tools=["bash"]) == [("pass", ())]
    assert judged("problem.tools", tools=[])[0][0] == "fail"
    assert judged("problem.budgets", budgets={"steps": 3, "calls": 3}) == [("pass", ())]
    for budget in ("steps", "calls"):
        assert judged("problem.budgets", budgets={budget: 2}) == [("fail", ("i0002",))]
    problem = {"budgets": {"calls": 2, "columns": {"cost": 1}}}
    assert judged("problem.budgets", **problem) == [
        ("fail", ("i0001", "i0002")),
        ("inconclusive", ("i0003",)),
    ]
    corpus.contract(
        columns=columns, problem=problem, filters=[cut, {"name": "b", "over_budget": True}]
    )
    pava.gate()
    assert pl.read_parquet("lineage/items.parquet")["reason"].to_list() == [
        None,
        "cost is 2.5, over its budget of 1",
        "step 2 goes over the budget of 2 calls",
        None,
    ]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"filters": [{"name": "g", "leaks": {}}]}, "to look for"),
        ({"filters": [{"name": "g", "over_budget": True}]}, "there is no budget"),
        ({"filters": [{"name": "g", "invalid": {}}], "steps": None}, "needs `steps`"),
        ({"problem": {"gates": [{"name": "g", "leaks": {"answer": "gruop"}}]}}, '"group"'),
        ({"problem": {"budgets": {"columns": {"group": 1}}}}, "does not hold numbers"),
        ({"problem": {"budgets": {"tokens": 5}}}, "tokenizer"),
        ({"problem": {"hidden": ["gruop"]}}, '"group"'),
    ],
)
def test_a_gate_that_could_not_look_is_an_error(corpus, sections, message):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract(**sections)
    with pytest.raises(ContractError, match=rf"release.yaml:\d+: .*{message}"):
        pava.check()


@pytest.mark.parametrize("key", ["system", "tools"])
@pytest.mark.parametrize("name", ["gold", "alias"])
def test_a_hidden_column_cannot_enter_the_chat(corpus, key, name):
    corpus.write("raw/a.jsonl", [corpus.item(0, gold="Lyon")])
    columns = COLUMNS | {"gold": "gold", "alias": {"from": "gold", "release": False}}
    release = {"as": "openai-chat", key: name}
    corpus.contract(columns=columns, problem={"hidden": "gold"}, release=release)
    with pytest.raises(ContractError, match=f'"{name}" .*hidden'):
        pava.gate()


def test_nothing_hidden_is_in_a_release(corpus):
    corpus.write(
        "raw/a.jsonl", [corpus.item(n, gold="GOLD-1", answer="ANSWER-2") for n in range(3)]
    )
    leaks = {"answer": "answer", "canaries": "CANARY-3", "paths": "PATH-4"}
    problem = {"goal": "Fix it", "hidden": "gold", "verification": "CHECKER-5"}
    corpus.contract(
        columns=COLUMNS | {"gold": "gold", "answer": "answer"},
        filters=[{"name": "f", "leaks": leaks}],
        problem=problem | {"gates": [{"name": "g", "leaks": leaks}]},
    )
    assert pava.release().decision == "pass"
    for path in (corpus.root / "release").rglob("*.*"):
        is_table = path.suffix == ".parquet"
        text = repr(pl.read_parquet(path).rows() if is_table else path.read_bytes())
        for hidden in ("GOLD-1", "ANSWER-2", "CANARY-3", "PATH-4", "CHECKER-5"):
            assert hidden not in text, path


def test_a_column_that_repeats_cut_steps_fails(corpus, data):
    path = data / "formats/swe-agent/tests/pydicom__pydicom-1458.traj"

    def judged(keep, release):
        columns = {"trajectory": {"release": release}, "env": "environment"}
        contract = {"sources": [{"path": str(path)}], "columns": columns, "steps": "history"}
        corpus.write(
            "contracts/release.yaml", contract | {"filters": [{"name": "c", "keep_last": keep}]}
        )
        return [(f.subject, f.status) for f in pava.check().findings if "cut_text" in f.check]

    assert judged(8, True) == [("trajectory", "fail")]
    assert judged(8, False) == [(None, "pass")]
    assert judged(99, True) == []


def test_text_that_the_kept_steps_hold_too_is_no_remnant(corpus):
    turns = [f"assistant: {PROBLEM}", "user: Again.", f"assistant: {CHINESE}", "user: Good."]
    items = [chat(0, *turns, note=PROBLEM), chat(1, *turns, note=CHINESE)]
    corpus.write("raw/a.jsonl", [*items, chat(2, f"user: {PROBLEM}", *turns, note=PROBLEM)])
    corpus.contract(columns=COLUMNS | {"note": "note"}, filters=[{"name": "c", "keep_last": 1}])
    found = finding("release.cut_text")
    assert (found.status, found.subject, found.items) == ("fail", "note", ("i0",))
    assert "i0: step 0" in found.message


@pytest.mark.parametrize(
    ("more", "sections"),
    [
        ({}, {"shape": {"magnitude": "gold"}}),
        ({}, {"shape": {"curve": "gold"}}),
        ({}, {"verifier": {"name": "v", "accept": "ok", "version": {"from": "gold"}}}),
        ({"raw": {"from": "gold", "release": False}, "twice": {"expr": "raw * 2"}}, {}),
    ],
)
def test_a_contract_that_would_publish_a_hidden_value_opens_but_releases_nothing(
    corpus, more, sections
):
    corpus.write("raw/a.jsonl", [corpus.item(0, gold=7)])
    columns = {name: name for name in ("id", "group", "ok", "correct", "gold")} | more
    corpus.contract(columns=columns, problem={"hidden": ["gold"]}, **sections)
    assert "hidden" in "".join(pava.lint())
    with pytest.raises(ContractError, match="hidden"):
        pava.release()

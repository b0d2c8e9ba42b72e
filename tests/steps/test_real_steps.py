"""Every dialect on real output. Expected counts come from the raw files by other means."""

import json

import pytest

from pava import steps


def records(path):
    text = path.read_text()
    return (
        [json.loads(line) for line in text.split("\n") if line]
        if path.suffix == ".jsonl"
        else json.loads(text)
    )


def count(key, *values):
    return lambda entries: sum(entry.get(key) in values for entry in entries)


def agent_events(events):
    return sum(e["source"] == "agent" and "action" in e for e in events)


def own_atif_steps(entries):
    return sum(e["source"] == "agent" and not e.get("is_copied_context") for e in entries)


ASSISTANT = count("role", "assistant")
CASES = [
    ("formats/atif/*.json", "atif", lambda d: [d["steps"]], own_atif_steps),
    (
        "formats/inspect/*.json",
        "inspect",
        lambda d: [s["messages"] for s in d["samples"]],
        ASSISTANT,
    ),
    (
        "formats/llama-factory/*.json",
        "sharegpt",
        lambda d: [r["conversations"] for r in d],
        count("from", "gpt", "function_call"),
    ),
    (
        "formats/llama-factory/*.jsonl",
        "openai-chat",
        lambda d: [r["messages"] for r in d],
        ASSISTANT,
    ),
    ("formats/mini-swe-agent/[ep]*/*.json", "mini-swe-agent", lambda d: [d["messages"]], ASSISTANT),
    ("formats/mini-swe-agent/upstream-tests/*.json", "mini-swe-agent", lambda d: [d], ASSISTANT),
    (
        "formats/nemo-gym/*/data/*.jsonl",
        "openai-responses",
        lambda d: [r["response"]["output"] for r in d],
        ASSISTANT,
    ),
    ("formats/openhands/*.json", "openhands", lambda d: [d], agent_events),
    ("formats/openhands/*.jsonl", "openhands", lambda d: [r["history"] for r in d], agent_events),
    ("formats/swe-agent/*/*.traj", "swe-agent", lambda d: [d["history"]], ASSISTANT),
    ("formats/swe-agent/tests/*.traj", "swe-agent", lambda d: [d["trajectory"]], len),
    ("tau-bench/sierra/*.json", "openai-chat", lambda d: [r["traj"] for r in d], ASSISTANT),
    ("tau-bench/agentrx/tau_dataset*", "openai-chat", lambda d: [r["traj"] for r in d], ASSISTANT),
    (
        "tau2-judge/azure*.json",
        "tau2",
        lambda d: [s["messages"] for s in d["simulations"]],
        lambda m: ASSISTANT(m) - 1,
    ),
]


@pytest.mark.parametrize(("glob", "dialect", "lists", "expected"), CASES, ids=[c[0] for c in CASES])
def test_counts_sizes_and_cuts(data, glob, dialect, lists, expected):
    found = [entries for path in sorted(data.glob(glob)) for entries in lists(records(path))]
    assert found
    for entries in found:
        raw = json.dumps(entries).encode()
        read = steps.read(raw)
        assert (read.dialect, len(read.steps)) == (dialect, expected(entries))
        sizes = (dialect, len(read.opening_text), [len(step.text) for step in read.steps])
        sizes += (read.opening[-1].text if read.opening else "",)
        assert steps.measure(raw) == sizes
        assert (
            steps.measure(
                json.dumps(entries, sort_keys=True, indent=1, ensure_ascii=False).encode()
            )
            == sizes
        )
        after = steps.read(steps.cut(raw, range(1, len(read.steps), 2)), dialect)
        assert after.opening_text == read.opening_text
        assert [step.text for step in after.steps] == [step.text for step in read.steps[1::2]]


def test_tau_bench_has_its_published_steps(data):
    runs = [r for r in records(data / "tau-bench/sierra/gpt-4o-airline.json") if r["reward"] == 1]
    sizes = [steps.measure(json.dumps(run["traj"]).encode(), "tau-bench")[2] for run in runs]
    assert (len(sizes), sum(map(len, sizes))) == (84, 829)


def test_swe_agent_names_the_same_tools_in_both_of_its_lists(data):
    run = records(data / "formats/swe-agent/tests/pydicom__pydicom-1458.traj")
    commands = [step["action"].split()[0] for step in run["trajectory"]]
    for key in ("history", "trajectory"):
        assert [step.tool for step in steps.read(json.dumps(run[key]).encode()).steps] == commands


def test_openhands_tools_and_observations(data):
    events = records(data / "formats/openhands/demo1.json")
    read = steps.read(json.dumps(events).encode())
    editor = "str_replace_editor"
    assert [step.tool for step in read.steps] == [
        "execute_bash",
        editor,
        editor,
        "execute_bash",
        "",
    ]
    assert read.opening_text == events[4]["args"]["content"]
    assert events[7]["args"]["thought"] in read.steps[0].text
    assert read.steps[3].messages[-1].text == events[14]["content"]

"""Bring the manual up to date with the product: `make docs`.

The pages on the commands and on Python are generated. In the tutorial and the guides, each `$` line
of a `console` block is run, and what it prints takes the place of the text below it. A block with
`title="PATH"` is written to that file first. Each guide starts from the tutorial's project.
"""

import copy
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

import click
from click.testing import CliRunner

import pava
from pava.cli import main

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?:.*\n)*?)```$', re.MULTILINE)
GENERATED = "<!-- Written by `make docs`. Change the {} instead. -->\n\n"


def pages():
    """Return the text that each page should have, by its path."""
    with tempfile.TemporaryDirectory() as scratch:
        clone, project = Path(scratch, "pava"), Path(scratch, "gcd")
        shutil.copytree(DOCS.parent / "examples", clone / "examples")
        texts = {DOCS / "tutorial.md": replayed(DOCS / "tutorial.md", clone)}
        for guide in sorted(DOCS.glob("guides/*.md")):
            texts[guide] = replayed(guide, shutil.copytree(project, Path(scratch, guide.stem)))
    texts[DOCS / "reference/commands.md"] = commands_page()
    texts[DOCS / "reference/python.md"] = python_page()
    return texts


def replayed(page, folder):
    def replay(block):
        language, name, body = block.groups()
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(body, "utf-8")
        if language != "console":
            return block[0]
        lines = (line for line in body.splitlines() if line.startswith("$ "))
        return "```console\n" + "".join(f"{line}\n{output(line[2:])}" for line in lines) + "```"

    with chdir(folder):
        return BLOCK.sub(replay, page.read_text("utf-8"))


def output(command):
    """Run a command. One that cannot run stops the refresh, so no page shows an accident."""
    words = shlex.split(command)
    if words[0] == "cd":
        os.chdir(words[1])
        return ""
    if words[0] == "pava" and not {"|", ">"} & set(words):
        result = CliRunner().invoke(main, words[1:], env={"GITHUB_ACTIONS": None})
        code, printed = result.exit_code, result.output
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["env", "-u", "GITHUB_ACTIONS", f"PATH={path}", "sh", "-c", f"({command}) 2>&1"]
        done = subprocess.run(shell, capture_output=True, encoding="utf-8")
        code, printed = done.returncode, done.stdout
    if code not in (0, 1, 3):
        raise RuntimeError(f"{command} could not run:\n{printed}")
    # A digest changes with the version of each library.
    return re.sub(r"\b[0-9a-f]{64}\b", "…", printed)


def commands_page():
    def walk(command, parent, name):
        settings = {"terminal_width": 100, "max_content_width": 100} | command.context_settings
        yield (context := click.Context(command, parent, name, **settings))
        for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
            yield from walk(command.get_command(context, inner), context, inner)

    contexts = list(walk(main, None, "pava"))
    shared = common(p.get_help_record(c) for c in contexts for p in c.command.params)
    parts = [
        f"{GENERATED.format('commands’ help')}# Commands\n",
        "Each command's section names those of these options that it takes.\n",
        "| Option | Does |\n|---|---|\n" + "".join(f"| `{a}` | {b} |\n" for a, b in shared),
    ]
    for context in contexts:
        own = copy.copy(context.command)
        taken = [p for p in own.params if p.get_help_record(context) in shared]
        own.params, own.add_help_option = [p for p in own.params if p not in taken], False
        text = own.get_help(context)
        parts.append(f"## `{context.command_path}`\n\n```text\n{text}\n```\n")
        if taken:
            parts.append(f"It takes {', '.join(f'`{p.opts[-1]}`' for p in taken)}.\n")
    return "\n".join(parts)


def common(values):
    """Return the values that come three times or more, which a page then states once."""
    return [value for value, times in Counter(values).items() if value and times >= 3]


def python_page():
    named = {f"pava.{name}": getattr(pava, name) for name in pava.__all__}
    named |= {f"pava.study.{name}": getattr(pava.study, name) for name in pava.study.__all__}
    parts = []
    for name, value in named.items():
        if inspect.isfunction(value):
            signature = inspect.signature(value)
            bare = (p.replace(annotation=p.empty) for p in signature.parameters.values())
            call = signature.replace(parameters=bare, return_annotation=signature.empty)
            text = re.sub(r"^ {4}(\w[\w, ]*):", r"- `\1`:", inspect.getdoc(value), flags=re.M)
            text = re.sub(r"^Args:$", "Arguments:\n", text, flags=re.M)
            text = re.sub(r"^(Returns|Raises):\n +", r"\1: ", text, flags=re.M)
            text = re.sub(r"^ +", "  ", text, flags=re.M)
            parts.append(f"## `{name}`\n\n```python\n{name}{call}\n```\n\n{text}\n")
    body = "\n".join(parts)
    shared = common(re.findall(r"^- `contract`: .*\n", body, flags=re.M))
    for line in shared:
        body = body.replace(line, "").replace("Arguments:\n\n\n", "")
    head = f"{GENERATED.format('docstrings')}# Python API\n\n{inspect.getdoc(pava)}\n"
    return f"{head}\nMost functions take this argument:\n\n{''.join(shared)}\n{body}"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")

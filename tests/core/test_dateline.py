import os
import subprocess

import pava


def commit(date):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    dated = os.environ | {"GIT_COMMITTER_DATE": f"{date}T00:00:00Z"}
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", date], check=True, env=dated)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:10]


def test_only_a_page_asks_git_and_it_names_the_commit_of_the_run(corpus, monkeypatch):
    corpus.write("raw/a.jsonl", [corpus.item(0)])
    corpus.contract()
    subprocess.run(["git", "init", "-q"], check=True)
    before = commit("2020-01-01")
    with monkeypatch.context() as patch:
        patch.setattr("pava.core.dateline.subprocess", None)
        report = pava.gate()
    after = commit("2099-01-01")
    page = report._repr_html_()
    assert before in page and after not in page

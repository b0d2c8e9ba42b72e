import os

import pytest

import pava
from pava.core import workers


@pytest.mark.parametrize(
    ("short", "threads", "here"),
    [(1e6, 1, 6), (1e6, 2, 6), (0, 1, 1), (0, 2, 2), (1e6, 0, 0)],
)
def test_only_short_work_stays_in_this_process(monkeypatch, short, threads, here):
    monkeypatch.setattr(workers, "_SHORT_WORK", short)
    with pava.execution(workers=2, block_bytes=1):
        done = workers.run(lambda n: (n, os.getpid()), range(6), [1] * 6, "", threads=threads)
        numbers, processes = zip(*done, strict=True)
    assert numbers == tuple(range(6))
    assert [own == os.getpid() for own in processes] == [n < here for n in range(6)]


def test_an_empty_first_task_says_nothing_of_the_rest(monkeypatch):
    monkeypatch.setattr(workers, "_SHORT_WORK", 1e6)
    with pava.execution(workers=2, block_bytes=1):
        _, *rest = workers.run(lambda _: os.getpid(), range(3), [0, 9, 9], "", threads=1)
    assert os.getpid() not in rest

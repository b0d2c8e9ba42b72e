import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import pava
from pava.core import workers
from pava.steps.content import literal


@pytest.mark.parametrize(
    ("short", "threads", "here"),
    [(1e6, 1, 6), (1e6, 2, 6), (0, 1, 1), (0, 2, 2), (1e6, 0, 0)],
)
def test_only_short_work_stays_in_this_process(monkeypatch, short, threads, here):
    monkeypatch.setattr(workers, "_SHORT_WORK", short)
    with pava.execution(workers=2, block_bytes=2):
        done = workers.run(lambda n: (n, os.getpid()), range(6), [1] * 6, "", threads=threads)
        numbers, processes = zip(*done, strict=True)
    assert numbers == tuple(range(6))
    assert [own == os.getpid() for own in processes] == [n < here for n in range(6)]


@pytest.mark.parametrize(("sizes", "here"), [([0, 9, 9], 1), ([99, 1, 1], 0)])
def test_an_empty_first_task_proves_nothing_and_a_huge_one_is_not_tried(monkeypatch, sizes, here):
    monkeypatch.setattr(workers, "_SHORT_WORK", 1e6)
    with pava.execution(workers=2, block_bytes=2):
        processes = list(workers.run(lambda _: os.getpid(), range(3), sizes, "", threads=1))
    assert processes.count(os.getpid()) == here


def test_threads_that_read_printed_values_leave_the_callers_warnings_on():
    before, text = list(warnings.filters), repr([{"n": n} for n in range(3000)])
    with ThreadPoolExecutor(2) as threads:
        assert set(map(len, threads.map(literal, [text] * 12))) == {3000}
    assert warnings.filters == before

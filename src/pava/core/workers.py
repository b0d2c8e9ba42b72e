"""Runs per-block functions, here for small work and in worker processes for large."""

import atexit
import gc
import os
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from threading import Thread
from typing import Any, TypeVar

from pava.core import cluster
from pava.errors import PavaError

T = TypeVar("T")
R = TypeVar("R")
_SHORT_WORK = 1.5
"""Work of fewer seconds, to judge by its first task, is done before new processes would help.

They need about half a second to start, and on two cores save at most half of the rest.
"""
_SHORT_BLOCKS = 32
"""More is never tried in a thread, which Ctrl-C cannot end."""
_ENVIRONMENT = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    # Each batch then reuses the memory of the one before, and is spared its page faults.
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


@dataclass(frozen=True)
class Execution:
    """How work is carried out. None of this changes a result."""

    workers: int | None = None
    """Processes to use. Default: one for each core."""
    progress: bool = False
    block_bytes: int = 16 << 20
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the work."""

    @property
    def width(self) -> int:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        return self.workers or cores or 1


_current = ContextVar("execution", default=Execution())  # noqa: B039


def current() -> Execution:
    return _current.get()


@contextmanager
def execution(**settings: Any) -> Iterator[None]:
    """Choose how the calls made inside are run.

    Args:
        settings: Any of `workers`, `scheduler`, `progress` and `block_bytes`.

    Returns:
        A context manager.
    """
    token = _current.set(replace(current(), **settings))
    try:
        yield
    finally:
        _current.reset(token)


def run(
    function: Callable[[T], R],
    tasks: Iterable[T],
    sizes: Sequence[int],
    label: str,
    *,
    ahead: int = 4,
    threads: int = 0,
) -> Generator[R, None, None]:
    """Yield each task's result, in order. `sizes` are the bytes that each task reads.

    Each worker is given up to `ahead` tasks in advance. Work that proves short is left to so many
    `threads` of this process, so a function that calls a user's code must ask for none.
    """
    settings, tasks = current(), iter(tasks)
    small = len(sizes) < 2 or sum(sizes) < 2 * settings.block_bytes
    with ExitStack() as stack:
        if settings.scheduler and sizes:
            executor, width = stack.enter_context(cluster.connected(settings.scheduler))
            results = _spread(executor, function, tasks, ahead * width)
        elif small or settings.width == 1:
            results = (function(task) for task in tasks)
        else:
            threads *= sum(sizes) <= _SHORT_BLOCKS * settings.block_bytes
            executor = ThreadPoolExecutor(min(threads, settings.width) or 1)
            stack.callback(executor.shutdown, cancel_futures=True)
            begun = [executor.submit(function, task) for task in islice(tasks, min(threads, 2))]
            if not (begun and _ends_within(begun[0], _SHORT_WORK * sizes[0] / sum(sizes))):
                stack.push(partial(_stop_on_error, executor := _executor(settings)))
            results = _spread(executor, function, tasks, ahead * settings.width, begun)
        stack.callback(results.close)
        advance = stack.enter_context(progress(label, sum(sizes), shown=not small))
        for result, size in zip(results, sizes, strict=True):
            advance(size)
            yield result


def _ends_within(future: Future[R], seconds: float) -> bool:
    start = time.monotonic()
    wait([future], seconds)
    return future.done() and time.monotonic() - start < seconds  # A busy thread prolongs the wait.


def run_reads(
    function: Callable[[T], R], tasks: Sequence[T], *, processes: bool = False
) -> list[R]:
    """Run work that waits on reads and digests, which threads can share."""
    if current().scheduler or processes:
        return list(run(function, tasks, [current().block_bytes] * len(tasks), "Digesting"))
    with ThreadPoolExecutor(current().width) as threads:
        return list(threads.map(function, tasks))


def apart(function: Callable[[T], R], task: T) -> R:
    """Return a task's result from a new process, which shares no module with this one."""
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(1, initializer=_settle_in, initargs=(os.getpid(),))
    try:
        (result,) = _spread(executor, partial(_under, current(), function), [task], 1)
    finally:
        executor.shutdown(kill_workers=True)
    return result


def _under(settings: Execution, function: Callable[[T], R], task: T) -> R:
    _current.set(replace(settings, scheduler=None))  # A cluster cannot reach its scratch files.
    return function(task)


def _stop_on_error(executor: Any, kind: object, error: object, traceback: object) -> None:
    """Nothing may go on writing after its command has ended."""
    if error is not None:
        executor.shutdown(kill_workers=True)


def _executor(settings: Execution) -> Executor:
    # Loky's processes are not forks, which Polars does not survive, and unlike spawned ones they do
    # not run the caller's script again.
    from loky import get_reusable_executor

    # A worker that ends for being idle just as a task arrives is replaced, and nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    executor: Executor = get_reusable_executor(
        settings.width,
        timeout=10,
        initializer=_settle_in,
        initargs=(os.getpid(),),
        env=_ENVIRONMENT,
    )
    return executor


def _settle_in(driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver hears Ctrl-C, and ends the workers.
    Thread(target=_end_with, args=(driver,), daemon=True).start()
    tune_gc()


def _end_with(driver: int) -> None:
    """A worker whose driver was killed would wait for ever to hand over its result."""
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)


def tune_gc() -> None:
    """For a process that is PAVA's own: collect garbage seldom, and not at all on the way out."""
    gc.set_threshold(500_000)  # Imports alone would cost a tenth of a second in collections.
    atexit.register(gc.freeze)


def _spread(
    executor: Executor,
    function: Callable[[T], R],
    tasks: Iterable[T],
    ahead: int,
    begun: Iterable[Future[R]] = (),
) -> Generator[R, None, None]:
    pending = deque(begun)
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) > ahead:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    except BrokenExecutor:
        raise PavaError(
            "a worker process died, perhaps for lack of memory. Finished work is kept: run the "
            "command again, with fewer --workers if need be."
        ) from None


def _result(future: Future[R]) -> R:
    # Polars' signal handler restarts a wait that has no limit, which would make Ctrl-C go unheard.
    while not wait([future], timeout=0.2).done:
        pass
    return future.result()


@contextmanager
def progress(label: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show a bar on stderr, where progress is on. Yield the function that advances it."""
    if not (shown and current().progress):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(escape(label), total=total)
        yield lambda amount: bars.advance(task, amount)

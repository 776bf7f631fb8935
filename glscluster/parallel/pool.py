"""Running jobs in order: on threads, on processes, or on a Dask cluster."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from glscluster.parallel.limits import SMALL_JOB_BYTES, processes_that_fit, room_for_processes
from glscluster.parallel.processes import (
    call_on_large_stack,
    can_fork,
    can_start_processes,
    forked_processes,
    started_processes,
)
from glscluster.parallel.threads import allowed_threads, thread_limit

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

BUNDLES_AHEAD = 3  # For each worker. A bundle is a list of jobs that are submitted together.
MIN_JOBS_TO_FORK = 16  # Forking takes about as long as a few small jobs.
# Other processes take far longer to start. A batch repays that if it has this many jobs,
MANY_JOBS = 500
# or is not half done after this long.
LONG_SECONDS = 2.0
MAX_BUNDLE_SIZE = 16  # Jobs are sent to processes several at a time,
MIN_BUNDLES = 20  # while that leaves this many bundles for each.


class Pool:
    """Runs jobs on an executor's `workers`, and lets each job use `threads_per_job` threads."""

    def __init__(self, executor: Executor, workers: int, threads_per_job: int = 1) -> None:
        self.executor = executor
        self.workers = workers
        self.threads_per_job = threads_per_job

    def map(
        self,
        function: Callable[[Job], Outcome],
        jobs: Iterable[Job],
        memory: Callable[[Job], int] | None = None,
    ) -> Iterator[Outcome]:
        """Yield `function` of each job, in order. Only a few run ahead, so memory stays level.

        `memory` returns the bytes that a job needs. With it, small jobs may run in other processes.
        """
        waiting: deque[Future[list[Outcome]]] = deque()
        for executor, bundle in self._bundles(jobs, memory):
            waiting.append(executor.submit(_run, function, bundle, self.threads_per_job))
            if len(waiting) > BUNDLES_AHEAD * self.workers:
                yield from self.wait_for(waiting.popleft())
        while waiting:
            yield from self.wait_for(waiting.popleft())

    def wait_for(self, future: Future[Outcome]) -> Outcome:
        """Return the future's result, once it has one."""
        return future.result()

    def _bundles(
        self, jobs: Iterable[Job], memory: Callable[[Job], int] | None
    ) -> Iterator[tuple[Executor, list[Job]]]:
        """Yield the jobs in bundles, each with the executor that is to run it."""
        return ((self.executor, [job]) for job in jobs)


def _run(function: Callable[[Any], Outcome], jobs: list[Any], threads: int) -> list[Outcome]:
    """Return `function` of each job in a bundle, which may use this many `threads`."""
    with thread_limit(threads):
        return call_on_large_stack(lambda: [function(job) for job in jobs])


@contextmanager
def open_pool(
    jobs: int, scheduler: str | None = None, *, processes: bool = False
) -> Iterator[Pool]:
    """Open a pool on the allowed cores, or on the Dask cluster at the address `scheduler`.

    `jobs` is how many there are to run. Those that spend their time in Python need `processes`.
    Where none can be started they run one after another on a thread, since more threads would only
    wait for the GIL, and such jobs may share global state.
    """
    threads = allowed_threads()
    workers = max(1, min(threads, jobs))
    with ExitStack() as stack:
        if scheduler is not None:
            from glscluster.parallel.dask import open_dask_pool

            yield stack.enter_context(open_dask_pool(scheduler))
            return
        if processes and workers > 1:
            workers = _possible_processes(workers)
        if processes and workers > 1:
            yield Pool(stack.enter_context(started_processes(workers)), workers)
        else:
            # Even one job runs on a thread: the main one stays free to hear Ctrl-C in a kernel.
            executor = ThreadPoolExecutor(workers)
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            yield LocalPool(executor, workers, threads // workers, jobs, stack)


class LocalPool(Pool):
    """A pool of threads that hands the small jobs of a long batch to processes.

    Small jobs spend much of their time in Python, and so wait for the GIL. Large ones stay on the
    threads, so that all that needs much memory is in one process, under one budget.
    """

    def __init__(
        self, executor: Executor, workers: int, threads_per_job: int, jobs: int, stack: ExitStack
    ) -> None:
        """Expect batches of `jobs` jobs. Any processes end when `stack` is closed."""
        super().__init__(executor, workers, threads_per_job)
        self._job_count = jobs
        self._stack = stack
        self._processes: Executor | None = None

    def _bundles(
        self, jobs: Iterable[Job], memory: Callable[[Job], int] | None
    ) -> Iterator[tuple[Executor, list[Job]]]:
        if memory is None or self.workers == 1:
            yield from super()._bundles(jobs, memory)
            return
        jobs = iter(jobs)
        if self._job_count >= MIN_JOBS_TO_FORK and (self._processes is not None or can_fork()):
            yield from self._first_alone(jobs, memory)
        if self._processes is None:
            yield from self._until_long(jobs)
        small_size = min(max(1, self._job_count // (MIN_BUNDLES * self.workers)), MAX_BUNDLE_SIZE)
        for is_small, alike in itertools.groupby(jobs, lambda job: memory(job) <= SMALL_JOB_BYTES):
            executor = self._small_job_executor(started_processes) if is_small else self.executor
            size = 1 if executor is self.executor else small_size
            while bundle := list(itertools.islice(alike, size)):
                yield executor, bundle

    def _first_alone(
        self, jobs: Iterator[Job], memory: Callable[[Job], int]
    ) -> Iterator[tuple[Executor, list[Job]]]:
        """Run the first job here, and if it is small, fork workers once it is done.

        So its modules and kernels are loaded, or compiled, only once.
        """
        first = list(itertools.islice(jobs, 1))
        if any(memory(job) > SMALL_JOB_BYTES for job in first):
            yield self.executor, first
            return
        with ThreadPoolExecutor(1) as alone:
            thread = alone.submit(threading.get_native_id).result()
            yield alone, first
        if can_fork(ended=thread):
            with suppress(OSError):  # The threads can do the work.
                self._small_job_executor(forked_processes)

    def _until_long(self, jobs: Iterator[Job]) -> Iterator[tuple[Executor, list[Job]]]:
        """Give jobs to the threads until the batch proves long enough to start processes."""
        start = time.monotonic()
        for sent, job in enumerate(jobs, 1):
            yield self.executor, [job]
            if sent <= BUNDLES_AHEAD * self.workers:
                continue  # The first job may still be compiling the kernels that they would load.
            is_slow = time.monotonic() - start > LONG_SECONDS and sent < self._job_count / 2
            if is_slow or self._job_count >= MANY_JOBS:
                return

    def _small_job_executor(
        self, start: Callable[[int], AbstractContextManager[Executor]]
    ) -> Executor:
        """Return the worker processes, made by `start` if need be, or else the threads."""
        if self._processes is None:
            count = _possible_processes(self.workers)
            if count == 1:
                return self.executor
            self._processes = self._stack.enter_context(start(count))
            self._stack.enter_context(room_for_processes(count))
        return self._processes


def _possible_processes(wanted: int) -> int:
    """Return how many worker processes to start. 1 means that this process does the work."""
    if not can_start_processes():
        return 1
    return max(1, min(wanted, processes_that_fit()))

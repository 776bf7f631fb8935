"""Where jobs run: on threads, on processes, or on a Dask cluster. The jobs are the same for all."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from glscluster.parallel.memory import SMALL_JOB_BYTES, processes_that_fit, room_for_processes
from glscluster.parallel.pool import BUNDLES_AHEAD, Job, Pool
from glscluster.parallel.processes import can_start_processes, started_processes
from glscluster.parallel.threads import allowed_threads

# Processes take over half a second to start. A batch repays that if it has this many jobs,
MANY_JOBS = 500
# or is not half done after this long.
LONG_SECONDS = 2.0
BUNDLE_SIZE = 16  # Many jobs are sent to processes this many at a time.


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
        start = time.monotonic()
        for sent, job in enumerate(jobs, 1):
            yield self.executor, [job]
            if self._is_long(sent, time.monotonic() - start):
                break
        small_size = BUNDLE_SIZE if self._job_count >= MANY_JOBS else 1
        for is_small, alike in itertools.groupby(jobs, lambda job: memory(job) <= SMALL_JOB_BYTES):
            executor = self._small_job_executor() if is_small else self.executor
            size = 1 if executor is self.executor else small_size
            while bundle := list(itertools.islice(alike, size)):
                yield executor, bundle

    def _is_long(self, sent: int, seconds: float) -> bool:
        """Return whether the batch should go on in processes, with `sent` jobs handed out."""
        if sent <= BUNDLES_AHEAD * self.workers:
            return False  # The first job may still be compiling the kernels that they would load.
        if self._processes is not None or self._job_count >= MANY_JOBS:
            return True
        return seconds > LONG_SECONDS and sent < self._job_count / 2

    def _small_job_executor(self) -> Executor:
        """Return the worker processes, started if need be, or the threads if there can be none."""
        if self._processes is None:
            count = _possible_processes(self.workers)
            if count == 1:
                return self.executor
            self._stack.enter_context(room_for_processes(count))
            self._processes = self._stack.enter_context(started_processes(count))
        return self._processes


def _possible_processes(wanted: int) -> int:
    """Return how many worker processes to start. 1 means that this process does the work."""
    if not can_start_processes():
        return 1
    return max(1, min(wanted, processes_that_fit()))

"""A pool of threads that hands small jobs to processes, once Python's lock is seen to hold it up.

Large jobs stay on the threads, whose kernels share the cores well. So all that needs much memory
is in one process, under one budget.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack

from glscluster.parallel.memory import NEGLIGIBLE, processes_that_fit, room_for_processes
from glscluster.parallel.pool import BUNDLES_AHEAD, Job, Pool
from glscluster.parallel.processes import started_processes

TRIAL_SECONDS = 0.15
START_SECONDS = 0.7  # What it costs to start processes, with a margin.
BUNDLE_SECONDS, MOST_IN_A_BUNDLE = 0.1, 32


class LocalPool(Pool):
    def __init__(
        self, executor: Executor, workers: int, threads_a_job: int, jobs: int, stack: ExitStack
    ) -> None:
        """Any processes end with `stack`."""
        super().__init__(executor, workers, threads_a_job)
        self._jobs, self._stack = jobs, stack
        self._processes: Executor | None = None

    def _bundles(
        self, jobs: Iterable[Job], memory: Callable[[Job], int] | None
    ) -> Iterator[tuple[Executor, list[Job]]]:
        jobs, pace = iter(jobs), _Pace(self.workers)
        for number, job in enumerate(jobs, 1):
            yield self.executor, [job]
            if memory and self.workers > 1 and pace.has_been_timed(number):
                gain = pace.idle_share * pace.seconds_a_job * (self._jobs - number)
                if self._processes or (gain > START_SECONDS and self._start_processes()):
                    break
        else:
            return
        assert memory is not None and self._processes
        size = max(1, min(int(BUNDLE_SECONDS / pace.work_a_job), MOST_IN_A_BUNDLE))
        for is_small, alike in itertools.groupby(jobs, lambda job: memory(job) <= NEGLIGIBLE):
            while bundle := list(itertools.islice(alike, size if is_small else 1)):
                yield self._processes if is_small else self.executor, bundle

    def _start_processes(self) -> bool:
        if (count := min(self.workers, processes_that_fit())) > 1:
            self._stack.enter_context(room_for_processes(count))
            self._processes = self._stack.enter_context(started_processes(count))
        return self._processes is not None


class _Pace:
    """How the threads fare, from when the first jobs, which load or compile kernels, are done."""

    def __init__(self, workers: int) -> None:
        self._workers, self._since = workers, ((BUNDLES_AHEAD + 1) * workers, 0.0, 0.0)

    def has_been_timed(self, jobs: int) -> bool:
        """Whether a trial ends with this many jobs handed out. The next starts then."""
        now = jobs, time.perf_counter(), time.process_time()
        count, elapsed, worked = (new - old for new, old in zip(now, self._since, strict=True))
        has_ended = count >= 2 * self._workers and elapsed >= TRIAL_SECONDS
        if has_ended:
            self.seconds_a_job, self.work_a_job = elapsed / count, max(worked / count, 1e-6)
            self.idle_share = 1 - worked / (elapsed * self._workers)
        if has_ended or count == 0:
            self._since = now
        return has_ended

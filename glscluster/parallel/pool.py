"""Running jobs on any executor, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from glscluster.parallel.threads import thread_limit

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

BUNDLES_AHEAD = 3  # For each worker. A bundle is a list of jobs that are submitted together.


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
    with thread_limit(threads):
        return [function(job) for job in jobs]

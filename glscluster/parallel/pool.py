"""Running jobs on any executor, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from glscluster.parallel.threads import thread_limit

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

BUNDLES_AHEAD = 3  # For each worker.


class Pool:
    def __init__(self, executor: Executor, workers: int, threads_a_job: int = 1) -> None:
        self.executor, self.workers, self.threads_a_job = executor, workers, threads_a_job

    def map(
        self,
        function: Callable[[Job], Outcome],
        jobs: Iterable[Job],
        memory: Callable[[Job], int] | None = None,
    ) -> Iterator[Outcome]:
        """Outcomes in the jobs' order. Only a few jobs run ahead, so memory stays level.

        Given the `memory` that each needs, small jobs may be moved to other processes.
        """
        waiting: deque[Future[list[Outcome]]] = deque()
        for executor, bundle in self._bundles(jobs, memory):
            waiting.append(executor.submit(_run, function, bundle, self.threads_a_job))
            if len(waiting) > BUNDLES_AHEAD * self.workers:
                yield from self.wait_for(waiting.popleft())
        while waiting:
            yield from self.wait_for(waiting.popleft())

    def wait_for(self, future: Future[Outcome]) -> Outcome:
        return future.result()

    def _bundles(
        self, jobs: Iterable[Job], memory: Callable[[Job], int] | None
    ) -> Iterator[tuple[Executor, list[Job]]]:
        return ((self.executor, [job]) for job in jobs)


def _run(function: Callable[[Any], Outcome], jobs: list[Any], threads: int) -> list[Outcome]:
    with thread_limit(threads):
        return [function(job) for job in jobs]

"""Running jobs on any executor, in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

from glscluster.parallel.threads import thread_limit

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class Pool:
    def __init__(self, executor: Executor, workers: int, threads_a_job: int = 1) -> None:
        self.executor, self.workers, self.threads_a_job = executor, workers, threads_a_job

    def map(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Outcomes in the jobs' order. Only a few jobs run ahead, so memory stays level."""
        waiting: deque[Future[Outcome]] = deque()
        for job in jobs:
            waiting.append(self.executor.submit(_run, function, job, self.threads_a_job))
            if len(waiting) > 3 * self.workers:
                yield self.wait_for(waiting.popleft())
        while waiting:
            yield self.wait_for(waiting.popleft())

    def wait_for(self, future: Future[Outcome]) -> Outcome:
        return future.result()


def _run(function: Callable[[Any], Outcome], job: Any, threads: int) -> Outcome:
    with thread_limit(threads):
        return function(job)

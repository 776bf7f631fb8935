"""Where jobs run: on threads, on processes, or on a Dask cluster. The jobs are the same for all."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from glscluster.parallel.local import LocalPool
from glscluster.parallel.pool import Pool
from glscluster.parallel.processes import started_processes
from glscluster.parallel.threads import allowed_threads


@contextmanager
def open_pool(
    jobs: int, scheduler: str | None = None, *, processes: bool = False
) -> Iterator[Pool]:
    """A pool for this many jobs. Those that spend their time in Python need `processes`."""
    threads = allowed_threads()
    workers = max(1, min(threads, jobs))
    with ExitStack() as stack:
        if scheduler is not None:
            from glscluster.parallel.dask import open_dask_pool

            yield stack.enter_context(open_dask_pool(scheduler))
        elif processes and workers > 1:
            yield Pool(stack.enter_context(started_processes(workers)), workers)
        else:
            # Even one job runs on a thread: the main one stays free to hear Ctrl-C in a kernel.
            executor = ThreadPoolExecutor(workers)
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            yield LocalPool(executor, workers, threads // workers, jobs, stack)

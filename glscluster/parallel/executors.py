"""Where jobs run: on threads, on processes, or on a Dask cluster. The jobs are the same for all."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from glscluster.errors import GlsclusterError
from glscluster.parallel.pool import Pool
from glscluster.parallel.threads import allowed_threads


@contextmanager
def open_pool(
    jobs: int, scheduler: str | None = None, *, processes: bool = False
) -> Iterator[Pool]:
    """A pool for this many jobs. Those that spend their time in Python need `processes`."""
    threads = allowed_threads()
    workers = max(1, min(threads, jobs))
    if scheduler is not None:
        from glscluster.parallel.dask import open_dask_pool

        with open_dask_pool(scheduler) as pool:
            yield pool
    elif processes and workers > 1:
        # Unlike `multiprocessing`, loky neither forks threads nor runs the user's script again.
        import loky

        helpers = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
        try:
            yield Pool(helpers, workers)
        except BrokenExecutor as error:
            raise GlsclusterError(
                "a worker process was killed; try a lower `jobs=`, with `resume=True`"
            ) from error
        finally:
            helpers.shutdown(kill_workers=True)
    else:
        # Even one job runs on a thread: the main one stays free to hear Ctrl-C during a kernel.
        executor = ThreadPoolExecutor(workers)
        try:
            yield Pool(executor, workers, threads // workers)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):
        os.dup2(2, 1)  # Whatever a user's optimiser prints is no result.
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()

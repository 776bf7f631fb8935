"""A pool on a Dask cluster that the user runs."""

import importlib.metadata
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from glscluster.errors import GlsclusterError, SchedulerError
from glscluster.parallel.pool import Outcome, Pool
from glscluster.version import __version__

CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 20


class DaskPool(Pool):
    """Runs jobs through a Dask `client`, whose scheduler is at `address`."""

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address
        self._check_for_workers()
        self._check_versions()
        super().__init__(client.get_executor(pure=False), sum(client.nthreads().values()))

    def wait_for(self, future: Future[Outcome]) -> Outcome:
        """Return the future's result, or raise `SchedulerError` if the cluster fails.

        Dask reruns the jobs of a worker that dies, and would wait for ever if none were left.
        """
        try:
            while not wait([future], timeout=2).done:
                self._check_for_workers()
            return future.result()
        except GlsclusterError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:200] or "the connection was lost"
            raise SchedulerError(
                f"the Dask cluster at {self.address} failed ({cause}); `resume=True` goes on"
            ) from error

    def _check_for_workers(self) -> None:
        """Wait a while for a worker, and raise `SchedulerError` if none appears."""
        deadline = time.monotonic() + WORKERLESS_SECONDS
        while not self.client.nthreads():
            if time.monotonic() > deadline:
                raise SchedulerError(
                    f"the Dask scheduler has no workers; start one with: dask worker {self.address}"
                )
            time.sleep(0.2)

    def _check_versions(self) -> None:
        """Raise `SchedulerError` unless the scheduler and the workers have this very version."""
        versions = self.client.run(importlib.metadata.version, "glscluster", on_error="return")
        try:
            versions[self.address] = self.client.run_on_scheduler(
                importlib.metadata.version, "glscluster"
            )
        except ImportError as error:
            versions[self.address] = error
        for address, version in versions.items():
            if version != __version__:
                found = f"glscluster {version}" if isinstance(version, str) else "no glscluster"
                raise SchedulerError(
                    f"the Dask process at {address} has {found}; install {__version__} there"
                )


@contextmanager
def open_dask_pool(address: str) -> Iterator[Pool]:
    """Connect to the Dask scheduler at `address`, and disconnect at the end."""
    try:
        from distributed import Client
    except ImportError:
        raise SchedulerError(
            '`scheduler=` needs the dask extra: pip install ".[dask]" in a clone'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SchedulerError(
            f"no Dask scheduler answers at {address}; start one with: dask scheduler"
        ) from error
    try:
        yield DaskPool(client, address)
    finally:
        client.close(timeout=CONNECT_SECONDS)

"""Worker processes, for jobs that spend their time in Python."""

import gc
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from glscluster.errors import GlsclusterError

if TYPE_CHECKING:
    from concurrent.futures import Executor


def set_up_own_process() -> None:
    """For a quick start and a quiet run, in a process that is ours: the command, or a worker."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here gains from its threads.
    gc.set_threshold(200_000)  # Importing numba makes many objects and no garbage.
    if not sys.warnoptions:
        # Such as Pillow's on odd EXIF: nothing for a user to act on.
        warnings.simplefilter("ignore")
    logging.disable()  # Dask logs a traceback for each failure that we report in one line.


@contextmanager
def started_processes(count: int) -> "Iterator[Executor]":
    """Unlike `multiprocessing`, loky neither forks threads nor runs the user's script again."""
    from concurrent.futures import BrokenExecutor

    import loky

    executor = loky.ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
    try:
        yield executor
    except BrokenExecutor as error:
        raise GlsclusterError(
            "a worker process was killed; try a lower `jobs=`, with `resume=True`"
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def in_the_background(function: str) -> Iterator[None]:
    """Call `module:function` in a silent process. Nothing may depend on its finishing."""
    import subprocess

    program = f"import gc, pkgutil; gc.disable(); pkgutil.resolve_name({function!r})()"
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, "-P", "-c", program], **quiet) as process:
        try:
            yield
        finally:
            process.kill()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    set_up_own_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):
        os.dup2(2, 1)  # Whatever a user's optimiser prints is no result.
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()

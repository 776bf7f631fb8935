"""Setting up our processes, and starting workers for jobs that spend their time in Python."""

import functools
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from glscluster.errors import GlsclusterError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Outcome = TypeVar("Outcome")

_is_worker = False


def is_worker() -> bool:
    """Return whether this is one of our worker processes, which run one job at a time."""
    return _is_worker


def set_up_own_process() -> None:
    """Make the command's process, or a worker, start quickly and run quietly."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here gains from its threads.
    gc.set_threshold(200_000)  # Imports make many objects and no garbage.
    if not sys.warnoptions:
        # Such as Pillow's on odd EXIF: nothing for a user to act on.
        warnings.simplefilter("ignore")
    import logging

    logging.disable()  # Dask logs a traceback for each failure that we report in one line.


class QuickExit:
    """For `atexit`: ends the process with its `status`, and does not free each object first."""

    status: int | None = None

    def __call__(self) -> None:
        if self.status is not None:
            with suppress(OSError, AttributeError):  # Python's own exit deals with these.
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(self.status)


quick_exit = QuickExit()


def stop_signals() -> list[int]:
    """Return the signals beside Ctrl-C that ask a process to stop, less any that nohup ignores."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


def call_on_large_stack(function: Callable[[], Outcome]) -> Outcome:
    """Return `function()`, with room on this thread's stack of Python frames for all its calls.

    CPython maps that stack in 16 KB chunks, and unmaps each as soon as it is empty. Nested imports
    make it do so hundreds of times, and numba's compiler far more often. A frame that asks for
    just over 512 KB gets a chunk of 1 MB, whose other half serves the frames after it.
    """

    def call() -> Outcome:
        return function()

    call.__code__ = call.__code__.replace(co_stacksize=70_000)  # In words of 8 bytes.
    return call()


def can_start_processes() -> bool:
    """Return false in a daemonic process, such as a `multiprocessing.Pool`'s or Celery's worker."""
    import multiprocessing

    return not multiprocessing.current_process().daemon


def can_fork(ended: int | None = None) -> bool:
    """Return whether this process has only one thread, so that a fork can inherit no held lock.

    `ended` is the native id of a thread that has been joined, which Linux may list a little longer.
    """
    try:
        threads = set(map(int, os.listdir("/proc/self/task")))  # noqa: PTH208
    except OSError:  # Other systems' libraries are not safe to fork.
        return False
    return len(threads - {ended}) == 1


@contextmanager
def forked_processes(count: int) -> "Iterator[Executor]":
    """Fork `count` worker processes, which start with all that this one has loaded.

    `can_fork` must hold. Raises `OSError` if the system allows no more processes, or no semaphores.
    """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    import cloudpickle

    class Forks(ProcessPoolExecutor):
        """Takes closures too, as loky's executor does."""

        def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
            call = functools.partial(function, *arguments, **keywords)
            return super().submit(_call_pickled, cloudpickle.dumps(call))

    others = set(multiprocessing.active_children())
    executor = Forks(count, multiprocessing.get_context("fork"), _set_up_worker, (os.getpid(),))
    try:
        executor.submit(int)  # The first job forks them all, before the executor starts threads.
    except OSError:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    try:
        with _noticing_kills():
            yield executor
    finally:
        # Left to Python's exit, the executor's own thread may race it and print a traceback.
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        executor.shutdown(wait=not is_interrupted, cancel_futures=True)


def _call_pickled(call: bytes) -> Any:
    import pickle

    return pickle.loads(call)()


@contextmanager
def started_processes(count: int) -> "Iterator[Executor]":
    """Start `count` worker processes, and kill them at the end.

    Unlike `multiprocessing`, loky neither forks threads nor runs the user's script again.
    """
    import loky

    executor = loky.ProcessPoolExecutor(count, initializer=_set_up_worker, initargs=(os.getpid(),))
    try:
        with _noticing_kills():
            yield executor
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _noticing_kills() -> Iterator[None]:
    """Turn the loss of a worker process into an error of ours."""
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor as error:
        raise GlsclusterError(
            "a worker process was killed; try a lower `jobs=`, with `resume=True`"
        ) from error


def _set_up_worker(parent: int) -> None:
    """Make a worker leave Ctrl-C to its `parent` process, and end if that one is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    global _is_worker
    _is_worker = True
    set_up_own_process()
    gc.freeze()  # A collection would copy the memory that a fork shares.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in stop_signals():
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stderr = sys.__stderr__
    with suppress(OSError):
        os.dup2(2, 1)  # Whatever a user's optimiser prints is no result.
    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch_parent, daemon=True).start()

"""Running the program, and Dask, as processes of their own."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path


def hear_signals():
    """The tests may have been started with some ignored, as by `nohup`."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def running(words, module="glscluster", **options):
    options["preexec_fn"] = hear_signals
    command = [sys.executable, "-m", module, *words.split()]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, **{"stderr": subprocess.DEVNULL} | options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def pictures(folder):
    return len(list(Path(folder).glob("*.labels.png")))


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def dask_cluster(workers):
    from distributed import Client

    address, quiet = (
        free_address(),
        "--no-dashboard --dashboard-address 127.0.0.1:0 --host 127.0.0.1",
    )
    with ExitStack() as stack:
        stack.enter_context(
            running(f"scheduler --port {address.rpartition(':')[2]} {quiet}", "dask")
        )
        started = [
            stack.enter_context(
                running(f"worker {address} --nthreads 1 --no-nanny {quiet}", "dask")
            )
            for _ in range(workers)
        ]
        with Client(address, timeout=60, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)
        yield address, started

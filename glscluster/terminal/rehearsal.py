"""Compiling on a second core, during a command's first run.

numba compiles one kernel at a time. So a second process compiles those that a search needs last,
and the command finds them on disk when it gets to them, or else compiles them itself.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import glscluster
from glscluster.core.cloud import Cloud
from glscluster.core.kernels.blocks import empty_blocks
from glscluster.core.kernels.kmeans import NO_SHAKES
from glscluster.parallel.processes import call_on_large_stack, set_up_own_process


@contextmanager
def rehearsing() -> Iterator[None]:
    """Run `rehearse` in a silent process, which is killed at the end of the block."""
    program = [sys.executable, "-P", "-m", __name__]
    nothing = subprocess.DEVNULL
    with subprocess.Popen(program, stdin=nothing, stdout=nothing, stderr=nothing) as process:
        try:
            yield
        finally:
            process.kill()


def rehearse() -> None:
    """Call the slowest kernels of a search, and then the rest of those that `cluster` uses."""
    blocks = empty_blocks(1, 3, np.float32)
    blocks.values[:] = blocks.boxes[:] = 0
    Cloud(blocks, np.ones(1)).improve(np.eye(2, 3), NO_SHAKES, np.zeros((1, 3)), 10)
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    glscluster.cluster(noise, k=4, jobs=1).summary()


if __name__ == "__main__":
    set_up_own_process()
    call_on_large_stack(rehearse)

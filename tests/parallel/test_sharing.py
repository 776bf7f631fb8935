import os
import threading
import time

import pytest

from glscluster import GlsclusterError
from glscluster.parallel import memory
from glscluster.parallel.executors import open_pool
from glscluster.parallel.threads import thread_limit


@pytest.mark.parametrize("images_that_fit, most_at_once", [(0.5, 1), (2.5, 2)])
def test_large_images_wait_for_memory(monkeypatch, images_that_fit, most_at_once):
    monkeypatch.setattr(memory, "usable_memory", lambda: images_that_fit * 10**9)
    inside, counts = [], []

    def work():
        with memory.room_for(10**9):
            inside.append(None)
            time.sleep(0.2)
            counts.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (len(counts), max(counts)) == (4, most_at_once)


def test_a_killed_worker_process_is_one_line():
    with (
        pytest.raises(GlsclusterError, match="killed"),
        thread_limit(2),
        open_pool(2, processes=True) as pool,
    ):
        list(pool.map(os._exit, [1]))

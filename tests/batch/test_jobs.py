import zlib

import numpy as np
import pytest
import tifffile

from glscluster.batch import jobs
from glscluster.errors import InputError
from glscluster.image import source


@pytest.mark.parametrize("words", ["segment", "quantize", "cluster --masks", "classify --masks"])
def test_a_job_that_reads_a_tiled_image_whole_reserves_memory_for_all_of_it(
    call, monkeypatch, words
):
    def reserved(words):
        def refuse(needed):
            asked.append(needed)
            raise InputError("that will do")

        asked = []
        monkeypatch.setattr(jobs, "room_for", refuse)
        call(f"{words} large.tif")
        return asked[0]

    monkeypatch.setattr(source, "usable_memory", lambda: 10**9)
    side = 15_360
    tile = np.zeros((1024, 1024), np.uint8)
    packed = zlib.compress(tile.tobytes(), 1)
    tiles = (packed for _ in range((side // 1024) ** 2))
    tifffile.imwrite(
        "large.tif", tiles, shape=(side, side), dtype="u1", tile=tile.shape, compression="zlib"
    )
    assert reserved(words) > 2 * reserved("cluster")

"""Netpbm files. Pillow would rescale deep grey, and cut deep colour to 8 bits."""

import numpy as np

from glscluster.image.decoded import Decoded
from glscluster.image.formats.pillow import PillowFile


class PnmFile(PillowFile):
    """A PBM, PGM, PPM or PFM file."""

    formats = ("PPM",)

    def _first_frame(self) -> Decoded:
        if self._itemsize != 2:
            return super()._first_frame()
        from netpbmfile import NetpbmFile

        file = NetpbmFile(self.file.handle)
        images = file.asarray().reshape(-1, file.height, file.width, file.depth)
        return Decoded.plain(images[0].astype(np.uint16), file.maxval)

    @property
    def _itemsize(self) -> int:
        # Where the largest value is not 255, Pillow keeps it last among its decoder's settings.
        settings = self.image.tile[0].args if self.image.tile else None  # type: ignore[attr-defined]
        is_deep = self.image.mode == "I" or (isinstance(settings, tuple) and settings[-1] > 255)
        return 2 if is_deep else super()._itemsize

"""TIFF files, through tifffile."""

from typing import IO, Any

import numpy as np
import tifffile

from glscluster.io.formats.base import Header, OpenImage
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.decoded import Decoded


class TiffImage(OpenImage):
    def __init__(self, file: IO[bytes], reading: ReadingOptions) -> None:
        tiff = tifffile.TiffFile(file, name="image.tif")
        super().__init__(reading, len(tiff.pages))
        self._page: Any = tiff.pages[self.page].aspage()

    @property
    def header(self) -> Header:
        page = self._page
        return Header(
            page.imagelength, page.imagewidth, page.samplesperpixel, page.dtype.itemsize, self.pages
        )

    def decode(self) -> Decoded:
        stored = self._page.asarray(squeeze=False)[:, 0]
        decoded = Decoded.plain(np.moveaxis(stored[..., 0], 0, -1) if len(stored) > 1 else stored[0])
        decoded.profile = self._page.iccprofile
        return decoded

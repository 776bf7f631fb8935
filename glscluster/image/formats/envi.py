"""ENVI scenes: bare samples, described by a header file beside them."""

from pathlib import Path

import numpy as np

from glscluster.errors import InputError
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage, with_white
from glscluster.image.formats.maps import MapFile
from glscluster.image.options import ReadingOptions


class EnviImage(OpenImage):
    keeps_values = True
    map_file: MapFile

    def __init__(self, path: Path, file: OpenFile, reading: ReadingOptions) -> None:
        super().__init__(file, reading)
        self.map_file = MapFile(path, str(path.absolute()), "ENVI", None)
        with self.map_file.opened() as dataset:
            self._bands, dtype = dataset.count, np.dtype(dataset.dtypes[0])
            offset = int(dataset.tags(ns="ENVI").get("header_offset", 0))
        if dtype.kind == "c":
            raise InputError("its samples are not real numbers")
        self._itemsize = dtype.itemsize
        # GDAL would make up the rest with zeros.
        if path.stat().st_size < offset + np.prod(self.header[:4], dtype=float):
            raise InputError("the file is truncated")

    @property
    def header(self) -> Header:
        height, width = self.map_file.shape
        return Header(height, width, self._bands, self._itemsize, 1)

    def _stored(self) -> Decoded:
        with self.map_file.opened() as dataset:
            samples, white = with_white(np.moveaxis(dataset.read(), 0, -1), 8 * self._itemsize)
        return Decoded(samples, white, "grey" if self._bands == 1 else "bands")

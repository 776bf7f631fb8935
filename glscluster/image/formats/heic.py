"""HEIC files, through pillow-heif's own interface: its Pillow plugin cuts deep colour."""

import numpy as np

from glscluster.errors import InputError
from glscluster.image.colour.profiles import coded_profile
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage
from glscluster.image.options import ReadingOptions


class HeicImage(OpenImage):
    """libheif turns the image upright itself."""

    is_lossy = True

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        try:
            from pillow_heif import open_heif
        except ImportError:
            raise InputError(
                'HEIC needs the heic extra: pip install ".[heic]" in a clone'
            ) from None
        frames = open_heif(file.read(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
        super().__init__(file, reading, len(frames), "frame")
        self.page = self.page if reading.page else frames.primary_index
        self._frame = frames[self.page]
        self._bits = self._frame.info["bit_depth"]

    @property
    def header(self) -> Header:
        (width, height), bands = self._frame.size, len(self._frame.mode.partition(";")[0])
        return Header(height, width, bands, -(-self._bits // 8), self.pages)

    def _stored(self) -> Decoded:
        # The array's lines may be padded.
        samples = np.array(np.asarray(self._frame)[:, : self._frame.size[0]])
        decoded = Decoded.plain(samples, 2**self._bits - 1)
        decoded.is_premultiplied = self._frame.premultiplied_alpha
        return decoded

    def _profile(self) -> bytes | None:
        info = self._frame.info
        if (codes := info.get("nclx_profile")) and not info.get("icc_profile"):
            return coded_profile(codes["color_primaries"], codes["transfer_characteristics"])
        return info.get("icc_profile")

"""HEIC files, through pillow-heif's own interface: its Pillow plugin cuts deep colour."""

import numpy as np

from glscluster.errors import InputError
from glscluster.image.colour.profiles import CodePoints
from glscluster.image.decoded import Decoded
from glscluster.image.formats.base import Header, OpenFile, OpenImage
from glscluster.image.options import ReadingOptions


class HeicImage(OpenImage):
    """One image of a HEIC file. libheif crops it and turns it upright.

    Parameters
    ----------
    file
        The open file.
    reading
        The options that choose what is read. With no page, it is the primary image.
    """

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
        if reading.page is None:
            self.page = frames.primary_index
        self._frame = frames[self.page]
        self._bits = self._frame.info["bit_depth"]

    @property
    def header(self) -> Header:
        width, height = self._frame.size
        bands = len(self._frame.mode.partition(";")[0])  # A mode is such as "RGBA;10".
        return Header(height, width, bands, 1 if self._bits <= 8 else 2, self.pages)

    def _stored(self) -> Decoded:
        width = self._frame.size[0]
        samples = np.array(np.asarray(self._frame)[:, :width])  # Its rows may be padded.
        decoded = Decoded.plain(samples, 2**self._bits - 1)
        decoded.is_premultiplied = self._frame.premultiplied_alpha
        if self._code_points is not None:
            decoded.hdr_to_srgb = self._code_points.hdr_converter()
        return decoded

    def _profile(self) -> bytes | None:
        if self._code_points is not None:
            return self._code_points.profile()
        return self._frame.info.get("icc_profile")

    @property
    def _code_points(self) -> CodePoints | None:
        """The colour space by number, unless there is an ICC profile."""
        codes = self._frame.info.get("nclx_profile")
        if not codes or self._frame.info.get("icc_profile"):
            return None
        return CodePoints(codes["color_primaries"], codes["transfer_characteristics"])

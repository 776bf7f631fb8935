"""AVIF files. Pillow would cut deep ones to 8 bits, and does not tell their code points."""

import struct
from functools import cached_property

from glscluster.image.colour.profiles import coded_profile
from glscluster.image.decoded import Decoded
from glscluster.image.formats.boxes import contents
from glscluster.image.formats.pillow import PillowFile
from glscluster.parallel.threads import allowed_threads

HIGH_BIT_DEPTH, TWELVE_BIT = 0x40, 0x20  # In the third byte of the codec's configuration.


class AvifFile(PillowFile):
    """The first property of each kind is the image's; those of alpha or a gain map follow."""

    formats = ("AVIF",)

    def _stored(self) -> Decoded:
        if self._bits == 8:
            return super()._stored()
        from imagecodecs import avif_decode

        samples = avif_decode(self.file.read(), self.page, numthreads=allowed_threads())
        return Decoded.plain(samples, 2**self._bits - 1)

    def _profile(self) -> bytes | None:
        for colour in contents(self.file, b"colr"):
            if colour.startswith(b"nclx") and not self.image.info.get("icc_profile"):
                return coded_profile(*struct.unpack_from(">HH", colour, 4))
        return super()._profile()

    @property
    def _itemsize(self) -> int:
        return 1 if self._bits == 8 else 2

    @cached_property
    def _bits(self) -> int:
        flags = next(contents(self.file, b"av1C"), bytes(3))[2]
        return 8 if not flags & HIGH_BIT_DEPTH else 12 if flags & TWELVE_BIT else 10

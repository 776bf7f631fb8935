"""What `quantize` is asked to do with one image."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from glscluster.batch.request import Request
from glscluster.commands.quantize.options import (
    QuantizeOptions,
    QuantizeReadingOptions,
    QuantizingOptions,
)
from glscluster.files import digest, path_of, read_error
from glscluster.image.colour.scale import Scale
from glscluster.labels.records import Provenance
from glscluster.options import Source
from glscluster.palette.palette import Palette

FORMATS = {".png": "PNG", ".gif": "GIF", ".apng": "PNG"}  # What can be written, by suffix.


@dataclass(frozen=True, eq=False, repr=False)
class QuantizeRequest(Request[QuantizingOptions]):
    """One image, and what to make of it."""

    command: ClassVar[str] = "quantize"

    may_stream: bool = False
    palette: Palette | None = None  # If none is to be fitted. Opacity 0 stands for transparency.
    is_shared: bool = False  # Whether that was fitted to all the inputs, and not given by the user.
    suffix: str = ".png"  # Of the file to write, unless that is written in place.
    in_place: bool = False

    @classmethod
    def of(cls, source: Source, options: QuantizeOptions, suffix: str = ".png") -> Self:
        """Make the request. A palette is taken in the colours that show it."""
        own = options.only(QuantizingOptions)
        reading = options.only(QuantizeReadingOptions)
        request = cls(source, own, reading, suffix=suffix, in_place=options.in_place)
        if options.palette is None:
            return request
        from glscluster.palette.files import load_palette

        palette = load_palette(options.palette)
        options.check_palette(len(palette))
        alpha = None if palette.alpha is None else palette.rgba[:-1, 3].astype(float)
        shown = Palette(palette.shown.astype(float), Scale(), names=palette.names, alpha=alpha)
        return dataclasses.replace(request, palette=shown)

    @property
    def format(self) -> str | None:
        """Pillow's name for the format to write; `None` for a source that cannot be replaced."""
        suffix = (path_of(self.source) or Path()).suffix if self.in_place else self.suffix
        return FORMATS.get(suffix.lower())

    def input_bytes(self) -> int | None:
        """Return the size of the source, if it is a file."""
        if path := path_of(self.source):
            return path.stat().st_size
        return len(self.source) if isinstance(self.source, bytes) else None

    def input_content(self) -> bytes:
        """Return the bytes of a source that is a file."""
        if isinstance(self.source, bytes):
            return self.source
        try:
            return self.input_files()[0].read_bytes()
        except OSError as error:
            raise read_error(error) from error

    def provenance(self) -> Provenance:
        provenance = super().provenance()
        settings = dict(provenance.settings)
        if "k" in self.options.given:  # Even the default then rules out the source's own pixels.
            settings["k"] = self.options.k
        palette = digest(self.palette.rgba.tobytes()) if self.palette else None
        return dataclasses.replace(provenance, settings=settings, palette=palette)

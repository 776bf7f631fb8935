"""Everything that decides how one image is clustered."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from glscluster.colour.palette import Palette
from glscluster.errors import OptionError
from glscluster.io.files import about, content_digest, digest, path_digest, path_of
from glscluster.io.records import Provenance
from glscluster.options.checks import Source
from glscluster.options.fitting import FittingOptions
from glscluster.options.reading import ReadingOptions


@dataclass(frozen=True)
class Request:
    source: Source
    options: FittingOptions
    reading: ReadingOptions
    palette: Palette | None = None  # Label with this, and fit nothing.
    is_shared: bool = False  # The palette was fitted with `options`, to this image among others.
    may_stream: bool = True
    scratch: Path | None = None  # A folder for a scene's labels, in place of the system's.

    def with_palette(self, palette: Palette) -> Self:
        """Read and label the image as those were that the palette came from."""
        options = self.options
        if palette.color_space is None:
            palette = dataclasses.replace(palette, color_space=options.color_space)
        if "color_space" in options.given and options.color_space != palette.color_space:
            raise OptionError(
                f"the palette was fitted in {palette.color_space}, not in {options.color_space}"
            )
        if options.k not in ("auto", len(palette)):
            raise OptionError(f"k is {options.k}, but the palette has {len(palette)} colours")
        if options.keep:
            raise OptionError("`palette=` fits nothing, so it cannot go with `keep=`")
        return dataclasses.replace(
            self, palette=palette, reading=self.reading.inheriting(palette.reading)
        )

    def input_files(self) -> list[Path]:
        return [path for source in (self.source, self.reading.mask) if (path := path_of(source))]

    def provenance(self) -> Provenance:
        path, mask, palette = path_of(self.source), self.reading.mask, self.palette
        with about(mask, "the mask"):
            mask_digest = None if mask is None else content_digest(mask)
        return Provenance(
            settings=self.options.changes(),
            reading=self.reading.stored(),
            content=content_digest(path) if path else None,
            path=path_digest(path) if path else None,
            mask=mask_digest,
            palette=_palette_digest(palette, self.is_shared) if palette else None,
        )


def _palette_digest(palette: Palette, is_shared: bool) -> str:
    colours = () if palette.colors is None else (palette.hex,)
    return digest(repr((palette.id, list(palette.names), is_shared, *colours)).encode())

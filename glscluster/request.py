"""Everything that decides how one image is clustered."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from glscluster.errors import OptionError
from glscluster.files import content_digest, digest, path_digest
from glscluster.images.decoding import path_of
from glscluster.images.palette import Palette
from glscluster.images.reading import about
from glscluster.settings import Reading, Settings, Source, with_defaults


@dataclass(frozen=True)
class Request:
    source: Source
    settings: Settings
    reading: Reading
    palette: Palette | None = None  # Label with this, and fit nothing.
    shared: bool = False  # The palette was fitted with `settings`, to this image among others.

    def with_palette(self, palette: Palette) -> "Request":
        """Read and label the image as those were that the palette came from."""
        asked = self.settings.color_space
        if palette.color_space is None:
            palette = dataclasses.replace(palette, color_space=asked)
        if asked not in ("rgb", palette.color_space):
            raise OptionError(f"the palette was fitted in {palette.color_space}, not in {asked}")
        if self.settings.k not in ("auto", len(palette)):
            raise OptionError(f"k is {self.settings.k}, but the palette has {len(palette)} colours")
        reading = with_defaults(self.reading, palette.reading)
        return dataclasses.replace(self, palette=palette, reading=reading)

    def input_files(self) -> list[Path]:
        sources = (self.source, self.reading.mask)
        return [path for source in sources if (path := path_of(source))]

    def fingerprint(self) -> dict[str, Any]:
        """Equal for two requests only if their pictures are the same. It is plain JSON."""
        path, mask, palette = path_of(self.source), self.reading.mask, self.palette
        with about(mask, "the mask"):
            mask_digest = None if mask is None else source_digest(mask)
        fingerprint = {
            "settings": vars(self.settings),
            "reading": reading_options(self.reading),
            "content": content_digest(path) if path else None,
            "path": path_digest(path) if path else None,
            "mask": mask_digest,
            "palette": palette
            and digest(repr((palette.id, list(palette.names), self.shared)).encode()),
        }
        return json.loads(json.dumps(fingerprint, sort_keys=True))


def reading_options(reading: Reading) -> dict[str, Any]:
    """Those that can change the pixels, but for the mask."""
    return {
        name: value for name, value in vars(reading).items() if name not in ("mask", "max_pixels")
    }


def source_digest(source: Source) -> str:
    path = path_of(source)
    return content_digest(path) if path else digest(np.asarray(source).tobytes())

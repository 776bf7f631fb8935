"""A clustered image."""

import base64
import dataclasses
import html
import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import OptionError
from glscluster.files import identity, printable, write_whole
from glscluster.images.palette import Palette, rgba_table
from glscluster.images.picture import Record, check_picture_target, encode_picture, encode_preview
from glscluster.images.reading import Image
from glscluster.labelling import Labelling
from glscluster.measures import Metrics
from glscluster.pipeline import Fit
from glscluster.request import Request

PREVIEW_SIDE = 480


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `glscluster.cluster` returns. Labels and measures are worked out on first use."""

    request: Request
    image: Image
    fit: Fit
    seconds: float

    @property
    def palette(self) -> Palette:
        """The centres as a palette, to save or to label other images with."""
        return self.fit.labelling.palette

    @property
    def k(self) -> int:
        return len(self.palette)

    @property
    def centers(self) -> ndarray:
        """(k, 3) sRGB floats in the image's own units, dark to light."""
        return self.palette.centers

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int16 cluster numbers; -1 where a pixel is excluded."""
        return self.image.indexed.paint(self.fit.labelling.labels, -1, np.int16)

    @cached_property
    def metrics(self) -> Metrics:
        """MSE, PSNR, CF1, CF2, CF3, DB and entropy over the included pixels, or `None`."""
        return self.fit.labelling.metrics(self.request.settings.weights)

    @property
    def counts(self) -> ndarray:
        """The pixels in each cluster."""
        return self.fit.labelling.sizes.astype(np.int64)

    @property
    def fractions(self) -> ndarray:
        """Each cluster's share of the included pixels."""
        return self.counts / self.counts.sum()

    @property
    def picture(self) -> ndarray:
        """The clustered image as uint8 RGB, or RGBA if some pixels are excluded."""
        colours = rgba_table(self.palette.shown)
        return colours[:, : 4 if self.image.excluded_pixels else 3].take(self.labels, axis=0)

    @property
    def notices(self) -> list[str]:
        """What the command would say on standard error."""
        return self.image.notices + self.fit.notices

    def summary(self) -> dict[str, Any]:
        """The command's JSON object, less the file names and the time."""
        settings = self.request.settings
        fitted = self.request.palette is None or self.request.shared
        summary = describe(self.fit.labelling, self.image.shape, self.metrics)
        summary |= {
            "method": settings.method if fitted else "palette",
            "objective": settings.objective if fitted else None,
            "seed": settings.seed if fitted else None,
        }
        if self.fit.unrefined is not None:
            unrefined = Labelling.nearest(self.image.colours, self.fit.unrefined)
            summary["search"] = unrefined.metrics(settings.weights)
        summary["clusters"] = summary.pop("clusters")
        return summary

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the indexed PNG with its record. Only `force` replaces a file that is not ours."""
        target = Path(path)
        if target.suffix.lower() != ".png":
            raise OptionError(f"the picture is a PNG, so {printable(target)} must end in .png")
        inputs = {identity(file) for file in self.request.input_files()}
        check_picture_target(target, inputs, force=force)
        write_whole(target, self.png(self.record(self.request.fingerprint())))

    @cached_property
    def pixel_values(self) -> ndarray:
        """The labels as they are stored in the PNG: uint8, with k for an excluded pixel."""
        return self.image.indexed.paint(self.fit.labelling.labels, self.k % 256, np.uint8)

    def record(self, fingerprint: dict[str, Any]) -> Record:
        scale = dataclasses.asdict(self.palette.scale)
        return {"job": fingerprint, "scale": scale, "result": self.summary()}

    def png(self, record: Record) -> bytes:
        has_excluded = self.image.excluded_pixels > 0
        return encode_picture(self.pixel_values, self.palette.shown, has_excluded, record)

    def previews(self) -> tuple[str, str]:
        """Small pictures of the image before and after, as data addresses for a page."""
        places = self.image.indexed.places
        step = max(1, max(places.shape) // (2 * PREVIEW_SIDE))
        before = encode_preview(
            self.image.shown(places[::step, ::step], self.palette.scale), PREVIEW_SIDE
        )
        step = math.ceil(max(places.shape) / (1.5 * PREVIEW_SIDE))
        values = np.ascontiguousarray(self.pixel_values[::step, ::step])
        after = encode_picture(values, self.palette.shown, self.image.excluded_pixels > 0, None)
        return data_address("image/webp", before), data_address("image/png", after)

    def __repr__(self) -> str:
        height, width = self.image.shape
        return f"Result({width}x{height}, k={self.k}, mse={self.metrics['mse']:.4g})"

    def _repr_html_(self) -> str:
        swatches = "".join(
            f'<span style="display:inline-block;margin:.3em 1em 0 0;padding-left:.4em;'
            f'border-left:1.4em solid {code}">{html.escape(self.palette.name(index) or code)} '
            f"{self.fractions[index]:.1%}</span>"
            for index, code in enumerate(self.palette.hex)
        )
        picture = (
            f'<img src="{self.previews()[1]}" alt="The clustered image" style="max-width:100%">'
        )
        return f"<div>{picture}<div>{swatches}</div><code>{self!r}</code></div>"


def describe(labelling: Labelling, shape: tuple[int, ...], metrics: Metrics) -> dict[str, Any]:
    """The part of the JSON that any clustering has, ours or not."""
    palette, total = labelling.palette, labelling.sizes.sum()
    columns = (
        palette.hex,
        palette.centers.tolist(),
        labelling.means.tolist(),
        labelling.sizes.tolist(),
    )
    return {
        "width": shape[1],
        "height": shape[0],
        "k": len(palette),
        "method": None,
        "objective": None,
        "seed": None,
        "color_space": palette.space.name,
        "palette_id": palette.id,
        "excluded_pixels": shape[0] * shape[1] - round(total),
        "metrics": dict(metrics),
        "clusters": [
            {
                "index": index,
                "name": palette.name(index),
                "hex": code,
                "center": centre,
                "mean": mean if size else None,
                "pixels": round(size),
                "fraction": float(size / total),
            }
            for index, (code, centre, mean, size) in enumerate(zip(*columns, strict=True))
        ],
    }


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

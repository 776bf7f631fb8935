"""The record that each picture carries: what it was made from, how, and what came out."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glscluster.batch.options import TIFF_SUFFIXES
from glscluster.files import digest
from glscluster.version import __version__

RECORD_KEY = "glscluster"
RECORD_VERSION = 2
MARKS = ("has_map", "is_preview")

# Version 1 listed every option. These were the defaults, which version 2 leaves out.
FIRST_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("population", "evaluations", "init", "bands", "page", "range")),
    **{"k": "auto", "max_k": 12, "method": "gls-egpc", "objective": "mse", "refine": True},
    **{"effort": "normal", "color_space": "rgb", "weights": [0.3, 0.3, 0.4], "set": {}, "seed": 0},
    **{"icc": True, "ignore_color": []},
}


@dataclass(frozen=True)
class Provenance:
    """Equal for two pictures only if they are the same. Files stand here as SHA-256 digests."""

    settings: dict[str, Any] = field(default_factory=dict)  # Those that are not the default.
    reading: dict[str, Any] = field(default_factory=dict)
    content: str | None = None
    path: str | None = field(default=None, compare=False)
    mask: str | None = None
    palette: str | None = None
    task: str = "cluster"

    @property
    def page(self) -> int:
        return self.reading.get("page", 1)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(vars(self).items()) if value is not None}


@dataclass(frozen=True)
class Record:
    job: Provenance
    scale: dict[str, Any] | None = None
    result: dict[str, Any] | None = None  # A companion, such as a mask, has neither of these two.
    stored_link: str | None = None
    version: float = RECORD_VERSION
    has_map: bool = False  # A label TIFF goes with the picture, asked for or not.
    is_preview: bool = False  # Only that TIFF has every label.

    @property
    def link(self) -> str:
        """The same in a picture and in the companions that were written with it."""
        return self.stored_link or _link(self.job.as_json())

    @property
    def reading(self) -> dict[str, Any]:
        """The options that read the source as it was read then."""
        return ({"alpha": "cut"} if self.version < 2 else {}) | self.job.reading

    def for_a_companion(self) -> "Record":
        return Record(Provenance(path=self.job.path, task=self.job.task), stored_link=self.link)

    def as_text(self) -> str:
        stored = {"version": RECORD_VERSION, "program": __version__, "job": self.job.as_json()}
        if self.result is None:
            stored["companion_of"] = self.link
        else:
            stored |= {"scale": self.scale, "result": self.result}
            stored |= {name: True for name in MARKS if getattr(self, name)}
        return json.dumps(stored, allow_nan=False, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Record":
        """One of a later version than ours keeps only what says whose it is."""
        stored = json.loads(text)
        version, job = stored["version"], stored.get("job", {})
        if version > RECORD_VERSION:
            return cls(Provenance(path=job.get("path")), version=version)
        known = {each.name for each in dataclasses.fields(Provenance)}
        fields = {name: value for name, value in job.items() if name in known}
        for group in {"settings", "reading"} & job.keys() if version < 2 else ():
            fields[group] = {n: v for n, v in job[group].items() if v != FIRST_DEFAULTS.get(n)}
        link = stored.get("companion_of") or _link(job)
        return cls(
            Provenance(**fields),
            stored.get("scale"),
            stored.get("result"),
            link,
            version,
            *(name in stored for name in MARKS),
        )


def read_record(path: Path, *, whole: bool = False) -> Record | None:
    """`None` unless glscluster wrote the file and, with `whole`, none of it is missing."""
    read = _text_of_tiff if path.suffix.lower() in TIFF_SUFFIXES else _text_of_png
    try:
        return Record.from_text(read(path, whole)) if path.is_file() else None
    except Exception:  # Any file at all may be asked about, and its reader may raise anything.
        return None


def _text_of_png(path: Path, whole: bool) -> str:
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as picture:
        text = picture.info[RECORD_KEY]
        if whole:
            picture.verify()
    return text


def _text_of_tiff(path: Path, whole: bool) -> str:
    from tifffile import TiffFile

    with path.open("rb") as file, TiffFile(file, _multifile=False) as tiff:
        if tiff.pages.first.software != RECORD_KEY:
            return ""
        pages = tiff.pages if whole else ()
        is_cut = any(p.dataoffsets[-1] + p.databytecounts[-1] > tiff.filehandle.size for p in pages)
        return "" if is_cut else tiff.pages.first.description


def _link(job: dict[str, Any]) -> str:
    return digest(json.dumps(job, sort_keys=True).encode())

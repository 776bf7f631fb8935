"""The record that each picture carries: what it was made from, how, and what came out."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glscluster.files import TIFF_SUFFIXES, about, content_digest, digest, path_digest, paths_of
from glscluster.version import __version__

RECORD_KEY = "glscluster"
RECORD_VERSION = 3
OPTIONAL_FIELDS = ("has_map", "is_preview", "sidecars")  # Stored only if they are set.

# A sidecar file is known by what its name adds to its picture's stem.
LABELS = ".labels.png"
MASKS = ".masks"  # A folder, of 0.png, 1.png and so on.
LABEL_MAP = ".labels.tif"
OVERLAY = ".overlay.png"
OBJECT_MAP = ".objects.tif"
GEOJSON = ".geojson"
# These are rewritten unasked, once they exist.
LASTING_SIDECARS = frozenset({LABELS, MASKS, LABEL_MAP, OBJECT_MAP})

# Version 1 listed every option. These were the defaults, which later versions leave out.
VERSION_1_DEFAULTS: dict[str, Any] = {
    "k": "auto",
    "max_k": 12,
    "method": "gls-egpc",
    "objective": "mse",
    "refine": True,
    "effort": "normal",
    "color_space": "rgb",
    "weights": [0.3, 0.3, 0.4],
    "set": {},
    "seed": 0,
    "icc": True,
    "ignore_color": [],
}
# Version 2 did not list a picture's other sidecars. It could have these.
VERSION_2_SIDECARS = (OVERLAY, ".objects.csv", ".regions.csv")


@dataclass(frozen=True)
class Provenance:
    """All that decides a picture: two are the same if their provenances are equal.

    Files and arrays stand here as SHA-256 digests.
    """

    settings: dict[str, Any] = field(default_factory=dict)  # The options that are not defaults.
    reading: dict[str, Any] = field(default_factory=dict)
    content: str | None = None  # Of the source, unless it is an array.
    path: str | None = field(default=None, compare=False)  # A moved source is the same.
    mask: str | None = None
    palette: str | None = None  # Of the palette or classes that it was labelled with.
    task: str = "cluster"  # The command's name.
    array: str | None = None  # Of the samples of a source that is an array.

    @classmethod
    def of(
        cls,
        task: str,
        source: object,
        *,
        settings: dict[str, Any],
        reading: dict[str, Any],
        mask: object = None,
        palette: str | None = None,
    ) -> "Provenance":
        """Describe a job of the command `task`, hashing its source and its mask.

        `settings` and `reading` are the options that are not at their defaults. `palette` is a
        digest of any palette or classes that it labels with.
        """
        with about(mask, "the mask"):
            mask_digest = None if mask is None else content_digest(mask)
        paths = paths_of(source)
        is_array = not paths and not isinstance(source, bytes)
        source_digest = content_digest(source)
        return cls(
            settings=settings,
            reading=reading,
            content=None if is_array else source_digest,
            path=path_digest(*paths) if paths else None,
            mask=mask_digest,
            palette=palette,
            task=task,
            array=source_digest if is_array else None,
        )

    @property
    def page(self) -> int:
        """The page of the source that was read, from 1."""
        return self.reading.get("page", 1)

    def has_same_source(self, earlier: "Provenance") -> bool:
        """Return whether `earlier` had this source, even if it has since moved or been edited."""
        known = [name for name in ("path", "content", "array") if getattr(earlier, name)]
        if not known:  # Version 2 recorded nothing of arrays and pipes.
            return self.path is None
        return any(getattr(self, name) == getattr(earlier, name) for name in known)

    def as_json(self) -> dict[str, Any]:
        """Return the fields that are set, in a fixed order."""
        return {name: value for name, value in sorted(vars(self).items()) if value is not None}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The JSON in one of our pictures or sidecars: the job that made it, and its result."""

    job: Provenance
    scale: dict[str, Any] | None = None  # The units of the centres, as in a palette's file.
    result: dict[str, Any] | None = None  # The image's JSON object. A sidecar has none.
    stored_job_digest: str | None = None  # That of one that was read, or of a sidecar's picture.
    version: float = RECORD_VERSION
    has_map: bool = False  # A label TIFF goes with the picture, asked for or not.
    is_preview: bool = False  # Only that TIFF has every label.
    sidecars: tuple[str, ...] = ()  # Those that go when the picture is replaced without them.

    @property
    def job_digest(self) -> str:
        """A digest of the job. A sidecar that has its picture's was written with that."""
        return self.stored_job_digest or _digest_of_job(self.job.as_json())

    @property
    def reading(self) -> dict[str, Any]:
        """The options that read the source as it was read then."""
        implied = {"alpha": "cut"} if self.version < 2 else {}
        return implied | self.job.reading

    def for_a_sidecar(self) -> "Record":
        """Return the short record of a sidecar of this picture."""
        return Record(
            Provenance(path=self.job.path, task=self.job.task), stored_job_digest=self.job_digest
        )

    def as_text(self) -> str:
        """Return the JSON that is stored."""
        stored = {"version": RECORD_VERSION, "program": __version__, "job": self.job.as_json()}
        if self.result is None:
            stored["companion_of"] = self.job_digest
        else:
            stored |= {"scale": self.scale, "result": self.result}
        stored |= {name: value for name in OPTIONAL_FIELDS if (value := getattr(self, name))}
        return json.dumps(stored, allow_nan=False, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Record":
        """Parse stored JSON. Of a later version than ours, keep only what says whose it is."""
        stored = json.loads(text)
        version = stored["version"]
        job = stored.get("job", {})
        if version > RECORD_VERSION:
            owner = {name: job[name] for name in ("path", "task") if name in job}
            return cls(Provenance(**owner), version=version)

        known = {each.name for each in dataclasses.fields(Provenance)}
        fields = {name: value for name, value in job.items() if name in known}
        if version < 2:
            for group in {"settings", "reading"} & job.keys():
                options = job[group].items()
                fields[group] = {n: v for n, v in options if v != VERSION_1_DEFAULTS.get(n)}
        sidecars = VERSION_2_SIDECARS if version < 3 else stored.get("sidecars", ())
        return cls(
            job=Provenance(**fields),
            scale=stored.get("scale"),
            result=stored.get("result"),
            stored_job_digest=stored.get("companion_of") or _digest_of_job(job),
            version=version,
            has_map="has_map" in stored,
            is_preview="is_preview" in stored,
            sidecars=tuple(suffix for suffix in sidecars if Path(suffix).name == suffix),
        )


def parse_record(text: str) -> Record | None:
    """Return the record that `text` holds, or `None` if it is damaged."""
    try:
        return Record.from_text(text)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def can_carry_record(path: Path) -> bool:
    """Return whether a file of this name has room for a record: a PNG or a TIFF."""
    return path.suffix.lower() in (".png", *TIFF_SUFFIXES)


def read_record(path: Path, *, whole: bool = False) -> Record | None:
    """Return the record in any file, or `None` if it has none or, with `whole`, is cut short."""
    read = _text_of_tiff if path.suffix.lower() in TIFF_SUFFIXES else _text_of_png
    try:
        return Record.from_text(read(path, whole)) if path.is_file() else None
    except Exception:  # Any file at all may be asked about, and its reader may raise anything.
        return None


def _text_of_png(path: Path, whole: bool) -> str:
    """Return the record's text chunk. Raises if there is none or, with `whole`, on any damage."""
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as picture:
        text = picture.info[RECORD_KEY]
        if whole:
            picture.verify()
    return text


def _text_of_tiff(path: Path, whole: bool) -> str:
    """Return the description of a TIFF of ours, or "" for another's or one that is not `whole`."""
    from tifffile import TiffFile

    with path.open("rb") as file, TiffFile(file, _multifile=False) as tiff:
        if tiff.pages.first.software != RECORD_KEY:
            return ""
        pages = tiff.pages if whole else ()
        is_cut = any(p.dataoffsets[-1] + p.databytecounts[-1] > tiff.filehandle.size for p in pages)
        return "" if is_cut else tiff.pages.first.description


def _digest_of_job(job: dict[str, Any]) -> str:
    """Return the digest of a job's JSON."""
    return digest(json.dumps(job, sort_keys=True).encode())

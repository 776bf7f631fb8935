"""Palettes as files, and as typed on the command line."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glscluster.errors import InputError, OptionError, OutputError
from glscluster.files import check_replaceable, printable, read_error, write_whole
from glscluster.images.palette import Palette
from glscluster.images.picture import check_version
from glscluster.images.reading import about
from glscluster.images.scale import Scale, rescaled
from glscluster.settings import COLOR_SPACES, MOST_CLUSTERS, Reading, parse_hex

PALETTE_VERSION = 1
MARK = "glscluster palette"
MOST_BYTES = 1_000_000

PaletteSource = (
    Palette | str | os.PathLike[str] | Sequence[str] | Sequence[Sequence[float]] | np.ndarray
)
Entry = tuple[tuple[int, ...], str]


def load_palette(source: PaletteSource) -> Palette:
    """Read a palette's file, hex colours such as "f80,036", or RGB rows."""
    if isinstance(source, Palette):
        return source
    if not isinstance(source, str | os.PathLike):
        if not all(isinstance(each, str) for each in source):
            with about(None, "the palette"):
                return _from_stored([{"center": np.asarray(each).tolist()} for each in source])
        source = ",".join(map(str, source))
    typed = os.fspath(source)
    if not os.path.lexists(typed) and not re.search(r"[./\\]", typed):
        try:
            words = re.findall(r"[^\s,;]+", typed)
            return _from_entries([(_colour(word, "it is no file"), "") for word in words])
        except InputError as error:
            raise OptionError(f"the palette: {error}") from error
    with about(typed, "the palette"):
        return _read(Path(typed))


def check_palette_target(path: Path, *, force: bool) -> None:
    if path.suffix.lower() not in WRITERS:
        raise OptionError(
            f"a palette's name must end in {', '.join(WRITERS)}, not {printable(path)}"
        )
    if path.suffix.lower() != ".hex":  # Which has no room for a mark.
        check_replaceable(path, MARK.encode(), force=force)


def save_palette(
    palette: Palette, target: str | os.PathLike[str], *, force: bool = False
) -> Palette:
    """Write `.json` (exact, for reuse), `.gpl`, `.css` or `.hex`, by the extension.

    Names typed into an earlier copy of the same palette are kept, and are in the one returned.
    """
    path = Path(target)
    check_palette_target(path, force=force)
    write = WRITERS[path.suffix.lower()]
    if path.exists() and not force:
        earlier = load_palette(path)
        is_json = write is _as_json
        if earlier.id == palette.id if is_json else earlier.hex == palette.hex:
            if not any(palette.names):
                return dataclasses.replace(palette, names=earlier.names)
        elif write is _as_hex or any(earlier.names):
            raise OutputError(
                f"{printable(path)} holds other colours{' with names' * any(earlier.names)}; "
                "choose another name, or replace it with --force"
            )
    write_whole(path, write(palette).encode())
    return palette


def _as_json(palette: Palette) -> str:
    """A colour a line, so that names are easy to type in."""
    heading = {
        "format": MARK,
        "version": PALETTE_VERSION,
        "color_space": palette.space.name,
        "scale": dataclasses.asdict(palette.scale),
        "reading": palette.reading,
    }
    colours = [
        {"name": palette.name(index), "hex": code, "center": centre}
        for index, (code, centre) in enumerate(
            zip(palette.hex, palette.centers.tolist(), strict=True)
        )
    ]
    lines = [f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in heading.items()]
    listed = ",\n".join(f"    {json.dumps(colour, ensure_ascii=False)}" for colour in colours)
    return "{\n" + "".join(lines) + f'  "clusters": [\n{listed}\n  ]\n}}\n'


def _as_gpl(palette: Palette) -> str:
    rows = (
        f"{red:3} {green:3} {blue:3}\t{' '.join(palette.name(index).split())}".rstrip() + "\n"
        for index, (red, green, blue) in enumerate(palette.shown)
    )
    return f"GIMP Palette\nName: {MARK}\n#\n" + "".join(rows)


def _as_css(palette: Palette) -> str:
    rows = (f"  --cluster-{index}: {code};\n" for index, code in enumerate(palette.hex))
    return f"/* {MARK} */\n:root {{\n{''.join(rows)}}}\n"


def _as_hex(palette: Palette) -> str:
    return "".join(f"{code[1:]}\n" for code in palette.hex)


WRITERS: dict[str, Callable[[Palette], str]] = {
    ".json": _as_json,
    ".gpl": _as_gpl,
    ".css": _as_css,
    ".hex": _as_hex,
}


def _read(path: Path) -> Palette:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is over {MOST_BYTES:,} bytes, too large for a palette")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise read_error(error) from error
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _from_json(text)
    entries = {".gpl": _gpl_entries, ".css": _css_entries}.get(suffix, _hex_entries)
    return _from_entries(list(entries(text)))


def _from_entries(entries: list[Entry]) -> Palette:
    _check_count(len(entries))
    colours, names = zip(*entries, strict=True)
    return Palette(np.array(colours, float), names=names)


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_CLUSTERS:
        raise InputError(f"it has {count} colours, and needs 1 to {MOST_CLUSTERS}")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
        if line.strip() and not re.match(r"\s*(;|//|#(\s|$))", line):
            yield number, line.strip()


def _colour(text: Any, where: str) -> tuple[int, ...]:
    colour = parse_hex(text) if isinstance(text, str) else None
    if colour is None:
        raise InputError(f"{where}: {str(text)[:40]!r} is not a hex colour such as ff8800 or #f80")
    return colour


def _hex_entries(text: str) -> Iterator[Entry]:
    """On each line, several colours, or one colour and its name."""
    for number, line in _lines(text):
        for match in re.finditer(r"""[^\s,;"']+""", line):
            colour = _colour(match[0], f"line {number}")
            rest = line[match.end() :].strip(" \t,;\"'")
            if _is_name(rest, after_space=line[match.end() :].startswith(" ")):
                yield colour, rest
                break
            yield colour, ""


def _is_name(text: str, *, after_space: bool) -> bool:
    """What looks like a colour is one, even mistyped; but after a space, "bed" is a name."""
    word = re.split(r"""[\s,;"']""", text)[0]
    if after_space and re.fullmatch(r"[a-fA-F]{3}", word):
        return True
    return bool(word) and not (
        parse_hex(word) or re.fullmatch(r"#\w+|(?=.*\d)[0-9a-fA-F]{4,}", word)
    )


def _gpl_entries(text: str) -> Iterator[Entry]:
    for number, line in _lines(text):
        if re.match(r"GIMP Palette|Name:|Columns:|#", line, re.IGNORECASE):
            continue
        match = re.fullmatch(r"(\d{1,3})\s+(\d{1,3})\s+(\d{1,3})(?:\s+(.*))?", line)
        if match is None or max(map(int, match.groups()[:3])) > 255:
            raise InputError(f"line {number}: {line[:40]!r} is not three numbers from 0 to 255")
        yield tuple(map(int, match.groups()[:3])), match[4] or ""


def _css_entries(text: str) -> Iterator[Entry]:
    uncommented = re.sub(r"/\*.*?(\*/|\Z)", "", text, flags=re.DOTALL)
    for name, value in re.findall(r"(?<![\w-])--([\w-]+)\s*:([^;}]*)", uncommented):
        yield (
            _colour(value.strip(), f"--{name}"),
            "" if re.fullmatch(r"cluster-\d+", name) else name,
        )


def _from_json(text: str) -> Palette:
    try:
        stored = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg.lower()})") from error
    return _from_stored(stored)


def _from_stored(stored: Any) -> Palette:
    stored = {"clusters": stored} if isinstance(stored, list) else stored
    if not isinstance(stored, dict) or not isinstance(stored.get("clusters"), list):
        raise InputError('it has no "clusters" list; see the file that --save-palette writes')
    check_version(stored, PALETTE_VERSION)
    _check_count(len(stored["clusters"]))
    clusters = [
        entry if isinstance(entry, dict) else {"hex": entry} for entry in stored["clusters"]
    ]
    for known, entry in [(_HEADING_KEYS, stored), *((_CLUSTER_KEYS, entry) for entry in clusters)]:
        if unknown := sorted(entry.keys() - set(known)):
            raise InputError(f"the key {unknown[0]!r} is not one of {', '.join(known)}")
    space = str(stored.get("color_space") or "").strip().lower() or None
    if space not in (None, *COLOR_SPACES):
        raise InputError(f'"color_space" must be one of {", ".join(COLOR_SPACES)}')
    try:
        scale = scale_from_json(stored["scale"]) if "scale" in stored else Scale()
        reading = {
            name: getattr(Reading(**{name: value}), name)
            for name, value in stored.get("reading", {}).items()
            if name in ("bands", "icc")
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError('its "scale" or "reading" is not as --save-palette wrote it') from error
    centres = [_centre(entry, scale, f"cluster {index}") for index, entry in enumerate(clusters)]
    names = ["" if entry.get("name") is None else str(entry["name"]).strip() for entry in clusters]
    return Palette(np.array(centres, float), scale, space, names, reading)


_HEADING_KEYS = ("format", "version", "color_space", "scale", "reading", "clusters")
_CLUSTER_KEYS = ("name", "hex", "center")


def scale_from_json(stored: dict[str, Any]) -> Scale:
    (black, white), (dark, light) = map(float, stored["range"]), map(float, stored["view"])
    if not (-math.inf < black < white < math.inf and -math.inf < dark < light < math.inf):
        raise ValueError("a range must go from low to high")
    return Scale(str(stored["depth"]), (black, white), (dark, light))


def _centre(entry: dict[str, Any], scale: Scale, where: str) -> Any:
    if "center" not in entry:
        return rescaled(np.array(_colour(entry.get("hex"), where)), (0, 255), scale.view)
    centre = entry["center"]
    if (
        not isinstance(centre, list)
        or len(centre) != 3
        or not all(isinstance(value, int | float) and abs(value) < 1e38 for value in centre)
    ):
        raise InputError(f'{where}: "center" must be three numbers')
    if "hex" in entry and tuple(scale.shown_bytes(np.array(centre))) != _colour(
        entry["hex"], where
    ):
        raise InputError(f'{where}: "hex" and "center" are different colours; delete the wrong one')
    return centre

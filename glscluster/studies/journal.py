"""A study's finished runs on disk, a line each, after a first line that says what study it is."""

import json
from pathlib import Path
from typing import Any

from glscluster.errors import OutputError
from glscluster.files import check_replaceable, printable, write_error, write_whole
from glscluster.studies.runs import Run
from glscluster.studies.sources import STUDY_JOURNAL

MARK, VERSION = "glscluster study", 1


class Journal:
    def __init__(self, folder: Path, design: dict[str, Any]) -> None:
        self.path = folder / STUDY_JOURNAL
        self.heading = json.loads(json.dumps({"format": MARK, "version": VERSION} | design))

    def open(self, *, resume: bool, force: bool) -> list[Run]:
        """The runs that need not be done again. A study of another design is never lost unasked."""
        check_replaceable(self.path, MARK.encode(), force=force)
        heading, *runs = self._lines() or [self.heading]
        # An image that has no runs, such as a broken file, may have been mended or removed since.
        idle = {name for name, _ in heading.get("images", ())} - {run["image"] for run in runs}
        old, new = (
            design
            | {"images": [image for image in design.get("images", ()) if image[0] not in idle]}
            for design in (heading, self.heading)
        )
        changed = [key for key in new if old.get(key) != new[key]]
        if changed and (resume or not force):
            raise OutputError(
                f"{printable(self.path.parent)} holds a study with other settings "
                f"({', '.join(changed)}); choose another -o, or start over with --force"
                + " and without --resume"
                * resume
            )
        runs = runs if resume else []
        write_whole(self.path, _encoded([self.heading, *runs]), under_lock=True)
        return runs

    def append(self, runs: list[Run]) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(_encoded(runs))
        except OSError as error:
            raise write_error(self.path, error) from error

    def _lines(self) -> list[dict[str, Any]]:
        """Up to the first that a kill cut short."""
        lines = []
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else ():
            try:
                lines.append(dict(json.loads(line)))
            except (ValueError, TypeError):
                break
        return lines


def _encoded(entries: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()

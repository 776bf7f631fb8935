"""One picture under a name that the user gives, as from a pipe or from Python."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from glscluster.batch.folder import OutputFolder
from glscluster.batch.jobs import PICTURE_SUFFIXES, Result, contents_of
from glscluster.batch.manifest import Entry
from glscluster.errors import OptionError, printable
from glscluster.files import identity, is_folder, path_digest
from glscluster.image.formats.opening import EXTENSIONS
from glscluster.labels.records import Provenance


def named_picture(output: Path, suffixes: Sequence[str] = PICTURE_SUFFIXES) -> Path | None:
    """Return `output` if it names a picture, or `None` if it names a folder.

    The name of an image that has none of these `suffixes` is an `OptionError`.
    """
    suffix = output.suffix.lower()
    if (suffix not in EXTENSIONS and suffix not in suffixes) or is_folder(output):
        return None
    if suffix not in suffixes:
        kinds = " or a ".join(suffixes[:2])
        raise OptionError(f"`output=` must be a folder or a {kinds}, not {printable(output)}")
    return output


def save_picture(
    result: Result,
    provenance: Provenance,
    path: Path,
    *,
    suffixes: Sequence[str] = PICTURE_SUFFIXES,
    inputs: Iterable[Path] = (),
    force: bool = False,
    plain: bool = False,
) -> None:
    """Write the picture of a result, with no tables and no sidecars.

    Parameters
    ----------
    result
        What to write.
    provenance
        How it was made.
    path
        Where to write it.
    suffixes
        What `path` may end in.
    inputs
        The files that were read, which are never replaced.
    force
        Whether to replace a file that this command did not make from this source.
    plain
        Whether the picture carries no record, so that the folder's manifest keeps one.
    """
    if path.suffix.lower() not in suffixes:
        raise OptionError(f"{printable(path)} must end in {' or '.join(suffixes[:2])}")
    inputs = list(inputs)
    folder = OutputFolder(path.parent, set(map(identity, inputs)), force=force, plain=plain)
    source = [each for each in inputs if path_digest(each) == provenance.path]
    ids = folder.manifest.ids_of(*source[:1]) if source else ("", "")
    record = result.record(provenance)
    contents = contents_of(result, record, path.suffix, sidecars=None)
    folder.store(path, contents, record, Entry("", provenance.page, *ids), alone=True)
    folder.compact()

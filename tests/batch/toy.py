"""A command that the batch has never heard of. It inverts an image, and measures its lines."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from glscluster.batch.options import BatchOptions
from glscluster.batch.request import Request
from glscluster.batch.runner import Batch, BatchCommand
from glscluster.image.options import ReadingOptions
from glscluster.labels.objects.rows import stored_rows
from glscluster.labels.records import RECORD_KEY, Record
from glscluster.options import Options
from glscluster.parallel.progress import Watcher
from glscluster.reports.image_tables import ReportLayout
from glscluster.reports.tables import Cell, Table

NAME = '=1+1, "blé" %s'


def columns_of(path):
    means = np.atleast_3d(Image.open(path)).mean(axis=1)
    names = np.full(len(means), NAME, object)
    columns = {"object": np.arange(len(means)), "index": np.zeros(len(means), int), "name": names}
    return columns | {f"mean, {band}": values for band, values in enumerate(means.T)}


class ToyRequest(Request):
    command = "toy"


class Result:
    def __init__(self, request):
        self.source = request.source
        self.pixels = 255 - np.asarray(Image.open(self.source))

    def record(self, provenance):
        return Record(provenance, result={"misfit": float(self.pixels.max()), "notes": []})

    def encode(self, suffix, record):
        text = PngImagePlugin.PngInfo()
        text.add_text(RECORD_KEY, record.as_text())
        file = io.BytesIO()
        Image.fromarray(self.pixels).save(file, suffix[1:], pnginfo=text)
        return file.getvalue()

    def sidecars(self, suffixes, record):
        files = {
            ".objects.csv": stored_rows(columns_of(self.source), record.job_digest),
            ".overlay.png": self.encode(".png", record.for_a_sidecar()),
            ".geojson": f'{{"sum": {self.pixels.sum()}}}'.encode(),
        }
        return {suffix: files[suffix] for suffix in suffixes}

    def previews(self):
        return "data:,", "data:,"


def misfits(summaries):
    return [Table("Misfits", ["Misfit"], [[Cell(f"{each['misfit']}")] for each in summaries])]


COMMAND = BatchCommand(
    task=Result, name="toy", activity="Playing", layout=ReportLayout("Toys", ("A", "B"), misfits)
)


def run(source="in", output="out", sidecars=(), command=COMMAND, **options):
    options = BatchOptions(output=Path(output), **options)
    paths = [Path(source)]
    batch = Batch(command, paths, ReadingOptions(), options, Watcher(), sidecars=set(sidecars))
    with batch.started() as pool:
        return batch.run(ToyRequest(Path(), Options(), ReadingOptions()), pool)

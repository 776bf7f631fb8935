"""How the commands gain from more cores. It needs Linux."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import enlarged, small_photos
from benchmarks.common import numbers, parser_for, photo_paths, run_command, show, timed
from glscluster.parallel.limits import available_cores

PROGRAM = (sys.executable, "-m", "glscluster")


def cases(paths, work):
    yield "cluster, 1,000 small photos", "cluster", small_photos(paths, work / "1000", 1000)
    yield "quantize, 200 of them", "quantize", small_photos(paths, work / "200", 200)
    yield "classify, 48 megapixels", "classify", enlarged(paths[0], work / "48.jpg", 48)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-j", type=numbers, default=sorted({1, 2, available_cores()}))
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as work:

        def run(*words, cores=None):
            """Run the program on so many cores; with -j 1, writing would still use a second."""
            own = sorted(os.sched_getaffinity(0))[:cores]
            output = tempfile.mkdtemp(dir=work)
            run_command(
                *PROGRAM, *words, "-o", output, preexec_fn=lambda: os.sched_setaffinity(0, own)
            )

        for name, *words in cases(photo_paths(arguments.images), Path(work)):
            first = photo_paths(words[1])[0] if words[1].is_dir() else words[1]
            run(words[0], first)  # To compile.
            one, *more = (timed(lambda: run(*words, cores=j), seconds=3)[0] for j in arguments.j)
            rows.append([name, f"{one:.2f}", *(f"{one / each:.2f}" for each in more)])
    headers = ["", "One core, s", *(f"Times faster on {j}" for j in arguments.j[1:])]
    show("More cores", headers, rows)


if __name__ == "__main__":
    main()

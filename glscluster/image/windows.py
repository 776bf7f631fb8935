"""Rectangles of an image."""

from typing import NamedTuple

from glscluster.parallel.threads import chunks

Shape = tuple[int, int]


class Window(NamedTuple):
    """It indexes an array as it is: `pixels[window]`."""

    lines: slice
    columns: slice

    @classmethod
    def whole(cls, shape: Shape) -> "Window":
        return cls(slice(0, shape[0]), slice(0, shape[1]))

    @property
    def corner(self) -> tuple[int, int]:
        return self.lines.start, self.columns.start

    @property
    def shape(self) -> Shape:
        return self.lines.stop - self.lines.start, self.columns.stop - self.columns.start

    def moved(self, down: int, across: int) -> "Window":
        return Window(
            *(slice(s.start + by, s.stop + by) for s, by in zip(self, (down, across), strict=True))
        )

    def grown(self, margin: int) -> "Window":
        return Window(*(slice(span.start - margin, span.stop + margin) for span in self))

    def within(self, outer: "Window") -> "Window":
        """The part of it that lies in `outer`, counted from that one's corner."""
        return Window(
            *(
                slice(max(own.start, its.start) - its.start, min(own.stop, its.stop) - its.start)
                for own, its in zip(self, outer, strict=True)
            )
        )

    def tiles(self, size: Shape) -> list[tuple[tuple[int, int], "Window"]]:
        """Each tile of this size that it touches: its row and column, and its full extent."""
        rows, columns = (
            range(span.start // side, -(-span.stop // side))
            for span, side in zip(self, size, strict=True)
        )
        first = Window.whole(size)
        return [((r, c), first.moved(r * size[0], c * size[1])) for r in rows for c in columns]


def windows_over(shape: Shape, size: Shape) -> list[Window]:
    """Line by line from the top left. Those at the right and the bottom may be smaller."""
    across = chunks(shape[1], size[1])
    return [Window(lines, columns) for lines in chunks(shape[0], size[0]) for columns in across]

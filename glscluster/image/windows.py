"""Rectangles of an image."""

from typing import NamedTuple

from glscluster.parallel.threads import chunks

Shape = tuple[int, int]


class Window(NamedTuple):
    """Some rows and columns. It indexes an array as it is: `pixels[window]`."""

    rows: slice
    columns: slice

    @classmethod
    def whole(cls, shape: Shape) -> "Window":
        """Return the window that covers an image of this `shape`."""
        return cls(slice(0, shape[0]), slice(0, shape[1]))

    @property
    def corner(self) -> tuple[int, int]:
        """Its first row and column."""
        return self.rows.start, self.columns.start

    @property
    def shape(self) -> Shape:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def moved(self, down: int, across: int) -> "Window":
        """Return it so many rows `down` and so many columns `across`."""
        return Window(
            slice(self.rows.start + down, self.rows.stop + down),
            slice(self.columns.start + across, self.columns.stop + across),
        )

    def grown(self, margin: int) -> "Window":
        """Return it with `margin` more pixels on every side, even past the image's edge."""
        return Window(*(slice(span.start - margin, span.stop + margin) for span in self))

    def within(self, outer: "Window") -> "Window":
        """Return the part of it that lies in `outer`, counted from that one's corner."""
        return Window(_within(self.rows, outer.rows), _within(self.columns, outer.columns))

    def tiles(self, size: Shape) -> list[tuple[tuple[int, int], "Window"]]:
        """Return each tile of this `size` that it touches: its row and column, and its window."""
        height, width = size
        first = Window.whole(size)
        return [
            ((row, column), first.moved(row * height, column * width))
            for row in _touched(self.rows, height)
            for column in _touched(self.columns, width)
        ]


def windows_over(shape: Shape, size: Shape) -> list[Window]:
    """Return windows of this `size` that cover a `shape`, in reading order and cut at its edges."""
    across = chunks(shape[1], size[1])
    return [Window(rows, columns) for rows in chunks(shape[0], size[0]) for columns in across]


def _within(span: slice, outer: slice) -> slice:
    """Return the part of `span` that lies in `outer`, counted from that one's start."""
    return slice(
        max(span.start, outer.start) - outer.start, min(span.stop, outer.stop) - outer.start
    )


def _touched(span: slice, side: int) -> range:
    """Return the numbers of the tiles, each `side` long, that `span` touches."""
    return range(span.start // side, (span.stop + side - 1) // side)

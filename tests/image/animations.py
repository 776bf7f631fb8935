"""Animations that use every way of disposal and blending, and what the formats' rules show."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 14, 18
KEEP, CLEAR, RESTORE = 0, 1, 2
COLOURS = np.array(
    [[0, 0, 0, 0], [230, 57, 70, 255], [29, 53, 87, 255], [255, 255, 255, 255], [9, 99, 9, 255]],
    np.uint8,
)


def pieces(seed, *, transparent=True, replaces=False, count=7):
    """Each is labels, top, left, disposal and whether it blends."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        shape = rng.integers(3, 9, 2) if number else (HEIGHT, WIDTH)
        top, left = rng.integers(0, 6, 2) if number else (0, 0)
        labels = rng.integers(0 if transparent else 1, len(COLOURS), shape).astype(np.uint8)
        blends = not replaces or rng.random() < 0.5
        yield labels, int(top), int(left), (seed + number // (1 + seed % 2)) % 3, blends


def played(pieces):
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    frames = []
    for labels, top, left, disposal, blends in pieces:
        before = canvas.copy()
        covered = canvas[top : top + len(labels), left : left + labels.shape[1]]
        covered[:] = np.where(blends & (labels == 0), covered, labels)
        frames.append(COLOURS[canvas])
        if disposal == CLEAR:
            covered[:] = 0
        elif disposal == RESTORE:
            canvas = before
    return np.array(frames)


def as_gif(pieces):
    """Frame n shows for 20 + 10 n ms. The background, which browsers ignore, is opaque."""
    content = b"GIF89a" + struct.pack("<2H3B", WIDTH, HEIGHT, 0xF2, 3, 0)
    content += COLOURS[:, :3].tobytes().ljust(24, b"\0") + b"!\xff\x0bNETSCAPE2.0\3\1\2\0\0"
    for number, (labels, top, left, disposal, _) in enumerate(pieces):
        flags = (disposal + 1) << 2 | (labels.min() == 0)
        content += struct.pack("<4BH2B", 0x21, 0xF9, 4, flags, 2 + number, 0, 0)
        content += struct.pack("<B4H2B", 0x2C, left, top, *labels.shape[::-1], 0, 7)
        for row in labels:  # Codes of 8 bits, with the dictionary cleared before it grows.
            content += bytes([1 + len(row), 128]) + row.tobytes()
        content += b"\1\x81\0"
    return content + b";"


def as_apng(pieces, *, poster=False, indexed=False):
    def chunk(name, content):
        return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)

    def rows(labels):
        samples = labels if indexed else COLOURS[labels].reshape(len(labels), -1)
        return zlib.compress(np.insert(samples, 0, 0, axis=1).tobytes())

    header = struct.pack(">2I2B3x", WIDTH, HEIGHT, 8, 3 if indexed else 6)
    content = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
    content += chunk(b"acTL", struct.pack(">2I", len(pieces), 3))
    if indexed:
        content += chunk(b"PLTE", COLOURS[:, :3].tobytes()) + chunk(b"tRNS", b"\0")
    if poster:
        content += chunk(b"IDAT", rows(np.full((HEIGHT, WIDTH), 4, np.uint8)))
    numbers = iter(range(99))
    for index, (labels, top, left, disposal, blends) in enumerate(pieces):
        fields = (*labels.shape[::-1], left, top, 2 + index, 100, disposal, blends)
        content += chunk(b"fcTL", struct.pack(">5I2H2B", next(numbers), *fields))
        if index or poster:
            content += chunk(b"fdAT", next(numbers).to_bytes(4) + rows(labels))
        else:
            content += chunk(b"IDAT", rows(labels))
    return content + chunk(b"IEND", b"")


def in_pillow(content):
    """Return the frames as RGBA with no hidden colour, and their milliseconds."""
    image = Image.open(io.BytesIO(content))
    frames, times = [], []
    for number in range(getattr(image, "n_frames", 1)):
        image.seek(number)
        rgba = np.asarray(image.convert("RGBA"))
        frames.append(rgba * (rgba[..., 3:] > 0))
        times.append(image.info.get("duration"))
    return np.array(frames), times

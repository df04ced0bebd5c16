"""Pictures of more than 8 bits a channel: find them, decode them whole, and make bytes of them."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssl_siamese.errors import InputError

PNG = b"\x89PNG\r\n\x1a\n"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SCALES = (1, 255, 65535)
NO_DATA_TAG, ORIENTATION_TAG = 42113, 274


class Header(NamedTuple):
    width: int
    height: int
    is_deep: bool


def read_header(path: Path) -> Header | None:
    """Return what a PNG, TIFF or PPM says of itself. Pillow would cut deep colour to 8 bits."""
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(PNG):
        width, height, bits = struct.unpack_from(">IIB", start, 16)
        return Header(width, height, bits > 8)
    if start.startswith(TIFF):
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            # Pillow knows the other colour spaces, such as CMYK.
            plain = page.photometric in (0, 1, 2)
            is_deep = plain and page.dtype not in (np.uint8, np.bool_)
            return Header(page.imagewidth, page.imagelength, is_deep)
    if start.startswith((b"P5", b"P6")):
        words = [word for line in start.splitlines() for word in line.partition(b"#")[0].split()]
        return Header(int(words[1]), int(words[2]), int(words[3]) > 255)
    return None


def decode_plainly(path: Path) -> tuple[np.ndarray, int]:
    """Return a file's pixels as bytes ``[height, width, channels]``, and its EXIF orientation."""
    import imagecodecs
    import tifffile

    content, orientation, inverted = path.read_bytes(), 1, False
    if content.startswith(PNG):
        values = imagecodecs.png_decode(content)
    elif content.startswith(TIFF):
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            values = page.asarray()
            values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values
            orientation, inverted = page.tags.valueof(ORIENTATION_TAG, 1), page.photometric == 0
            if NO_DATA_TAG in page.tags:
                values = np.where(values == page.nodata, np.nan, values)
            if values.ndim == 3 and values.shape[2] > 3 and not _has_alpha(page.extrasamples):
                raise InputError(f"it has {values.shape[2]} bands: save the three that matter")
    else:
        width, height, _ = read_header(path) or (0, 0, False)
        count = width * height * (3 if content.startswith(b"P6") else 1)
        values = np.frombuffer(content[-2 * count :], ">u2").reshape(height, width, -1)
    values = np.atleast_3d(values)
    if values.dtype == np.uint8:
        return values, orientation
    colours = 3 if values.shape[2] >= 3 else 1
    pixels, alpha = as_bytes(values[..., :colours]), values[..., colours:]
    opacity = np.nan_to_num(alpha / (np.nanmax(alpha, initial=0) or 1))
    layers = [255 - pixels if inverted else pixels, (255 * opacity).astype(np.uint8)]
    return np.dstack(layers), orientation


def _has_alpha(extra_samples: tuple[int, ...]) -> bool:
    return len(extra_samples) == 1 and extra_samples[0] != 0


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Keep a usual scale of which the values span a third. Stretch any others from end to end."""
    known = values[np.isfinite(values)]
    if not known.size:
        return np.zeros(values.shape, np.uint8)
    spare = min(known.size // 200, 8 + known.size // 100_000)  # Hot and dead pixels.
    known.partition([spare, known.size - 1 - spare])
    low, high = float(known[spare]), float(known[-1 - spare])
    if low == high:
        low, high = float(known.min()), float(known.max())
    top = next((top for top in SCALES if low >= 0 and high <= top), None)
    if top and (3 * (high - low) >= top or low == high):
        low, high = 0, top
    with np.errstate(over="ignore"):
        scaled = (values - np.float64(low)) * (255 / (high - low or 1))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)

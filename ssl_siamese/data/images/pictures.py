"""Open a picture as a viewer shows it: upright, in RGB, on white."""

import io
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ssl_siamese.data.images.bit_depth import as_bytes, decode_plainly, read_header
from ssl_siamese.errors import InputError, MissingExtraError, require_extra

# A file, or uint8 pixels [channels, height, width].
Picture = Path | Tensor

MAX_PIXELS = 150_000_000
# The parts of red, green and blue in Pillow's gray.
LUMA = (0.299, 0.587, 0.114)
# A camera's 3:2 is an ordinary photo, whose subject a centre crop serves best.
LONG = 1.55
# Named, since Pillow would also hand a file to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF", "HEIF")
TOO_LARGE = f"it has more than {MAX_PIXELS:,} pixels"

_register_heif = cache(register_heif_opener)


def open_picture(picture: Picture, side: int) -> Image.Image:
    """Decode a picture that will be shrunk to about ``side``, or raise with the cause."""
    if isinstance(picture, Tensor):
        return Image.fromarray(picture.expand(3, -1, -1).permute(1, 2, 0).numpy())
    try:
        return as_rgb(_decode(picture, side))
    except (InputError, MissingExtraError):
        raise
    except Image.DecompressionBombError:
        raise InputError(TOO_LARGE) from None
    except UnidentifiedImageError:
        if not picture.stat().st_size:
            raise InputError("the file is empty") from None
        raise InputError(f"it is damaged, or is none of {', '.join(FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise InputError(getattr(error, "strerror", None) or f"it is damaged ({error})") from error


def _decode(path: Path, side: int) -> Image.Image:
    header = None
    with suppress(Exception):  # Pillow may do better, and else names the cause.
        header = read_header(path)
    if header and header.width * header.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if header and header.is_deep:
        require_extra("imagecodecs", "scientific", f"{path}, which has over 8 bits a channel,")
        return _without_metadata(path)
    Image.init()
    _register_heif()
    try:
        with Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * side, 2 * side))  # A JPEG decodes far faster at a small scale.
            image.load()
            return upright(image)
    except Exception:
        if not (header and find_spec("imagecodecs")):
            raise
        return _without_metadata(path)  # Pillow gives up on a whole file for one bad chunk.


def _without_metadata(path: Path) -> Image.Image:
    pixels, orientation = decode_plainly(path)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return upright(image)


def upright(image: Image.Image) -> Image.Image:
    """Turn a loaded image, in place, as far as its EXIF can be read."""
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    return image


def as_jpeg(picture: Picture, side: int) -> bytes:
    """Return it for a page, shrunk to fit ``side``."""
    image, buffer = open_picture(picture, side), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def is_long(size: tuple[int, int]) -> bool:
    return max(size) > LONG * min(size)


def has_pages(path: Path) -> bool:
    """Whether it is a TIFF or GIF that holds more than the one picture that is read."""
    with suppress(Exception):  # Decoding will name the cause.
        if path.suffix.lower() in (".tif", ".tiff"):
            import tifffile

            with tifffile.TiffFile(path) as tiff:
                return tiff.pages.is_multipage
        if path.suffix.lower() == ".gif":
            with Image.open(path, formats=["GIF"]) as image:
                return getattr(image, "is_animated", False)
    return False


def as_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white.
        image = Image.fromarray(as_bytes(np.asarray(image)))
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError, TypeError):  # Viewers pass over a bad one too.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image.convert("RGB")

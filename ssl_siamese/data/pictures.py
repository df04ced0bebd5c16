"""Open a picture as a viewer shows it: upright, in RGB, on white."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from ssl_siamese.errors import InputError

# A file, or uint8 pixels [channels, height, width].
Picture = Path | Tensor

MAX_PIXELS = 150_000_000
# Named, since Pillow would also hand a file to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "PPM", "AVIF")
TOO_LARGE = f"it has more than {MAX_PIXELS:,} pixels"

# Our own limit lies between Pillow's warning and its error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_picture(picture: Picture, side: int) -> Image.Image:
    """Decode a picture that will be shrunk to about ``side``, or raise with the cause."""
    if isinstance(picture, Tensor):
        return Image.fromarray(picture.expand(3, -1, -1).permute(1, 2, 0).numpy())
    Image.init()
    try:
        with Image.open(picture, formats=[name for name in FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * side, 2 * side))  # A JPEG decodes far faster at a small scale.
            ImageOps.exif_transpose(image, in_place=True)
            return as_rgb(image)
    except Image.DecompressionBombError:
        raise InputError(TOO_LARGE) from None
    except UnidentifiedImageError:
        if not picture.stat().st_size:
            raise InputError("the file is empty") from None
        raise InputError(f"it is damaged, or is none of {', '.join(FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise InputError(getattr(error, "strerror", None) or f"it is damaged ({error})") from error


def is_long(size: tuple[int, int]) -> bool:
    """A camera's 3:2 is an ordinary photo, whose subject a centre crop serves best."""
    return max(size) > 1.55 * min(size)


def picture_size(picture: Picture) -> tuple[int, int]:
    """Return the sides of a picture that is known to open, from its header."""
    if isinstance(picture, Tensor):
        return picture.shape[2], picture.shape[1]
    with Image.open(picture) as image:
        return image.size


def as_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        top = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray(np.rint(values * (255 / top)).clip(0, 255).astype(np.uint8))
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError, OSError):  # Viewers, too, pass over a bad profile.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image.convert("RGB")

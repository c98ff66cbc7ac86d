"""Image files: finding them, and decoding them without trusting their headers."""

import io
import re
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from uncert_seg_ros.perception.scaling import MAX_PIXELS, check_size
from uncert_seg_ros.support.errors import InputError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
# OpenCV names a mosaic by its second row and ROS by its first.
BAYER_TO_RGB = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
_ORIENTATION = 0x0112

Tell = Callable[[str], object]  # takes a doubt about how the pixels are meant


def natural_key(path: Path) -> list[str | int]:
    """Sorts frame2 before frame10."""
    return [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", path.as_posix().lower())]


def find_images(folder: Path, pattern: str = "**/*") -> list[Path]:
    """Image files in natural order, without the hidden ones that file managers leave."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = (
        path
        for path in folder.glob(pattern)
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(found, key=natural_key)


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Open lazily, so that an oversized image is refused before its pixels take memory."""
    name = source if isinstance(source, Path) else "the compressed image"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(
                source if isinstance(source, Path) else io.BytesIO(source), formats=_FORMATS
            )
        with image:
            check_size(image.height, image.width)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{name} is not a JPEG, PNG or other known kind of image") from error
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise InputError(f"{name} cannot be read: {error}") from error


def orientation(path: Path) -> int:
    """EXIF's, where 1 is upright."""
    with open_image(path) as image:
        return int(image.getexif().get(_ORIENTATION, 1))


def turned(pixels: np.ndarray, exif_orientation: int) -> np.ndarray:
    """Upright, for pixels of any type that were stored under this orientation."""
    if exif_orientation == 1:
        return pixels
    places = Image.fromarray(
        np.arange(pixels.shape[0] * pixels.shape[1], dtype=np.int32).reshape(pixels.shape[:2])
    )
    places.getexif()[_ORIENTATION] = exif_orientation
    return pixels.reshape(-1, *pixels.shape[2:])[np.asarray(ImageOps.exif_transpose(places))]


def deep_pixels(image: Image.Image, source: Path | bytes) -> np.ndarray | None:
    """Upright H×W or H×W×(RGB, RGBA) samples, if they have 16 bits. Pillow keeps 8 of a colour."""
    if image.mode.startswith("I"):
        return np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
    if image.format not in ("PNG", "TIFF") or ";16" not in str(vars(image).get("tile")):
        return None
    content = np.frombuffer(source.read_bytes() if isinstance(source, Path) else source, np.uint8)
    stored = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise ValueError("its 16-bit pixels are damaged")
    return stored[..., [2, 1, 0, 3][: stored.shape[2]]]


def to_eight_bits(samples: np.ndarray, bit_depth: int, tell: Tell) -> np.ndarray:
    """Sixteen-bit samples, of which a camera uses `bit_depth`; 0 is unset, and takes all."""
    if not bit_depth and 0 < samples.max() < 2**14:
        tell(
            "16-bit frames use only their low bits, and are read as dark: "
            "set bit_depth to the camera's, such as 12, or to 16 if they are dark"
        )
    return cv2.convertScaleAbs(samples.astype(np.uint16), alpha=255 / (2 ** (bit_depth or 16) - 1))


def _plain_jpeg(image: Image.Image, source: Path | bytes) -> np.ndarray | None:
    """In half of Pillow's time. But OpenCV fills in a cut file, and prints a complaint about
    each frame that a webcam pads, so it gets only whole files with an ordinary header."""
    if image.mode != "RGB" or "jfif" not in image.info:
        return None
    content = source.read_bytes() if isinstance(source, Path) else source
    if not content.endswith(b"\xff\xd9"):
        return None
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    bgr = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    return None if bgr is None else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, bgr)


def read_rgb(
    source: Path | bytes, bit_depth: int = 0, tell: Tell = lambda doubt: None
) -> np.ndarray:
    """Decode to H×W×3 uint8, upright as a viewer shows it."""
    with open_image(source) as image:
        deep = deep_pixels(image, source)
        if deep is None:
            is_turned = image.getexif().get(_ORIENTATION, 1) != 1
            if not is_turned and (rgb := _plain_jpeg(image, source)) is not None:
                return rgb
            upright = ImageOps.exif_transpose(image) if is_turned else image
            return np.asarray(upright if upright.mode == "RGB" else upright.convert("RGB"))
    if deep.ndim == 2:
        return cv2.cvtColor(to_eight_bits(deep, bit_depth, tell), cv2.COLOR_GRAY2RGB)
    return to_eight_bits(deep[..., :3], bit_depth, tell)


def write_rgb(path: Path, rgb: np.ndarray) -> None:
    Image.fromarray(rgb).save(path, quality=95)

"""Labels that are saved as shapes, drawn as each tool's own export draws them."""

import base64
import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from uncert_seg_ros.metrics.masks import BACKGROUND
from uncert_seg_ros.perception.image_files import open_image
from uncert_seg_ros.perception.scaling import Size, check_size
from uncert_seg_ros.support.errors import InputError, one_line

ClassOf = Callable[[str], int]
_MAX_PATCH = 2**26  # bytes
_STROKE = 10  # pixels: LabelMe's width of a line or a point


@contextmanager
def as_saved_by(tool: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        AttributeError,
        IndexError,
        KeyError,
        OverflowError,
        TypeError,
        ValueError,
        zlib.error,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise InputError(f"it is not as {tool} saves it: {cause}") from error


def _blank(height: Any, width: Any, class_of: ClassOf) -> np.ndarray:
    check_size(int(height), int(width))
    return np.full((int(height), int(width)), class_of(BACKGROUND), np.uint8)


def _corners(points: Any, size: tuple[int, ...]) -> np.ndarray:
    """Drawing takes time and memory by an outline's length, also outside the picture."""
    corners = np.array(points, float).reshape(-1, 2)
    if not (np.abs(corners) <= 4 * max(size)).all():
        raise InputError(f"a shape lies far outside the picture of {size[1]}x{size[0]}")
    return corners


def _draw_shape(draw: ImageDraw.ImageDraw, shape: Any, corners: np.ndarray, label: int) -> None:
    kind, path = shape.get("shape_type") or "polygon", corners.ravel().tolist()
    if kind in ("polygon", "oriented_rectangle"):
        draw.polygon(path, fill=label)
    elif kind == "rectangle":
        draw.rectangle([*corners.min(axis=0), *corners.max(axis=0)], fill=label)
    elif kind in ("circle", "point"):
        radius = math.dist(corners[0], corners[1]) if kind == "circle" else _STROKE / 2
        draw.ellipse([*(corners[0] - radius), *(corners[0] + radius)], fill=label)
    elif kind in ("line", "linestrip"):
        draw.line(path, fill=label, width=_STROKE)
    elif kind == "mask":
        with open_image(base64.b64decode(shape["mask"])) as patch:
            inside = Image.fromarray(np.asarray(patch.convert("L")) > 0)
        draw.bitmap((int(path[0]), int(path[1])), inside, fill=label)
    else:
        raise InputError(f"a shape of the kind '{kind}' cannot be drawn: make it a polygon")


def labelme_mask(saved: Mapping[str, Any], class_of: ClassOf) -> np.ndarray:
    """A later shape covers an earlier one."""
    with as_saved_by("LabelMe"):
        blank = _blank(saved["imageHeight"], saved["imageWidth"], class_of)
        draw = ImageDraw.Draw(canvas := Image.fromarray(blank).copy())
        for shape in saved["shapes"]:
            corners = _corners(shape["points"], blank.shape)
            _draw_shape(draw, shape, corners, class_of(str(shape["label"])))
    return np.array(canvas)


def _supervisely_region(thing: Mapping[str, Any], size: tuple[int, ...]) -> np.ndarray:
    draw = ImageDraw.Draw(canvas := Image.new("L", (size[1], size[0])))
    if (kind := thing["geometryType"]) == "bitmap":
        png = zlib.decompressobj().decompress(base64.b64decode(thing[kind]["data"]), _MAX_PATCH)
        with open_image(png) as patch:
            inside = Image.fromarray(np.asarray(patch.convert("RGBA")).min(axis=2) > 0)
        draw.bitmap(tuple(thing[kind]["origin"]), inside, fill=1)
    else:
        _draw_shape(draw, {"shape_type": kind}, _corners(thing["points"]["exterior"], size), 1)
        for hole in thing["points"].get("interior", ()):
            _draw_shape(draw, {}, _corners(hole, size), 0)
    return np.asarray(canvas) > 0


def supervisely_mask(saved: Mapping[str, Any], class_of: ClassOf) -> np.ndarray:
    """A later object covers an earlier one."""
    with as_saved_by("Supervisely"):
        mask = _blank(saved["size"]["height"], saved["size"]["width"], class_of)
        for thing in saved["objects"]:
            mask[_supervisely_region(thing, mask.shape)] = class_of(str(thing["classTitle"]))
    return mask


def yolo_mask(text: str, names: Mapping[int, str], size: Size, class_of: ClassOf) -> np.ndarray:
    """A line is a class and its corners, in shares of the picture. A smaller covers a larger."""
    shapes = []
    with as_saved_by("YOLO"):
        for number, *shares in filter(None, map(str.split, text.splitlines())):
            if int(number) not in names:
                raise InputError(f"the class {number} is not among the set's names")
            if len(shares) < 6:
                raise InputError(f"a '{names[int(number)]}' is a box: export polygons or masks")
            corners = _corners(np.array(shares, float).reshape(-1, 2) * size[::-1], size)
            area = cv2.contourArea(corners.astype(np.float32))
            shapes.append((area, {"label": names[int(number)], "points": corners}))
    ordered = [shape for _, shape in sorted(shapes, key=lambda pair: -pair[0])]
    return labelme_mask(
        {"imageHeight": size[0], "imageWidth": size[1], "shapes": ordered}, class_of
    )


def _coco_runs(outline: Any, size: tuple[int, ...]) -> Any:
    from pycocotools import mask as rle  # the node runs without it

    if isinstance(outline, dict):
        if tuple(outline["size"]) != size:
            raise ValueError(f"an annotation has the size {outline['size']}, unlike its image")
        if isinstance(counts := outline["counts"], list):
            if sum(counts) == size[0] * size[1] and min(counts) >= 0:
                return rle.frPyObjects(outline, *size)
        elif rle.encode(rle.decode(outline))["counts"].decode() == counts:
            return outline  # the library does not notice by itself that runs end early
        raise ValueError("an annotation's run lengths do not add up to its image")
    rings = outline if isinstance(outline[0], list) else [outline]
    # The library takes two corners for a box, and cannot draw one corner.
    flat = [corners.ravel().tolist() for ring in rings if len(corners := _corners(ring, size)) > 2]
    return rle.merge(rle.frPyObjects(flat, *size)) if flat else None


def coco_mask(
    image: Mapping[str, Any],
    annotations: Sequence[Mapping[str, Any]],
    categories: Mapping[Any, str],
    class_of: ClassOf,
) -> np.ndarray:
    """COCO's annotations have no order, so a smaller one covers a larger one."""
    from pycocotools import mask as rle

    with as_saved_by("COCO"):
        mask, regions = _blank(image["height"], image["width"], class_of), []
        for annotation in annotations:
            name = categories[annotation["category_id"]]
            if not annotation.get("segmentation"):
                raise InputError(f"a '{name}' has a box and no outline: export polygons or masks")
            if runs := _coco_runs(annotation["segmentation"], mask.shape):
                regions.append((int(rle.area(runs)), class_of(name), runs))
        for _, label, runs in sorted(regions, key=lambda region: region[:2], reverse=True):
            mask[rle.decode(runs) > 0] = label
    return mask

"""Images with depth in metres, where 0 means none."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from uncert_seg_ros.perception.image_files import find_images, open_image, read_rgb
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.street_renderer import render_street

MAX_DEPTH = 80.0
SPARSE_SHARE = 0.05


@dataclass(frozen=True)
class DepthFrame:
    grey: np.ndarray
    depth: np.ndarray
    sparse: np.ndarray | None = None  # None for a synthetic frame, which is thinned instead

    def sparse_depth(self, rng: np.random.Generator) -> np.ndarray:
        if self.sparse is not None:
            return self.sparse
        return self.depth * (rng.random(self.depth.shape, np.float32) < SPARSE_SHARE)


def lidar_returns(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a spinning lidar beside the camera measures of this depth.

    Its beams draw lines, and it sees past the edges of near things, where the camera does not.
    """
    rows, columns = np.indices(depth.shape)
    slope, spacing = rng.uniform(-0.03, 0.03), rng.uniform(4, 7)
    on_a_beam = (rows + slope * columns + rng.uniform(0, spacing)) % spacing < 1
    hit = on_a_beam & (rng.random(depth.shape) < rng.uniform(0.2, 0.45)) & (depth > 0)
    y, x = np.nonzero(hit)
    near = depth[y, x]
    # The sensor's offset times the focal length. It is mounted above the camera.
    up, aside = rng.uniform(20, 120) / near, rng.uniform(-120, 120) / near
    past = depth[
        np.clip(y - up, 0, depth.shape[0] - 1).astype(int),
        np.clip(x + aside, 0, depth.shape[1] - 1).astype(int),
    ]
    sees_past = (past > 1.25 * near) & (rng.random(len(near)) < 0.5)
    sparse = np.zeros_like(depth)
    sparse[y, x] = np.where(sees_past, past, near) + rng.normal(0, 0.02, len(near))
    return sparse


DepthSet = list[Callable[[], DepthFrame]]


def _synthetic(rgb: np.ndarray, depth: np.ndarray) -> DepthFrame:
    return DepthFrame(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), depth * (depth <= MAX_DEPTH))


def _metres(path: Path, units_per_metre: float) -> np.ndarray:
    with open_image(path) as image:
        if not image.mode.startswith("I"):
            raise InputError("depth must be a 16-bit grey PNG")
        return np.asarray(image).astype(np.float32) / units_per_metre


@cache
def _rendered(index: int) -> DepthFrame:
    street = render_street(5000 + index, 37.0 * index, (352, 704))
    return _synthetic(street.rgb, street.depth)


def rendered(first: int, count: int) -> DepthSet:
    return [partial(_rendered, index) for index in range(first, first + count)]


def _virtual_frame(image: Path, depth: Path) -> DepthFrame:
    return _synthetic(read_rgb(image), _metres(depth, 100))


def virtual_kitti(root: Path) -> DepthSet:
    """Version 1.3.1: the same worlds, variations and names under two folders."""
    images, depths = root / "vkitti_1.3.1_rgb", root / "vkitti_1.3.1_depthgt"
    return [partial(_virtual_frame, p, depths / p.relative_to(images)) for p in find_images(images)]


def _kitti_frame(image: Path, truth: Path, sparse: Path) -> DepthFrame:
    grey = cv2.cvtColor(read_rgb(image), cv2.COLOR_RGB2GRAY)
    return DepthFrame(grey, _metres(truth, 256), _metres(sparse, 256))


def kitti_depth(root: Path) -> DepthSet:
    """`val_selection_cropped`, or a folder above it. A file's name repeats that of its folder."""
    nested = (root / "depth_selection/val_selection_cropped", root / "val_selection_cropped")
    root = next((folder for folder in nested if folder.is_dir()), root)

    def beside(image: Path, kind: str) -> Path:
        return root / kind / (re.sub("_sync_image_", f"_sync_{kind}_", image.stem) + ".png")

    return [
        partial(
            _kitti_frame, image, beside(image, "groundtruth_depth"), beside(image, "velodyne_raw")
        )
        for image in find_images(root / "image")
    ]

"""`uncert-seg harvest`: the frames most worth labelling or training on, without near copies."""

import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from uncert_seg_ros.files import staged_folder
from uncert_seg_ros.odd.frame_statistics import is_near_copy, thumbnail
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.classes import Colour
from uncert_seg_ros.perception.drawing import colour_labels
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.drive import ReplayOptions, open_segmenter
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.sinks import CsvFile


@dataclass(frozen=True)
class _Candidate:
    drive: int
    index: int
    status: OddStatus
    descriptor: np.ndarray
    look: np.ndarray


def _candidates(
    recordings: Sequence[Recording], segmenter: Segmenter, parameters: Parameters
) -> list[_Candidate]:
    found: list[_Candidate] = []
    for drive, recording in enumerate(recordings):
        for judged in judge_frames(
            recording, segmenter, OddWatch(segmenter.model, parameters.monitor)
        ):
            if prediction := judged.prediction:
                look = thumbnail(prediction.coarse_image)
                blank = look.std() < parameters.monitor.min_contrast
                if not blank and not (found and is_near_copy(look, found[-1].look)):
                    found.append(
                        _Candidate(drive, judged.index, judged.status, prediction.descriptor, look)
                    )
    return found


def _choose(candidates: Sequence[_Candidate], count: int, varied: bool) -> list[_Candidate]:
    """Greedily, each by its need times its distance from those already chosen."""
    if not candidates:
        return []
    points, looks = (
        np.array([getattr(c, name) for c in candidates]) for name in ("descriptor", "look")
    )
    points /= points.std(axis=0) + 0.1 * points.std(axis=0).mean() + 1e-9
    need = np.ones(len(candidates))
    if not varied:
        signals = np.nan_to_num(
            [(c.status.uncertain_fraction, c.status.novelty) for c in candidates]
        )
        need = (signals / (signals.mean(axis=0) + 1e-9)).sum(axis=1) ** 3 + 1e-9
    chosen: list[_Candidate] = []
    worth, distances = need, np.full(len(need), np.inf)
    while len(chosen) < count and worth.max() > 0:
        best = int(worth.argmax())
        chosen.append(candidates[best])
        distances = np.minimum(distances, np.linalg.norm(points - points[best], axis=1))
        distances[is_near_copy(looks, looks[best])] = 0
        worth = need * distances
    return chosen


class _CvatMasks:
    """CVAT's "Segmentation mask 1.1" archive."""

    def __init__(self, path: Path, segmenter: Segmenter) -> None:
        self._archive, self._segmenter = zipfile.ZipFile(path, "w"), segmenter
        self._names: list[str] = []
        info = segmenter.model.info
        # Black is CVAT's background.
        self._colours: list[Colour] = [c if any(c) else (1, 1, 1) for c in info.class_colours]
        labels = [("background", (0, 0, 0)), *zip(info.class_names, self._colours, strict=True)]
        lines = [f"{name}:{','.join(map(str, colour))}::\n" for name, colour in labels]
        self._archive.writestr("labelmap.txt", "# label:color_rgb:parts:actions\n" + "".join(lines))

    def add(self, name: str, rgb: np.ndarray) -> None:
        png = io.BytesIO()
        Image.fromarray(colour_labels(self._segmenter(rgb).labels, self._colours)).save(png, "PNG")
        self._archive.writestr(f"SegmentationClass/{name}.png", png.getvalue())
        self._names.append(name)

    def close(self) -> None:
        self._archive.writestr("ImageSets/Segmentation/default.txt", "\n".join(self._names) + "\n")
        self._archive.close()


def harvest(
    paths: Sequence[Path], out: Path, options: ReplayOptions, count: int, varied: bool
) -> int:
    """Returns how many frames were written: fewer than `count` if the rest are near copies."""
    parameters, recordings = Parameters.of(options.parameters), list(map(options.open, paths))
    with staged_folder(out) as folder, ExitStack() as stack:
        segmenter = open_segmenter(parameters)
        chosen = _choose(_candidates(recordings, segmenter, parameters), count, varied)
        titles = ("image", "input", "frame", "stamp", "uncertain_fraction", "novelty")
        table = stack.enter_context(closing(CsvFile(folder / "harvest.csv", titles)))
        masks = None
        if options.masks:
            masks = stack.enter_context(closing(_CvatMasks(folder / "cvat_masks.zip", segmenter)))
        for drive, recording in enumerate(recordings):
            wanted = {c.index: c.status for c in chosen if c.drive == drive}
            # One folder a drive, which is how training splits its data.
            stem = f"{drive}_" + re.sub(r"[^A-Za-z0-9]+", "_", recording.name)[:60]
            (folder / "images" / stem).mkdir(parents=True)
            for index, frame in zip(
                range(max(wanted, default=-1) + 1), recording.frames(), strict=False
            ):
                if status := wanted.get(index):
                    name, rgb = f"{stem}/{index:06d}", frame.read()
                    write_rgb(folder / "images" / f"{name}.png", rgb)
                    figures = status.uncertain_fraction, status.novelty
                    table.write(f"images/{name}.png", recording.name, index, frame.stamp, *figures)
                    if masks:
                        masks.add(name, rgb)
    return len(chosen)

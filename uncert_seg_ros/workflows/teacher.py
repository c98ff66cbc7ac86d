"""A training run's teacher, as the labeller of `harvest --masks`."""

from pathlib import Path

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.workflows.harvest import Labeller

TEACHER_FILE = "teacher.onnx"


def teacher_of(path: Path) -> Labeller:
    """`path` is a run that trained a teacher, or any model file."""
    file = path / TEACHER_FILE if path.is_dir() else path
    if path.is_dir() and not file.is_file():
        raise InputError(
            f"{path} has no {TEACHER_FILE}: its recipe trains no teacher, or it is unfinished"
        )
    segmenter = Segmenter.load(file)
    info = segmenter.model.info
    return info.class_names, info.class_colours, lambda rgb: segmenter(rgb).labels

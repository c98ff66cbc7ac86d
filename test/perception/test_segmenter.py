import subprocess
import sys

import numpy as np
import pytest

from uncert_seg_ros import InferenceError, InputError, Segmenter
from uncert_seg_ros.perception.prediction import to_confidence
from uncert_seg_ros.synthetic.street_renderer import render_street


def test_importing_loads_neither_torch_nor_ros():
    code = "import sys, uncert_seg_ros.__main__ as cli\n"
    code += "for name, _ in cli._COMMANDS.values(): __import__(f'uncert_seg_ros.{name}')\n"
    code += "assert not {'torch', 'rclpy', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_shipped_model_segments_a_rendered_street(segmenter):
    street = render_street(7, 100)
    found = segmenter(street.rgb)
    right = found.labels == street.labels
    assert right.mean() > 0.85
    assert right[~found.uncertain].mean() > right[found.uncertain].mean() + 0.2


@pytest.mark.parametrize("size", [(1, 1), (3, 5), (641, 359), (2160, 3840)])
def test_outputs_have_the_frames_size_and_agree(segmenter, size):
    found = segmenter(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)[:, ::-1])
    assert found.labels.shape == found.confidence.shape == size
    assert (found.labels.dtype, found.confidence.dtype, found.uncertain.dtype) == (
        "uint8",
        "uint8",
        bool,
    )
    assert (found.uncertain == (found.confidence < 128)).all()
    assert (found.uncertainty_mask == 255 * found.uncertain).all()
    assert (found.certain_labels == np.where(found.uncertain, 254, found.labels)).all()


def test_confidence_rises_with_the_score_and_puts_gamma_at_128():
    gamma = np.float32(0.7)
    scores = np.array(
        [-1, 0.2, 0.45, np.nextafter(gamma, np.float32(0)), gamma, 0.8, 2], np.float32
    )
    assert to_confidence(scores, 0.7, (0.2, 0.9)).tolist() == pytest.approx(
        [0, 1, 64, 127, 128, 191, 255], abs=1
    )
    assert to_confidence(scores[3:5], 0.7, (0.2, 0.9)).tolist() == [127, 128]


def test_confidence_saturates_at_neither_end(segmenter, clear, foggy):
    values = np.array([segmenter(rgb).confidence for rgb in (clear[0], foggy[0])])
    assert np.isin(values, (0, 255)).mean() < 0.01
    assert np.ptp(values) > 180


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((9, 9), np.uint8),
        np.zeros((9, 9, 3)),
        np.zeros((0, 9, 3), np.uint8),
        np.zeros((1, 99, 3), np.uint8),
        None,
    ],
)
def test_other_arrays_are_refused(segmenter, frame):
    with pytest.raises(InputError):
        segmenter(frame)


def test_nan_scores_are_an_error(segmenter, clear):
    class Broken:
        def run(self, images):
            labels, score, *others = segmenter.backend.run(images)
            score[0, 3, 3] = np.nan
            return labels, score, *others

    with pytest.raises(InferenceError, match="NaN"):
        Segmenter(segmenter.model, Broken())(clear[0])

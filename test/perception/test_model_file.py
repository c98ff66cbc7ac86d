import json

import pytest

from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception import onnx_envelope
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, METADATA_KEY, ModelFile
from uncert_seg_ros.support.files import shipped

CONTENT = shipped(DEFAULT_MODEL).read_bytes()


def with_metadata(**changes):
    stored = json.loads(onnx_envelope.split(CONTENT)[1][METADATA_KEY])
    return onnx_envelope.with_entry(CONTENT, METADATA_KEY, json.dumps(stored | changes))


def test_the_shipped_model_is_small_and_holds_no_paths():
    assert len(CONTENT) <= 15e6
    assert b"site-packages" not in CONTENT


def test_changed_metadata_keeps_the_graph(tmp_path, segmenter, clear):
    segmenter.model.changed(gamma=0.25).write(tmp_path / "new.onnx")
    again = Segmenter.load(tmp_path / "new.onnx", "cpu", threads=1)
    assert again.model.info.gamma == 0.25
    assert again.model.weights_sha256 == segmenter.model.weights_sha256
    assert again.model.sha256 != segmenter.model.sha256
    assert (again(clear[0]).labels == segmenter(clear[0]).labels).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "no uncert_seg metadata"),
        (lambda: CONTENT[:100_000], "cut off"),
        (lambda: CONTENT[:-9], "cut off"),
        (lambda: b"version https://git-lfs.github.com/spec/v1", "cut off"),
        (lambda: CONTENT.replace(METADATA_KEY.encode(), b"other_tool"), "no uncert_seg metadata"),
        (lambda: with_metadata(format_version=4), "upgrade"),
        (lambda: with_metadata(gamma=None), "damaged"),
    ],
)
def test_unusable_files_are_named(tmp_path, make, cause):
    (tmp_path / "bad.onnx").write_bytes(make())
    with pytest.raises(InputError, match=cause):
        ModelFile.read(tmp_path / "bad.onnx")


def test_each_listed_size_has_a_calibration_of_its_own_and_no_other_has_one(clear):
    info = ModelFile.read().info
    assert len(info.other_sizes) >= 2
    for size, reason in [*((int(size), "") for size in info.other_sizes), (128, "input size")]:
        segmenter = Segmenter.load(backend="cpu", threads=1, input_size=size)
        assert len(segmenter(clear[0]).coarse_labels) == size
        uncalibrated = OddWatch(segmenter.model, MonitorSettings()).uncalibrated
        assert reason in uncalibrated and bool(reason) == bool(uncalibrated)

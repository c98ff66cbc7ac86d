"""The CUDA back end on a real GPU. Without one these skip."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from uncert_seg_ros import Segmenter
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.backends.onnx_runtime import CUDA
from uncert_seg_ros.perception.model_file import ModelFile

pytestmark = pytest.mark.skipif(
    CUDA not in onnxruntime.get_available_providers(), reason="onnxruntime-gpu is not installed"
)


def on_gpu(model, batch_size=1):
    return Segmenter(model, open_backend(model, BackendSettings("cuda"), batch_size=batch_size))


def assert_close(found, expected):
    assert np.mean(found.labels == expected.labels) >= 0.995
    assert np.mean(found.uncertain == expected.uncertain) >= 0.99
    assert np.abs(found.chance_of("road") - expected.chance_of("road")).mean() < 0.005


@pytest.mark.parametrize("half", [False, True])
def test_a_cuda_graph_follows_frames_of_two_shapes_from_two_threads(segmenter, clear, foggy, half):
    from uncert_seg_ros.perception.half_precision import to_mixed_precision

    model = segmenter.model
    gpu = on_gpu(
        ModelFile.from_graph(to_mixed_precision(model.content), model.info) if half else model
    )
    frames = [clear[0], foggy[0], clear[9][:, :240], clear[5]]
    expected = list(map(segmenter, frames))
    with ThreadPoolExecutor(2) as threads:
        for found, wanted in zip(threads.map(gpu, frames * 6), expected * 6, strict=True):
            assert_close(found, wanted)
    assert all(bound.has_cuda_graph for bound in gpu.backend.sessions.values())


def test_a_short_batch_equals_its_frames_alone(segmenter, clear):
    gpu, pictures = on_gpu(segmenter.model, batch_size=4), clear[:9:3]
    frames = list(map(gpu.prepare, pictures))
    for rgb, frame, outputs in zip(pictures, frames, gpu.run_batch(frames), strict=True):
        assert_close(gpu.finish(frame, outputs), segmenter(rgb))

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from uncert_seg_ros import InputError, Segmenter
from uncert_seg_ros.perception.backends import choice, onnx_runtime
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.backends.interface import BackendSettings


@pytest.fixture
def cpu_only(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])


@pytest.mark.parametrize("name", ["cuda", "tensorrt"])
def test_a_named_back_end_never_drops_to_the_cpu(cpu_only, name):
    with pytest.raises(InputError, match=f"{name} cannot run.*install onnxruntime-gpu"):
        Segmenter.load(backend=name)


def test_auto_says_why_it_passed_over_the_others(cpu_only, segmenter):
    said = []
    assert open_backend(segmenter.model, BackendSettings(), announce=said.append).name == "cpu"
    assert "not tensorrt, as" in said[0]
    assert "not cuda, as" in said[0]


def test_a_provider_that_is_listed_but_does_not_load_is_refused(monkeypatch):
    real = onnxruntime.InferenceSession
    monkeypatch.setattr(onnx_runtime, "_require", lambda provider: None)
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda *args, providers: real(*args, providers=["CPUExecutionProvider"]),
    )
    with pytest.raises(InputError, match="library is missing"):
        Segmenter.load(backend="cuda")


def test_bound_buffers_follow_each_new_frame(segmenter, clear, foggy):
    first, second = (segmenter(rgb) for rgb in (clear[0], foggy[0]))
    session = onnx_runtime.open_session(segmenter.model.content, [("CPUExecutionProvider", {})], 1)
    bound = onnx_runtime.BoundSession(session, first.coarse_image[None], device="cpu")
    results = [bound.run(found.coarse_image[None]) for found in (first, second)]
    for found, result in zip((first, second), results, strict=True):
        np.testing.assert_allclose(result[1][0], found.coarse_score, atol=1e-5)


def test_engines_are_kept_apart_by_model_gpu_version_and_shape():
    base = ("weights", "Orin", 100300, (1, 176, 320, 3))
    variants = [base, *((*base[:i], "other", *base[i + 1 :]) for i in range(4))]
    assert len({onnx_runtime.engine_folder(BackendSettings(), *v) for v in variants}) == 5


def test_tensorrt_is_asked_for_no_precision_which_would_end_strong_typing():
    assert not [name for name in onnx_runtime.tensorrt_options(Path()) if "fp" in name]


@pytest.mark.parametrize(("frame", "shapes"), [(None, []), ((480, 640), [4 / 3])])
def test_an_engine_is_built_only_for_a_cameras_own_shape(segmenter, monkeypatch, frame, shapes):
    built = []
    backend = SimpleNamespace(run=lambda images: built.append(images.shape[2] / images.shape[1]))
    monkeypatch.setitem(choice._OPENERS, "tensorrt", lambda *_: backend)
    open_backend(segmenter.model, BackendSettings("tensorrt"), frame)
    assert built == pytest.approx(shapes, abs=0.06)


def test_a_foreign_torch_program_is_never_unpickled(tmp_path):
    with pytest.raises(InputError, match="set torch_program"):
        Segmenter.load(backend="torch")
    (tmp_path / "other.pt2").write_bytes(b"anything")
    with pytest.raises(InputError, match="not exported with this model"):
        Segmenter.load(backend="torch", torch_program=tmp_path / "other.pt2")

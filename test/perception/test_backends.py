import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import onnxruntime
import pytest

from uncert_seg_ros import InferenceError, InputError, Segmenter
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


def test_auto_says_why_it_passed_over_a_gpu(cpu_only, segmenter, monkeypatch):
    monkeypatch.setattr(choice.nvidia, "has_gpu", lambda: True)
    said = []
    assert open_backend(segmenter.model, BackendSettings(), announce=said.append).name == "cpu"
    assert "not tensorrt, as" in said[0]
    assert "not cuda, as" in said[0]


def test_without_a_gpu_auto_names_its_choice_briefly_and_once(cpu_only, monkeypatch, caplog):
    monkeypatch.setattr(choice.nvidia, "has_gpu", lambda: False)
    choice._log_once.cache_clear()
    for _ in range(2):
        Segmenter.load(input_size=64)
    assert caplog.messages == ["back end auto chose cpu"]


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


@pytest.fixture
def pretended_gpu(monkeypatch):
    """The GPU back ends' own code, over sessions that run on the CPU. It lists those sessions."""
    real, opened = onnx_runtime.open_session, []

    def open_session(content, providers, threads, sides=None):
        opened.append(providers[0])
        return real(content, [onnx_runtime.CPU], 1, sides)

    monkeypatch.setattr(onnx_runtime, "_require", lambda provider: None)
    monkeypatch.setattr(onnx_runtime, "open_session", open_session)
    monkeypatch.setattr(onnx_runtime.Cuda, "device", "cpu")
    monkeypatch.setattr(onnx_runtime.nvidia, "tensorrt_version", lambda: 100300)
    monkeypatch.setattr(onnx_runtime.nvidia, "gpu_name", lambda: "Orin")
    return opened


@pytest.fixture(scope="module")
def small():
    return Segmenter.load(backend="cpu", threads=1, input_size=64)


def assert_same(found, expected):
    np.testing.assert_allclose(found.coarse_score, expected.coarse_score, atol=1e-4)
    np.testing.assert_allclose(found.chance_of("road"), expected.chance_of("road"), atol=1e-2)


def test_bound_buffers_follow_each_frame_and_each_shape_is_prepared_once(
    pretended_gpu, small, clear, foggy
):
    on_gpu = Segmenter.load(backend="cuda", input_size=64)
    frames = [clear[0], foggy[0], clear[0][:, :150]] * 2
    with ThreadPoolExecutor(2) as threads:
        for found, rgb in zip(threads.map(on_gpu, frames), frames, strict=True):
            assert_same(found, small(rgb))
    assert ["enable_cuda_graph" in options for _, options in pretended_gpu] == [False, True] * 2
    assert all(bound.has_cuda_graph for bound in on_gpu.backend.sessions.values())


@pytest.mark.parametrize("name", ["cuda", "auto"])
def test_all_calls_to_a_gpu_come_from_one_thread(pretended_gpu, clear, monkeypatch, name):
    pytest.importorskip("onnx")
    callers = []

    def watch(owner, method):
        real = getattr(owner, method)

        def watched(*args):
            callers.append(threading.get_ident())
            return real(*args)

        monkeypatch.setattr(owner, method, watched)

    watch(onnx_runtime, "open_session")
    watch(onnx_runtime.BoundSession, "run")
    monkeypatch.setattr(onnx_runtime, "engine_folder", lambda *_: MagicMock())
    cameras = [Segmenter.load(backend=name, input_size=64) for _ in range(2)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda camera: camera(clear[0]), cameras * 3))
    assert len(callers) > 6 and len(set(callers)) == 1


def test_a_cuda_graph_that_repeats_its_first_frame_is_not_used(
    pretended_gpu, small, clear, monkeypatch, caplog
):
    honest = onnx_runtime.open_session

    def open_session(content, providers, *others):
        session = honest(content, providers, *others)
        if "enable_cuda_graph" in providers[0][1]:
            session.run_with_iobinding = cache(session.run_with_iobinding)
        return session

    monkeypatch.setattr(onnx_runtime, "open_session", open_session)
    assert_same(Segmenter.load(backend="cuda", input_size=64)(clear[0]), small(clear[0]))
    assert "without a CUDA graph, which is slower: two different test frames" in caplog.text


@pytest.mark.parametrize("name", ["auto", "tensorrt"])
def test_only_auto_goes_on_to_cuda_when_no_engine_can_be_built(
    pretended_gpu, small, clear, monkeypatch, name
):
    pytest.importorskip("onnx")
    tries, said = [], []

    def refuse(*_):
        tries.append(1)
        raise RuntimeError("out of workspace")

    monkeypatch.setattr(onnx_runtime.TensorRt, "_open", refuse)
    backend = open_backend(small.model, BackendSettings(name), announce=said.append)
    on_gpu = Segmenter(small.model, backend)
    assert backend.name == "tensorrt"
    if name == "tensorrt":
        for now, count in ((0, 1), (9, 1), (11, 2)):
            monkeypatch.setattr(
                onnx_runtime, "time", SimpleNamespace(monotonic=partial(float, now))
            )
            with pytest.raises(InferenceError, match="out of workspace"):
                on_gpu(clear[0])
            assert len(tries) == count
        return
    for _ in range(2):
        assert_same(on_gpu(clear[0]), small(clear[0]))
    assert (backend.name, len(tries)) == ("cuda", 1)
    assert "goes on to cuda, as tensorrt cannot prepare for 128x64: out of workspace" in said[-1]


def test_engines_are_kept_apart_by_model_gpu_version_and_shape():
    base = ("weights", "Orin", 100300, (1, 176, 320, 3))
    variants = [base, *((*base[:i], "other", *base[i + 1 :]) for i in range(4))]
    assert len({onnx_runtime.engine_folder(BackendSettings(), *v) for v in variants}) == 5


def test_tensorrt_is_asked_for_no_precision_which_would_end_strong_typing():
    assert not [name for name in onnx_runtime.tensorrt_options(Path(), True) if "fp" in name]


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

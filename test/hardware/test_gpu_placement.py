"""The real onnxruntime-gpu over stub libraries. It places a graph's nodes, and computes nothing."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from transformers import SegformerConfig, SegformerForSemanticSegmentation

from uncert_seg_ros.__main__ import main
from uncert_seg_ros.perception.half_precision import to_mixed_precision
from uncert_seg_ros.perception.model_file import ModelFile

HERE = Path(__file__).parent
RELEASES = {"humble": "onnxruntime-gpu==1.23.2", "newest": "onnxruntime-gpu"}


@pytest.fixture(scope="module", params=RELEASES)
def place(request, installed, tmp_path_factory):
    runtime = installed(f"gpu_{request.param}", "--no-deps", RELEASES[request.param])
    stubs, build = tmp_path_factory.mktemp("stubs"), runpy.run_path(HERE / "stub_cuda.py")["build"]
    library = "onnxruntime/capi/libonnxruntime_providers_{}.so"
    build([runtime / library.format(name) for name in ("cuda", "tensorrt")], stubs)
    paths = {"LD_LIBRARY_PATH": str(stubs), "PYTHONPATH": f"{runtime}:{os.environ['PYTHONPATH']}"}

    def placed(model, *options, script="place_graph.py"):
        model.write(path := stubs / "model.onnx")
        command = [sys.executable, HERE / script, path, *options]
        return subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)

    return placed


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adopted")
    theirs, ours = folder / "theirs.onnx", folder / "ours.onnx"
    network = SegformerForSemanticSegmentation(SegformerConfig(num_labels=2, depths=[1] * 4))
    named = {"input_names": ["x"], "dynamic_axes": {"x": {2: "h", 3: "w"}}, "opset_version": 20}
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, 64, 64),), theirs, dynamo=False, **named)
    told = "--classes", "a", "b", "--mean", *"000", "--std", *"111", "--input-size", "64"
    assert main(["adopt", str(theirs), *told, "--out", str(ours)]) == 0
    return {"shipped": ModelFile.read(None), "adopted": ModelFile.read(ours)}


@pytest.mark.parametrize("half", [False, True], ids=["fp32", "fp16"])
@pytest.mark.parametrize("name", ["shipped", "adopted"])
def test_every_node_goes_to_cuda_and_every_option_is_taken(place, graphs, name, half):
    model = graphs[name]
    if half:
        model = ModelFile.from_graph(to_mixed_precision(model.content), model.info)
    done = place(model)
    assert done.returncode == 0, done.stderr
    assert "'enable_cuda_graph': '1'" in done.stdout and "HEURISTIC" in done.stdout


def test_a_node_that_falls_to_the_cpu_would_be_noticed(place, graphs):
    model = graphs["shipped"]
    graph = onnx.load_from_string(model.content)
    maker = next(node for node in graph.graph.node if node.output[0] == "descriptor")
    maker.output[0] = "before"
    graph.graph.node.append(onnx.helper.make_node("Hardmax", ["before"], ["descriptor"]))
    done = place(ModelFile.from_graph(graph.SerializeToString(), model.info))
    assert done.returncode and "CPU" in done.stderr


def test_a_refused_option_would_be_noticed(place, graphs):
    done = place(graphs["shipped"], "no_such_option")
    assert done.returncode and "no_such_option" in done.stdout + done.stderr


def test_tensorrt_starts_with_our_options_and_not_with_a_wrong_one(place, graphs):
    done = place(graphs["shipped"], script="start_tensorrt.py")
    assert (done.returncode, done.stdout.strip()) == (0, "TensorRT starts"), done.stderr
    done = place(graphs["shipped"], "no_such_option", script="start_tensorrt.py")
    assert done.returncode and "no_such_option" in done.stdout + done.stderr

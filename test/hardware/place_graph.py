"""Opens a model file as the GPU back ends do, and fails if one of its nodes goes to the CPU."""

import os
import sys

import onnxruntime

from uncert_seg_ros.perception.backends import onnx_runtime
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.model_file import ModelFile


class StrictOptions(onnxruntime.SessionOptions):
    def __init__(self):
        super().__init__()
        self.add_session_config_entry("session.disable_cpu_ep_fallback", "1")


onnxruntime.SessionOptions = StrictOptions
onnxruntime.preload_dlls = lambda: None  # it would load the real libraries that torch brings
onnx_runtime.CUDA_OPTIONS.update(dict.fromkeys(sys.argv[2:], "1"))
model = ModelFile.read(sys.argv[1])
backend = onnx_runtime.Cuda(model, BackendSettings())
shape = (1, *model.info.network_size((720, 1280)), 3)
sessions = [backend._open(shape, cuda_graph) for cuda_graph in (False, True)]
print(sessions[1].get_provider_options()[onnx_runtime.CUDA], flush=True)
os._exit(0)  # nothing was really allocated, so nothing may be freed

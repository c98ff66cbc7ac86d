"""Opens a model file with the TensorRT back end's options. The stub ends it as TensorRT starts."""

import sys
from pathlib import Path

import onnxruntime

from uncert_seg_ros.perception.backends import onnx_runtime

model = Path(sys.argv[1])
options = onnx_runtime.tensorrt_options(model.parent, cuda_graph=True)
providers = [(onnx_runtime.TENSORRT, options | dict.fromkeys(sys.argv[2:], "1"))]
onnxruntime.InferenceSession(model, providers=providers, enable_fallback=0)

"""CUDA and TensorRT libraries whose functions only return 0. They compute nothing."""

import re
import subprocess
from collections import defaultdict

# These few must also give an answer.
ANSWERS = {
    "cudaMalloc": "(void **p, size_t n) { return posix_memalign(p, 256, n); }",
    "cudaMallocHost": "(void **p, size_t n) { return posix_memalign(p, 256, n); }",
    "cudaGetDeviceCount": "(int *count) { *count = 1; return 0; }",
    "cudaGetDevice": "(int *device) { *device = 0; return 0; }",
    # onnxruntime has read all of its options by then, and no stub can stand in for the rest.
    "createInferRuntime_INTERNAL": '() { puts("TensorRT starts"); fflush(stdout); _Exit(0); }',
}
# TensorRT's plugin registry is a C++ object. Each method of this one returns 0.
EMPTY_REGISTRY = """
static long nothing() { return 0; }
static void *methods[] = {[0 ... 63] = nothing}, *registry = methods;
void *getPluginRegistry() { return &registry; }"""
HEADERS = "#include <stdio.h>\n#include <stdlib.h>"
TENSORRT_SYMBOL = r"\w+_INTERNAL|getInferLibVersion"


def build(providers, folder):
    """One stub for each NVIDIA library that the `providers` need."""
    listing = subprocess.check_output(["readelf", "-dW", "--dyn-syms", *providers], text=True)
    symbols = defaultdict(set)
    for name, library in re.findall(r" UND (_*(?:cu|nv)\w+)@?(\S*)", listing):
        symbols[library or "libcuda.so.1"].add(name)
    symbols["libnvinfer.so.10"].update(re.findall(f" UND ({TENSORRT_SYMBOL})", listing))
    for library in set(re.findall(r"NEEDED.*\[(lib(?:cu|nv).*)\]", listing)):
        functions = [f"int {x}{ANSWERS.get(x, '() { return 0; }')}" for x in symbols[library]]
        source, versions = folder / "stub.c", folder / "stub.map"
        source.write_text("\n".join([HEADERS, EMPTY_REGISTRY, *functions]))
        versions.write_text(f"{library} {{ global: *; }};")
        link = f"-Wl,-soname,{library},--version-script,{versions}"
        subprocess.run(["cc", "-shared", "-fPIC", link, source, "-o", folder / library], check=True)

"""CUDA libraries whose functions only report success. They compute nothing."""

import re
import subprocess
from collections import defaultdict

# These few must also give an answer.
ANSWERS = {
    "cudaMalloc": "(void **p, size_t n) { return posix_memalign(p, 256, n); }",
    "cudaMallocHost": "(void **p, size_t n) { return posix_memalign(p, 256, n); }",
    "cudaGetDeviceCount": "(int *count) { *count = 1; return 0; }",
    "cudaGetDevice": "(int *device) { *device = 0; return 0; }",
}


def build(provider, folder):
    """One stub for each NVIDIA library that `provider` needs."""
    listing = subprocess.check_output(["readelf", "-dW", "--dyn-syms", provider], text=True)
    needed = re.findall(r"NEEDED.*\[(lib(?:cu|nv).*)\]", listing)
    symbols = defaultdict(list)
    for name, library in re.findall(r" UND (_*(?:cu|nv)\w+)@?(\S*)", listing):
        symbols[library or "libcuda.so.1"].append(name)
    for library in needed:
        functions = [f"int {x}{ANSWERS.get(x, '() { return 0; }')}" for x in symbols[library]]
        source, versions = folder / "stub.c", folder / "stub.map"
        source.write_text("\n".join(["#include <stdlib.h>", *functions]))
        versions.write_text(f"{library} {{ global: *; }};")
        link = f"-Wl,-soname,{library},--version-script,{versions}"
        subprocess.run(["cc", "-shared", "-fPIC", link, source, "-o", folder / library], check=True)

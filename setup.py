import sys
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "uncert_seg_ros"
# `colcon build --symlink-install` runs a link to this file, from another folder.
ROOT = Path(__file__).resolve().parent
EXTRAS = ("train", "studies", "cluster", "video", "adopt", "dev")
SHARED = ["launch/*.py", "models/*.onnx", "models/*.md", "config/**/*.*"]


def lines(name):
    text = (ROOT / f"requirements/{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


shared_files = [path for pattern in SHARED for path in glob(pattern, recursive=True)]

setup(
    name=NAME,
    version="0.1.0",
    description="Semantic segmentation with an uncertainty mask and an ODD monitor, for ROS 2",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*", "training", "training.*"]),
    package_data={NAME: ["py.typed", "report/pages/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{Path(path).parent}", [path]) for path in shared_files),
    ],
    # Under colcon the system's NumPy, OpenCV and onnxruntime may go by other names, and a
    # script written by an old setuptools refuses to start when a requirement seems missing.
    install_requires=[] if {"develop", "install"} & set(sys.argv) else lines("core") + lines("cpu"),
    extras_require={name: lines(name) for name in EXTRAS},
    entry_points={
        "console_scripts": [
            f"uncert-seg = {NAME}.__main__:main",
            f"segment = {NAME}.ros.node.plain:main",
            f"gate = {NAME}.ros.gate.node:main",
            f"segment_managed = {NAME}.ros.node.managed:main",
        ]
    },
    zip_safe=False,
)

"""Replay on an emulated Cortex-A76 with Debian's arm64 Python and PyPI's aarch64 wheels."""

import csv
import os
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
# onnxruntime reads the processor's features here.
CPU_INFO = """processor\t: 0
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x4
CPU part\t: 0xd0b
CPU revision\t: 1

"""


@pytest.fixture(scope="module")
def system(request):
    """Unpacked with an apt state of its own, so nothing is installed on this machine."""
    folder = request.config.cache.mkdir("arm64")
    if not (folder / "proc/cpuinfo").exists():
        for name in ("lists", "archives"):
            (folder / name / "partial").mkdir(parents=True, exist_ok=True)
        options = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State::Lists": folder / "lists",
            "Dir::State::Status": os.devnull,
            "Dir::Cache": folder,
            "Debug::NoLocking": 1,
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in options.items())]
        subprocess.run([*apt, "update"], check=True)
        wanted = ["--download-only", "--no-install-recommends", "python3", "libstdc++6"]
        subprocess.run([*apt, "install", *wanted], check=True)
        for package in folder.glob("archives/*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder], check=True)
        (folder / "proc").mkdir(exist_ok=True)
        (folder / "proc/cpuinfo").write_text(CPU_INFO)
    return folder


def pictures(folder):
    return np.array([cv2.imread(str(path), -1) for path in sorted(folder.glob("*.png"))])


def states(result):
    return [
        row["state"] for row in csv.DictReader((result / "frames.csv").read_text().splitlines())
    ]


def test_replay_gives_the_labels_of_x86_64(
    system, installed, cli, folder_of, clear, foggy, tmp_path
):
    python = (system / "usr/bin/python3").resolve()
    platforms = [f"--platform=manylinux{x}_aarch64" for x in ("2014", "_2_26", "_2_27", "_2_28")]
    wheels = installed(
        "aarch64_wheels",
        *("--only-binary=:all:", "--python-version", re.sub("^python", "", python.name)),
        *platforms,
        *(f"-r{ROOT}/requirements/{name}.txt" for name in ("core", "cpu")),
    )
    frames, ours, theirs = folder_of([*clear[:9:4], foggy[0]]), tmp_path / "x86", tmp_path / "arm"
    cli("replay", frames, "--masks", "--out", ours)
    emulated = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", system, python]
    alone = {"PYTHONPATH": f"{wheels}:{ROOT}", "PATH": os.environ["PATH"]}
    machine = [*emulated, "-c", "import platform; print(platform.machine())"]
    assert subprocess.check_output(machine, env=alone, text=True) == "aarch64\n"
    replay = ["-m", "uncert_seg_ros", "replay", frames, "--masks", "--out", theirs]
    subprocess.run([*emulated, *replay], env=alone, check=True)
    (labels, arm_labels), (mask, arm_mask) = (
        [pictures(out / kind) for out in (ours, theirs)] for kind in ("labels", "uncertainty_mask")
    )
    equal = labels == arm_labels
    shares = equal.mean(), equal[mask == 0].mean(), np.mean(mask == arm_mask)
    print("equal: {:.2%} of all labels, {:.2%} of the certain, {:.2%} of the mask".format(*shares))
    # Dense fog has near ties between classes, which the last bit of a sum decides.
    assert len(arm_labels) == 4 and np.greater_equal(shares, (0.99, 0.9999, 0.99)).all()
    assert states(ours) == states(theirs)

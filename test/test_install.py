import shutil
import subprocess
import sys
from pathlib import Path

from catkin_pkg.package import parse_package

ROOT = Path(__file__).parents[1]
NOT_SOURCE = shutil.ignore_patterns(".*", "runs", "out", "build", "install", "log", "*.egg-info")
PROBE = """
import numpy, uncert_seg_ros
from training.recipes.reading import load_recipe
print(uncert_seg_ros.__file__, load_recipe("light/oodcon").last_stage.method)
print(uncert_seg_ros.Segmenter.load(backend="cpu")(numpy.zeros((9, 16, 3), "uint8")).labels.shape)
"""


def test_package_xml_is_valid():
    warnings = []
    package = parse_package(str(ROOT), warnings)
    assert (package.get_build_type(), warnings) == ("ament_python", [])
    assert f'version="{package.version}"' in (ROOT / "setup.py").read_text(encoding="utf-8")


def test_setup_runs_through_a_link_as_in_a_symlink_install(tmp_path):
    (tmp_path / "setup.py").symlink_to(ROOT / "setup.py")
    command = [sys.executable, "setup.py", "--name"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "uncert_seg_ros\n"


def test_a_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    source, prefix = (
        shutil.copytree(ROOT, tmp_path / "source", ignore=NOT_SOURCE),
        tmp_path / "site",
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, source], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    subprocess.run(
        [*pip, "install", *offline, "--ignore-installed", "--prefix", prefix, wheel], check=True
    )
    shutil.rmtree(source)
    packages = next(prefix.rglob("uncert_seg_ros/__main__.py")).parents[1]
    monkeypatch.setenv("PYTHONPATH", str(packages))
    printed = subprocess.check_output([sys.executable, "-c", PROBE], cwd=tmp_path, text=True)
    assert printed == f"{packages}/uncert_seg_ros/__init__.py oodcon\n(9, 16)\n"
    assert (prefix / "share/uncert_seg_ros/launch/segment.launch.py").exists()
    assert not (packages / "test").exists()

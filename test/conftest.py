import os
from pathlib import Path

import pytest
from hypothesis import settings

from uncert_seg_ros import Segmenter
from uncert_seg_ros.__main__ import main
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.synthetic.rendered_drive import DENSE_FOG, rendered_drive

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
)
# Test processes run side by side, and threads that spin would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    """CI installs everything but a GPU, so any other skip hides a broken install."""
    is_strict = os.environ.get("CI") and "test_on_a_gpu" not in report.nodeid
    if report.skipped and is_strict:
        report.outcome, report.longrepr = "failed", f"CI may not skip this: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if "UNCERT_SEG_DATA" not in os.environ:
        pytest.skip("UNCERT_SEG_DATA is not set")
    return Path(os.environ["UNCERT_SEG_DATA"])


@pytest.fixture(scope="session")
def released(data):
    """Files that the first release stored. They lie beside the data."""
    return data.parent / "released/7571518"


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter.load(backend="cpu", threads=1)


@pytest.fixture(scope="session")
def clear():
    return [frame.read() for frame in rendered_drive(15, fps=2).frames()]


@pytest.fixture(scope="session")
def foggy():
    drive = rendered_drive(15, fps=2, weather="fog", severity=lambda _: DENSE_FOG)
    return [frame.read() for frame in drive.frames()]


@pytest.fixture
def folder_of(tmp_path):
    def write(pictures, name="frames"):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        for index, picture in enumerate(pictures):
            write_rgb(folder / f"frame{index}.png", picture)
        return folder

    return write


@pytest.fixture
def cli(capsys, tmp_path):
    """Runs uncert-seg, checks its exit status, and returns its output or its one error line."""
    one_thread = tmp_path / "one_thread.yaml"
    one_thread.write_text("/**: {ros__parameters: {threads: 1}}")

    def run(*arguments, status=0):
        arguments = list(map(str, arguments))
        if (
            arguments[0] in ("replay", "calibrate", "harvest", "adopt")
            and "--params" not in arguments
        ):
            arguments += ["--params", str(one_thread)]
        found = main(arguments)
        out, err = capsys.readouterr()
        assert found == status, out + err
        assert status != 2 or len(err.splitlines()) == 1
        return err if status == 2 else out

    return run

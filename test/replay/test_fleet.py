import json
import os

import pytest
from messages import stamped, write_bag

from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay import fleet
from uncert_seg_ros.support.ownership import owned_folder


@pytest.fixture
def drives(tmp_path, clear, foggy):
    (tmp_path / "bad.mcap").write_text("no")
    good = [
        write_bag(tmp_path / name, stamped(x[:6])) for name, x in (("clear", clear), ("fog", foggy))
    ]
    return [good[0], tmp_path / "bad.mcap", good[1]]


def test_a_bad_bag_loses_nothing_else_and_a_rerun_skips_what_is_done(cli, tmp_path, drives):
    out = tmp_path / "out"
    assert "bad.mcap" in cli("replay", *drives, "--out", out, "--jobs", 2, status=2)
    page = (out / "index.html").read_text()
    assert page.index('"bad.mcap"') < page.index('"fog"') < page.index('"clear"')
    os.utime(next(drives[2].glob("*.db3")), (1, 1))
    listed = json.loads((out / "fleet.json").read_bytes())["drives"]
    assert [bool(drive["error"]) for drive in listed] == [True, False, False]
    with owned_folder(out / "another run", "replay", False) as draft:
        (draft / "frames.csv").touch()
        text = cli("replay", drives[0], drives[2], "--out", out)
    assert (out / "another run/frames.csv").exists()
    assert "clear (done before)" in text
    assert "fog:" in text
    next(out.glob("clear-*/samples.zip")).write_text("cut off")
    text = cli("replay", drives[0], drives[2], "--out", out, "--overwrite")
    assert "clear:" in text and "fog (done before)" in text


class Fatal:
    """Kills the worker that receives it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_dead_worker_loses_only_its_own_drive(tmp_path, drives, monkeypatch):
    run = fleet._in_own_process
    monkeypatch.setattr(
        fleet, "_in_own_process", lambda p, *a: run(Fatal() if p.name == "fog" else p, *a)
    )
    found = fleet.replay_many(drives[::-2], tmp_path / "out", ReplayOptions(), 1, None)
    assert [(d["name"], d["figures"] is None) for d in found] == [("fog", True), ("clear", False)]


def test_on_a_dask_cluster(cli, tmp_path, drives):
    from distributed import LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=60, **options) as cluster:
        found = fleet.replay_many(
            drives, tmp_path / "out", ReplayOptions(), 1, cluster.scheduler_address
        )
    assert [d["figures"] and d["figures"]["alarms"] for d in found] == [None, 1, 0]

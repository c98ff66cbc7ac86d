"""What the launch file starts. ROS's `launch` only carries this plan out."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml

from uncert_seg_ros.driving.interlock import GateSettings
from uncert_seg_ros.driving.settings import DrivingSettings
from uncert_seg_ros.pipeline.parameters import camera_info_beside

PLAN = runpy.run_path(str(Path(__file__).parents[1] / "launch/segment_plan.py"))
TWO = "front=/front/image_raw, rear = /rear/image_raw/foxglove"


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def planned(file=None, **given):
        if file is not None:
            (tmp_path / "robot.yaml").write_text(file, "utf-8")
            given["params_file"] = str(tmp_path / "robot.yaml")
        return PLAN["processes"]({name: x[0] for name, x in PLAN["ARGUMENTS"].items()} | given)

    return planned


@pytest.mark.parametrize(("word", "count"), [("1", 2), ("True", 2), ("on", 2), ("0", 1)])
def test_a_flag_is_taken_as_people_type_it(launch, word, count):
    assert [p["executable"] for p in launch(gate=word)] == ["segment", "gate"][:count]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"gate": "ture"}, "gate must be true or false"),
        ({"gate": "true", "stamped": "y"}, "stamped must be true or false"),
        ({"limit_speed": "true"}, "add gate:=true"),
        ({"params_file": "missing.yaml"}, "missing.yaml cannot be read"),
        ({"file": "a: [b"}, "cannot be read"),
        ({"file": "uncert_seg: {alarm_after: 1}"}, "has no 'ros__parameters'"),
        ({"input_size": "large"}, "input_size must be a whole number"),
        ({"cameras": "front"}, "cameras must look like"),
        ({"cameras": "a=/a,a=/b"}, "one camera twice"),
        ({"cameras": TWO, "depth_topic": "/depth"}, "depth_topic is for one camera"),
        ({"cameras": TWO, "camera_frame": "left=x"}, "'left', which is not among cameras"),
        ({"cameras": TWO, "file": "/**: {ros__parameters: {scan_frame: x}}"}, "of its own"),
        (
            {
                "gate": "1",
                "limit_speed": "1",
                "file": "/**: {ros__parameters: {max_deceleration: 1}}",
            },
            f"counts on braking at {DrivingSettings().braking:g}",
        ),
    ],
)
def test_a_mistake_starts_nothing_and_is_named(launch, given, words):
    with pytest.raises(ValueError, match=words):
        launch(**given)


@pytest.mark.parametrize(
    ("given", "space"),
    [
        ({}, ""),
        ({"namespace": "/"}, ""),
        ({"namespace": "/robot/"}, "/robot"),
        ({"namespace": "eyes", "ros_namespace": "/robot"}, "/robot/eyes"),
    ],
)
def test_each_camera_has_its_namespace_and_all_share_the_robots_odom(launch, given, space):
    file = "/**/rear/uncert_seg: {ros__parameters: {rear_camera: true}}"
    front, rear, gate = launch(file, cameras=TWO, gate="true", limit_speed="true", **given)
    assert (front["namespace"], rear["namespace"]) == (f"{space}/front", f"{space}/rear")
    topics = dict(rear["remappings"])
    assert topics["odom"] == dict(front["remappings"])["odom"] == f"{space}/odom"
    assert topics["camera_info"] == camera_info_beside(topics["image"]) == "/rear/camera_info"
    assert gate["namespace"] == (space or "/")
    wanted = {"limit_speed": True, "cameras": "front,rear", "rear_cameras": "rear"}
    assert gate["parameters"][-1] == wanted


def test_one_process_gets_all_cameras(launch):
    (process,) = launch(cameras=TWO, one_process="true", model="1")
    listed = "front=/front/image_raw,rear=/rear/image_raw/foxglove"
    assert process["parameters"] == [{"model": "1", "cameras": listed}] and "name" not in process


def test_no_section_of_the_file_overrules_an_argument(launch, tmp_path):
    file = (
        "\ufeff/**: {ros__parameters: {model: 'yes', corridor: '[[0, 1]]', timeout: 1.0}}\n"
        "uncert_seg_gate:\n  ros__parameters:\n    stamped: false  # as it was\n    cameras: [a]\n"
    )
    node, gate = launch(file, gate="true", stamped="true", model="12")
    expected = yaml.safe_load(file)
    expected["uncert_seg_gate"]["ros__parameters"]["stamped"] = True
    assert yaml.safe_load(Path(gate["parameters"][0]).read_text()) == expected
    assert "model: '12'" in Path(node["parameters"][0]).read_text()
    assert (tmp_path / "robot.yaml").read_text("utf-8") == file


def test_the_scan_frame_is_level_and_looks_where_the_camera_does(launch):
    file = "rear: {uncert_seg: {ros__parameters: {camera_pitch: 0.3, scan_frame: back}}}"
    front, rear, _, _ = launch(file, cameras=TWO, camera_frame="front=eye,rear=tail")
    assert front["arguments"][-4:] == ["--frame-id", "eye", "--child-frame-id", "eye_scan"]
    assert rear["arguments"][-1] == "back"
    *axis, w = map(float, rear["arguments"][1:8:2])
    ahead, left, up = (v + 2 * np.cross(axis, np.cross(axis, v) + w * v) for v in np.eye(3))
    assert ahead == pytest.approx([0, -np.sin(0.3), np.cos(0.3)])  # above the optical axis
    assert left == pytest.approx([-1, 0, 0]) and up[1] < 0


def test_the_manual_lists_every_argument_and_parameter_of_the_gate():
    page = (Path(__file__).parents[1] / "docs/robot_stack.md").read_text("utf-8")
    assert [
        name for name in (*PLAN["ARGUMENTS"], *vars(GateSettings())) if f"`{name}`" not in page
    ] == []

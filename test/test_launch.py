"""What the launch file starts. ROS's `launch` only carries this plan out."""

import re
import runpy
import tempfile
from pathlib import Path

import pytest
import yaml

from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.pipeline.parameter_file import check_file, read_parameter_file
from uncert_seg_ros.pipeline.parameters import camera_info_beside

PLAN = runpy.run_path(str(Path(__file__).parents[1] / "launch/segment_plan.py"))
TWO = "front=/front/image_raw, rear = /rear/image_raw/foxglove"
SLOW = "{ros__parameters: {braking: 0.5}}"


def taken(process, node):
    """What this node gets, from a file that it would not refuse."""
    (path,) = map(Path, process["parameters"])
    assert not check_file(path, node)
    return yaml.safe_load(path.read_text("utf-8"))[node]["ros__parameters"]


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
        ({"cameras": TWO, "file": f"/**: {SLOW}\nraer/uncert_seg: {SLOW}"}, "section for /raer/"),
        ({"param_file": "robot.yaml"}, "did you mean 'params_file'"),
        (
            {"namespace": "r", "file": f"uncert_seg: {SLOW}"},
            "for /r/uncert_seg, only for /uncert_seg",
        ),
        ({"cameras": TWO, "file": f"rear/uncert_seg: {SLOW}"}, "for /front/uncert_seg"),
        (
            {"namespace": "r", "gate": "1", "file": f"/**: {SLOW}\nuncert_seg_gate: {SLOW}"},
            "for /r/uncert_seg_gate",
        ),
        ({"cameras": TWO, "file": "/**: {ros__parameters: {scan_frame: x}}"}, "of its own"),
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
    file = f"/**: {SLOW}\n" + "/**/rear/uncert_seg: {ros__parameters: {rear_camera: true}}"
    front, rear, gate = launch(file, cameras=TWO, gate="true", limit_speed="true", **given)
    assert (front["namespace"], rear["namespace"]) == (f"{space}/front", f"{space}/rear")
    topics = dict(rear["remappings"])
    assert topics["odom"] == dict(front["remappings"])["odom"] == f"{space}/odom"
    assert topics["camera_info"] == camera_info_beside(topics["image"]) == "/rear/camera_info"
    assert topics["cmd_vel_in"] == f"{space}/uncert_seg_gate/command"
    assert gate["namespace"] == (space or "/")
    wanted = {"limit_speed": True, "cameras": "front,rear", "rear_cameras": "rear", "braking": 0.5}
    assert taken(gate, f"{space}/uncert_seg_gate") == wanted
    assert taken(front, f"{space}/front/uncert_seg") == {"braking": 0.5, "cameras": ""}


@pytest.mark.parametrize(
    "given",
    [
        {"cameras": TWO, "one_process": "true"},
        {"file": f"/**: {{ros__parameters: {{cameras: [{TWO}]}}}}"},
    ],
)
def test_one_process_gets_all_cameras(launch, given):
    (process,) = launch(**given, model="1")
    listed = "front=/front/image_raw,rear=/rear/image_raw/foxglove"
    assert taken(process, "/uncert_seg") == {"cameras": listed} and "name" not in process
    assert taken(process, "/rear/uncert_seg")["model"] == "1"


def test_no_section_of_the_file_overrules_an_argument(launch, tmp_path):
    file = (
        "\ufeff/**: {ros__parameters: {model: 'yes', corridor: '[[0, 1]]'}}\n"
        "uncert_seg_gate:\n  ros__parameters:\n    stamped: false  # as it was\n    cameras: [a]\n"
    )
    node, gate = launch(file, gate="true", stamped="true", model="12")
    settings = GateSettings.pick(taken(gate, "/uncert_seg_gate"))
    assert settings == GateSettings(stamped=True, cameras=("a",))
    assert taken(node, "/uncert_seg") == {"model": "12", "corridor": "[[0, 1]]", "cameras": ""}
    assert (tmp_path / "robot.yaml").read_text("utf-8") == file


def test_no_file_and_an_empty_list_give_what_ros_can_read(launch):
    assert taken(launch(gate="true")[1], "/uncert_seg_gate") == {}
    (node,) = launch("/**: {ros__parameters: {slow_signals: []}}")
    assert taken(node, "/uncert_seg")["slow_signals"] == ""


def test_a_later_section_wins_as_it_does_in_ros(launch):
    file = "uncert_seg_gate: {ros__parameters: {timeout: 9}}\n/**: {ros__parameters: {timeout: 1}}"
    assert taken(launch(file, gate="true")[1], "/uncert_seg_gate") == {"timeout": 1}


def test_a_file_for_the_node_alone_also_tells_the_gate_the_robots_size(launch):
    _, gate = launch("uncert_seg: {ros__parameters: {robot_width: 2, braking: 1}}", gate="true")
    assert taken(gate, "/uncert_seg_gate") == {"robot_width": 2}


@pytest.mark.parametrize("space", ["", "/robot1"])
def test_the_manuals_command_and_short_file_give_a_gated_robot(launch, tmp_path, space):
    page = (Path(__file__).parents[1] / "docs/robot.md").read_text("utf-8")
    command, file = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("sh", "yaml"))
    node, gate = launch(file, **dict(re.findall(r"(\w+):=(\S+)", command)), namespace=space)
    assert len(file.splitlines()) < 10
    assert GateSettings.pick(taken(gate, f"{space}/uncert_seg_gate")).limit_speed
    replayed = read_parameter_file(tmp_path / "robot.yaml")
    assert replayed.items() < taken(node, f"{space}/uncert_seg").items() and "braking" in replayed

"""Parameter files, as the real rclpy reads them."""

import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.node import Node

from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.ros.declared import overrides

SLOW = ":\n  ros__parameters:\n    braking: 0.5\n    max_speed: 1.0\n"
GATE, NODE = ["-m", "uncert_seg_ros.ros.gate"], ["-m", "uncert_seg_ros.ros.node"]
MANY_SECTIONS = """
/**: {ros__parameters: {braking: 1, stop_margin: 1e-1, rectified: yes, model: '12'}}
robot:
  front:
    uncert_seg: {ros__parameters: {braking: 2, max_speed: 2, drivable_classes: [road, "no"]}}
/*/uncert_seg: {ros__parameters: {braking: 3, robot_width: .5, age_from_stamp: Off}}
/**/uncert_seg: {ros__parameters: {max_speed: 4.0}}
/robot/**: {ros__parameters: {robot_width: +5, scan_frame: 1_0}}
/**: {ros__parameters: {braking: 6, reaction_time: 0.6}}
"""


@pytest.mark.parametrize("space", ["/", "/robot", "/robot/front", "/other/front"])
def test_replay_reads_a_file_exactly_as_ros_does(dds, tmp_path, space):
    (file := tmp_path / "robot.yaml").write_text(MANY_SECTIONS)
    arguments = ["--ros-args", "--params-file", str(file)]
    node = Node(
        "uncert_seg",
        namespace=space,
        cli_args=arguments,
        automatically_declare_parameters_from_overrides=True,
    )
    given = overrides(node)
    node.destroy_node()
    given = {key: value for key, value in given.items() if "sim_time" not in key}
    given.pop("start_type_description_service", None)
    assert read_parameter_file(file, space) == given


@pytest.mark.parametrize(
    ("program", "text", "words"),
    [
        (NODE, f"uncert_seg{SLOW}", "only for /uncert_seg: put them under '/**/uncert_seg:'"),
        (GATE, f"uncert_seg_gate{SLOW}", "under '/**/uncert_seg_gate:'"),
        (GATE, "/**: {ros__parameters: {limit_sped: true}}", "did you mean 'limit_speed'"),
        (GATE, "/**: {ros__parameters: {cameras: []}}", 'write "" for []'),
    ],
)
def test_a_file_that_would_leave_it_on_defaults_starts_nothing(
    start, tmp_path, program, text, words
):
    (file := tmp_path / "robot.yaml").write_text(text)
    rig = start(program=program, arguments=["--params-file", str(file)])
    assert rig.process.wait(60) == 2
    assert words in rig.log.read_text() and "Traceback" not in rig.log.read_text()


def test_a_node_in_a_namespace_takes_a_starred_section_as_replay_does(start, tmp_path):
    (file := tmp_path / "robot.yaml").write_text(f"/*/uncert_seg{SLOW}    limit_speed: true\n")
    rig = start(program=NODE, arguments=["--params-file", str(file)])
    answer = rig.call(GetParameters, "get_parameters", names=["braking", "max_speed"])
    assert [x.double_value for x in answer.values] == [*read_parameter_file(file).values()]
    assert "limit_speed" not in rig.call(ListParameters, "list_parameters").result.names

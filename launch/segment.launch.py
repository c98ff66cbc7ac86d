"""One node for `image_topic`, or one for each of `cameras`; their scan frames; and the gate."""

import runpy
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

PLAN = runpy.run_path(str(Path(__file__).with_name("segment_plan.py")))


def as_typed(part):
    """Launch would read text such as '1' or 'no' as YAML."""
    if isinstance(part, str):
        return part
    return {name: ParameterValue(value, value_type=type(value)) for name, value in part.items()}


def nodes(context):
    return [
        Node(
            **process | {"parameters": [as_typed(part) for part in process.get("parameters", ())]},
            output="screen",
        )
        for process in PLAN["processes"](context.launch_configurations)
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in PLAN["ARGUMENTS"].items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])

"""One node for `image_topic`, or one for each of `cameras`, and the gate."""

import runpy
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription

PLAN = runpy.run_path(str(Path(__file__).with_name("segment_plan.py")))


def nodes(context):
    processes = PLAN["processes"](context.launch_configurations)
    return [Node(**process, output="screen") for process in processes]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in PLAN["ARGUMENTS"].items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])

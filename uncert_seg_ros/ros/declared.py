"""Our settings as ROS parameters."""

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node

from uncert_seg_ros.pipeline.parameter_file import ROS_OWN, check_keys
from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS, Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.settings import Settings


def overrides(node: Node) -> dict[str, Any]:
    """What the command line and the files gave, to a node that declares them automatically."""
    return {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}


def take_overrides(node: Node) -> dict[str, Any]:
    """They are undeclared, so that `ros2 param` offers only what this node then declares."""
    for complaint in check_keys(given := overrides(node)):
        node.get_logger().warning(complaint)
    for name in given:
        if not name.startswith(ROS_OWN):
            node.undeclare_parameter(name)
    return given


def _descriptor(spec: Field[Any]) -> ParameterDescriptor:
    about = spec.metadata
    descriptor = ParameterDescriptor(
        description=about["description"],
        additional_constraints=", ".join(about["choices"]),
        read_only=not about["live"],
        dynamic_typing=True,  # so that 1 is taken for 1.0; the settings check the type
    )
    if about["limits"]:
        low, high = about["limits"]
        if isinstance(spec.default, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor


def declare_settings(node: Node, settings: Settings) -> None:
    for spec in fields(settings):
        value = getattr(settings, spec.name)
        if isinstance(value, tuple):
            value = list(value or [""])  # an empty list has no type
        node.declare_parameter(spec.name, value, _descriptor(spec), ignore_override=True)


def declare_parameters(node: Node, on_change: Callable[[Parameters], None]) -> Parameters:
    parameters = Parameters.of(take_overrides(node))
    for group in vars(parameters).values():
        declare_settings(node, group)

    def on_set(changes: Sequence[Any]) -> SetParametersResult:
        nonlocal parameters
        ours = {change.name: change.value for change in changes if change.name in PARAMETER_FIELDS}
        try:
            changed = Parameters.of(parameters.values() | ours)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if changed != parameters:
            parameters = changed
            on_change(changed)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return parameters

"""The node's parameters for a scene's robot, and whether a user's own fit that scene."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.synthetic.instruments import BASE_FRAME
from uncert_seg_ros.synthetic.posed_renderer import LENS
from uncert_seg_ros.synthetic.robots import BRAKE_DELAY, BRAKING, PERIOD, SIZE
from uncert_seg_ros.synthetic.scenes import Scene

_SLOWEST = 0.1  # of a scene's own speed; a slower drive would take too long
_WIDEST = 1.0  # metres more than the scene's robot wants


def defaults(scene: Scene) -> dict[str, Any]:
    """Those that a user may set otherwise."""
    robot = scene.robot
    return {
        "robot_width": robot.width + 2 * robot.room,
        "braking": BRAKING,
        "reaction_time": BRAKE_DELAY + PERIOD,  # a limit stands until the next one comes
        "max_speed": robot.top_speed,
        "drivable_classes": list(scene.drivable),
        "slow_signals": ["expected_accuracy", "novelty", "uncertain_fraction"],
        "cautious_speed": 1.5,
    }


def scene_parameters(scene: Scene, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The camera and where it sits on the body are the scene's, whatever is `given`."""
    robot = scene.robot
    fov = 2 * math.atan(SIZE[1] / 2 / LENS.focal)
    mount = {"camera_height": robot.camera.height, "camera_pitch": robot.camera.pitch}
    return {
        **defaults(scene),
        **(given or {}),
        **{name: 0.0 if robot.has_tf else x for name, x in (mount | {"camera_fov": fov}).items()},
        "robot_front": robot.front - robot.camera.ahead,
        "robot_rear": robot.rear,
        "robot_height": robot.height,
        "base_frame": BASE_FRAME,
        "rear_camera": False,
        "ignore_mask": "",
    }


def misfit(scene: Scene, parameters: Parameters) -> str:
    """Why the scene would test nothing with these parameters, if so."""
    robot, driving, drivable = scene.robot, parameters.driving, parameters.clouds.drivable_classes
    if scene.drivable[0] not in drivable:
        return f"the robot drives on {scene.drivable[0]}, which is not among drivable_classes"
    if scene.brink and not robot.depth and {"road", "sidewalk"} <= set(drivable):
        return "drivable_classes allows both sides of the kerb"
    if driving.max_speed < _SLOWEST * robot.speed:
        return "max_speed is under a tenth of the scene's speed"
    if scene.obstacle and driving.max_speed <= scene.obstacle.leads:
        return "max_speed is too low to follow the walker"
    if driving.robot_width > robot.width + 2 * robot.room + _WIDEST:
        return "robot_width is too wide for the scene's lane"
    return ""


def at_most(scene: Scene, max_speed: float) -> Scene:
    """For a slower robot the scene lasts longer, so that it reaches what it is to stop for."""
    share = min(1.0, max_speed / scene.robot.speed)
    robot = replace(scene.robot, speed=share * scene.robot.speed)
    return replace(scene, robot=robot, seconds=scene.seconds / share)


def overestimates(scene: Scene, parameters: Parameters) -> list[str]:
    """Where the parameters promise more than the simulated robot does, so that it may hit."""
    driving, reaction = parameters.driving, BRAKE_DELAY + PERIOD
    claims = {
        f"braking is higher than the simulated {BRAKING:g} m/s²": driving.braking > BRAKING,
        f"reaction_time is shorter than the simulated {reaction:g} s": (
            driving.reaction_time < reaction - 1e-9
        ),
        f"robot_width is less than the simulated {scene.robot.width:g} m": (
            driving.robot_width < scene.robot.width
        ),
    }
    return [claim for claim, holds in claims.items() if holds]

"""What the simulated robot's camera and depth camera deliver."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from uncert_seg_ros.synthetic.hazards import shade, with_patches
from uncert_seg_ros.synthetic.posed_renderer import Eye, View, render_posed
from uncert_seg_ros.synthetic.robots import PERIOD, SIZE, DepthFaults
from uncert_seg_ros.synthetic.route import LANE, Route
from uncert_seg_ros.synthetic.street_renderer import Camera, render_view
from uncert_seg_ros.synthetic.street_scene import BLOCK_LENGTH, Face, Shape, block_faces, oval
from uncert_seg_ros.synthetic.terrain import Terrain
from uncert_seg_ros.synthetic.weather import add_weather
from uncert_seg_ros.synthetic.world import World, optical_frame

_STREET_AXES = np.array([[0, -1, 0], [0, 0, 1], [1, 0, 0]])  # from those of ROS
_BLOCKS_IN_VIEW = 9
_CLEARANCE = 1.0  # metres between the route and whatever the street itself holds


def _shadow(x: float, z: float, reach: float) -> Shape:
    return oval(x + 0.3 * reach, z, 1.2 * reach, 0.6 * reach)


def _level_view(world: World) -> View:
    scene, place = world.scene, world.obstacle_place()
    camera = Camera(SIZE, world.travelled, LANE, scene.route.legs[0].curvature)
    more, patches = [], list(scene.patches)
    if (obstacle := scene.obstacle) and place:
        x, z = LANE + place[1], place[0]
        more.append([replace(f, corners=np.add(f.corners, (x, 0, z))) for f in obstacle.faces])
        if scene.sunny:
            patches.append(shade(_shadow(x, z, obstacle.half_width), 0.55))
    street = render_view(scene.seed, camera, more)
    return View(with_patches(street, camera, patches), street.depth, np.zeros(SIZE, bool))


@lru_cache(maxsize=32)
def _scenery(seed: int, block: int, terrain: Terrain, route: Route) -> list[list[Face]]:
    """A block's objects, stood on the terrain, without those that are in the robot's way."""
    way, kept = route.at(np.arange(0, 60, 0.25))[:2].T, []
    for faces in block_faces(seed, block):
        plan = np.concatenate([face.corners[:, ::2] for face in faces])
        outside = np.maximum(plan.min(axis=0) - way, way - plan.max(axis=0)).clip(0)
        if faces[0].layer < 2 or np.hypot(*outside.T).min() > _CLEARANCE:
            lifts = (np.outer(terrain.height(*f.corners[:, ::2].T), (0, 1, 0)) for f in faces)
            kept.append(
                [replace(f, corners=f.corners + lift) for f, lift in zip(faces, lifts, strict=True)]
            )
    return kept


def _posed_view(world: World, terrain: Terrain) -> View:
    scene, camera = world.scene, world.pose() @ optical_frame(world.scene.robot.camera)
    eye = Eye(_STREET_AXES @ camera[:3, 3], _STREET_AXES @ camera[:3, :3])
    first = max(0, int(eye.place[2] // BLOCK_LENGTH) - 1)
    objects = [
        faces
        for block in range(first, first + _BLOCKS_IN_VIEW)
        for faces in _scenery(scene.seed, block, terrain, scene.route)
    ]
    obstacle, place, faces, patches = scene.obstacle, world.obstacle_place(), [], [*scene.patches]
    if obstacle and place and obstacle.shows[round(world.time / PERIOD) % len(obstacle.shows)]:
        faces = world.obstacle_faces()
        if obstacle.solid:
            middles = np.array([face.corners.mean(axis=0) for face in faces])
            towards = ((middles - middles.mean(axis=0)) * (eye.place - middles)).sum(axis=1)
            faces = [face for face, facing in zip(faces, towards, strict=True) if facing > 0]
        if scene.sunny:
            shadow = np.array(_shadow(place[1], 0, obstacle.half_width))
            patches.append(shade(scene.route.place(shadow, place[0]), 0.55))
    return render_posed(eye, terrain, objects, faces, patches)


def _measured(view: View, faults: DepthFaults, rng: np.random.Generator) -> np.ndarray:
    """Stereo errs and fails in blobs, and not pixel by pixel."""

    def blobs(side: int) -> np.ndarray:
        coarse = rng.standard_normal((SIZE[0] // side, SIZE[1] // side), np.float32)
        return cv2.resize(coarse, SIZE[::-1], interpolation=cv2.INTER_CUBIC)

    depth, failure = view.depth + faults.noise * view.depth**2 * blobs(4), blobs(8)
    holes = failure > np.quantile(failure[::4, ::4], 1 - faults.holes)
    depth[holes | (view.depth > faults.reach) | (view.obstacle & faults.misses_obstacle)] = np.nan
    return depth


def photograph(world: World) -> tuple[np.ndarray, np.ndarray | None]:
    """The picture, and the registered depth in metres if the robot has a depth camera."""
    scene = world.scene
    view = _posed_view(world, scene.terrain) if scene.terrain else _level_view(world)
    rgb, rng = view.rgb, np.random.default_rng([scene.seed, round(world.time * 1000)])
    if severity := float(np.interp(world.time, *np.transpose(scene.severity))):
        rgb = add_weather(rgb, view.depth, scene.weather, severity)
    noise = np.frombuffer(rng.bytes(rgb.size), np.uint8).reshape(rgb.shape)
    depth = _measured(view, scene.robot.depth, rng) if scene.robot.depth else None
    return cv2.addWeighted(rgb, 1, noise, 4 / 256, -2), depth

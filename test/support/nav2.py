"""What Nav2's local costmap does with our messages, as its source reads from Humble to Kilted.

It follows LayeredCostmap, StaticLayer, ObstacleLayer and ObservationBuffer, with their defaults.
"""

import numpy as np

FREE, LETHAL, NO_INFORMATION = 0, 254, 255


class StaticLayer:
    is_current = True  # for ever

    def __init__(self, costmap, settings):
        self.costmap, self.settings, self.map = costmap.settings, settings, None

    def hear(self, topic, message, now, camera):
        # A transient-local subscriber does not connect to our volatile publisher.
        connects = not self.settings.get("map_subscribe_transient_local", True)
        if connects and topic == self.settings["map_topic"]:
            self.map = message

    def update(self, costs, points, now):
        if self.map is None:
            return
        assert self.costmap["rolling_window"] and self.map.header.frame_id == "odom"
        info, origin = self.map.info, self.map.info.origin.position  # its rotation is not read
        cells = (points - complex(origin.x, origin.y)) / info.resolution
        x, y = np.floor(cells.real).astype(int), np.floor(cells.imag).astype(int)
        inside = (x >= 0) & (x < info.width) & (y >= 0) & (y < info.height)
        values = np.asarray(self.map.data).view(np.uint8)[y[inside] * info.width + x[inside]]
        unknown = NO_INFORMATION if self.costmap.get("track_unknown_space") else FREE
        own = np.select([values == 255, values >= 100], [unknown, LETHAL], FREE)
        costs[inside] = np.maximum(own, costs[inside]) if self.costmap.get("use_maximum") else own


class ObstacleLayer:
    def __init__(self, costmap, settings):
        self.source, self.cell = settings[settings["observation_sources"]], costmap.cell
        self.marks, self.heard, self.is_current = [], 0.0, True

    def hear(self, topic, scan, now, camera):
        source = self.source
        if topic != source["topic"]:
            return
        assert not source.get("clearing"), "ray tracing is not modelled"
        self.heard, (place, height) = now, camera
        low, high = (source.get(f"{end}_obstacle_height", 0) for end in ("min", "max"))
        if source.get("marking", True) and low <= height <= high:
            ranges = np.asarray(scan.ranges)
            bearings = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
            near = ranges <= source.get("obstacle_max_range", 2.5)
            self.marks += list(place + ranges[near] * np.exp(1j * bearings[near]))

    def update(self, costs, points, now):
        period = self.source.get("expected_update_rate", 0)
        is_watched = period and self.source.get("marking", True)
        self.is_current = not is_watched or now - self.heard <= period
        for mark in self.marks:
            costs[np.abs(points - mark) < self.cell] = LETHAL


class Costmap:
    def __init__(self, settings):
        self.settings, self.cell = settings, settings["resolution"]
        kinds = {f"nav2_costmap_2d::{kind.__name__}": kind for kind in (StaticLayer, ObstacleLayer)}
        named = (settings[name] for name in settings["plugins"])
        self.layers = [kinds[layer["plugin"]](self, layer) for layer in named]

    def hear(self, topic, message, now, camera):
        """`camera` is what tf gives for a scan's frame: its place as x + iy, and its height."""
        for layer in self.layers:
            layer.hear(topic, message, now, camera)

    def update(self, robot, now):
        """The cells' middles, as x + iy in the odometry's frame, and their costs."""
        x, y = (np.arange(0, self.settings[side], self.cell) for side in ("width", "height"))
        corner = robot - complex(self.settings["width"], self.settings["height"]) / 2
        corner = np.round(corner / self.cell) * self.cell + self.cell * (0.5 + 0.5j)
        points = (corner + x + 1j * y[:, None]).ravel()
        unknown = self.settings.get("track_unknown_space")
        costs = np.full(len(points), NO_INFORMATION if unknown else FREE)
        for layer in self.layers:
            layer.update(costs, points, now)
        return points, costs

    @property
    def is_current(self):
        return all(layer.is_current for layer in self.layers)


def top_speed(own, limit, percentage):
    """A controller's, after a nav2_msgs/SpeedLimit."""
    return own if limit == 0 else own * limit / 100 if percentage else limit

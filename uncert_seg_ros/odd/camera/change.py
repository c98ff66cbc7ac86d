"""How a picture differs from those before it. All camera checks share this one measurement.

A live sensor's noise changes many pixels of every tile in every frame. A video encoder removes
that noise, and repeats the still parts of a picture exactly.
"""

import zlib
from dataclasses import dataclass, field

import cv2
import numpy as np

TILES = 12  # a side
_SAMPLES, _CELLS = (108, 192), (36, 64)
_CLOCK_BANDS = 6  # a camera prints its clock into the first or last of so many bands of rows
_TEXTURE = 6  # grey levels within a tile
_STUCK_TILES = 0.7  # of those with any texture
_STUCK_PIXELS = 0.85  # of a tile's
_SETTLING = 0.6  # two frames' change over the sum of each one's, which is 0.5 for noise
_ROUNDING = 0.55  # grey levels; rounding both pictures gives 0.41
_EXPOSURE_STEP = 0.003
_STIR_LEVELS, _STIR_PIXELS = 8, 3
_SHIFT_LEVELS, _SHIFT_PIXELS = 12, 4  # each way; an encoder does that only in its key frames
_UNLIT = 30  # mean grey level
_MOTION_LEVELS = 15  # of a cell's mean; key frames of a very poor stream move it by 13
_CLOCK_ROWS = 4  # of cells


@dataclass(frozen=True)
class Change:
    checksum: int  # of all but the bands that may hold a clock
    is_duplicate: bool  # of the previous picture, by that checksum
    is_repeat: bool  # most of the picture is as it was
    equal_tiles: np.ndarray  # TILES×TILES: bit for bit as they were
    plain_tiles: np.ndarray  # TILES×TILES: of one level, as where the sensor is saturated
    shows_life: bool  # by noise, or by motion however small
    view_moved: bool  # over more of the picture than a clock could take


def packed(picture: np.ndarray) -> str:
    """As text, so that an incident can store it."""
    return picture.astype(np.uint8).tobytes().hex()


def unpacked(text: str, like: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(like.shape)


def without_clock(picture: np.ndarray) -> np.ndarray:
    band = len(picture) // _CLOCK_BANDS
    return picture[band:-band]


def _tiles(samples: np.ndarray) -> np.ndarray:
    rows = samples.reshape(TILES, len(samples) // TILES, TILES, -1)
    return rows.swapaxes(1, 2).reshape(TILES, TILES, -1)


def _gain(now: np.ndarray, before: np.ndarray) -> float:
    return (cv2.mean(now)[0] + 1e-3) / (cv2.mean(before)[0] + 1e-3)


def _is_only_exposure(now: np.ndarray, before: np.ndarray) -> bool:
    """Noise moves pixels both ways, and further than rounding does."""
    up, down = np.count_nonzero(now > before), np.count_nonzero(now < before)
    if min(up, down) > 0.03 * (up + down):
        return False
    unclipped = np.maximum(now, before) < 250
    now, before = now[unclipped], before[unclipped]
    return not now.size or float(np.std(now - _gain(now, before) * before)) < _ROUNDING


def _settles(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bool:
    """An encoder goes on refining a frozen picture: by small steps that it never takes back."""
    both, *each = (
        cv2.mean(np.minimum(cv2.absdiff(a, b), 3))[0]
        for a, b in ((first, third), (first, second), (second, third))
    )
    return min(each) < 1 and both > _SETTLING * sum(each)


def _shifted_rows(now: np.ndarray, before: np.ndarray) -> int:
    """How many rows the things span that moved, by making some pixels brighter and some darker."""
    gaps = now - np.minimum(np.float32(_gain(now, before)) * before, 255)
    up, down = gaps >= _SHIFT_LEVELS, gaps <= -_SHIFT_LEVELS
    if min(np.count_nonzero(up), np.count_nonzero(down)) < _SHIFT_PIXELS:
        return 0
    return int(np.ptp(np.flatnonzero((up | down).any(axis=1)))) + 1


@dataclass
class ChangeMeter:
    samples: list[str] = field(default_factory=list)  # of the last two pictures that differed
    cells: str = ""  # as they were when the view last moved
    was_repeat: bool = False
    shifted_rows: int = 0

    def __call__(self, rgb: np.ndarray, is_video: bool) -> Change | None:
        """None for the first picture."""
        green = cv2.extractChannel(rgb, 1)
        samples = cv2.resize(green, _SAMPLES[::-1], interpolation=cv2.INTER_NEAREST)
        earlier = [unpacked(text, samples) for text in self.samples]
        view_moved = self._view_moved(green)
        if not earlier:
            self.samples = [packed(samples)]
            return None
        now, before = without_clock(samples), without_clock(earlier[-1])
        is_duplicate, tiles = np.array_equal(now, before), _tiles(samples)
        self.samples = [self.samples[0 if is_duplicate else -1], packed(samples)]
        # A tile has 144 samples, so a byte holds their count.
        equal = _tiles(samples == earlier[-1]).sum(axis=2, dtype=np.uint8) / tiles.shape[2]
        texture = tiles.max(axis=2) - tiles.min(axis=2)
        textured = texture > _TEXTURE
        is_repeat = is_duplicate or bool(
            textured.mean() > 0.1 and (equal[textured] >= _STUCK_PIXELS).mean() >= _STUCK_TILES
        )
        # At night a few lamps are all that moves, and they change the picture's mean too.
        shifted_before, self.shifted_rows = self.shifted_rows, _shifted_rows(now, before)
        shifted = min(shifted_before, self.shifted_rows)
        is_unlit = cv2.mean(now)[0] < _UNLIT and cv2.mean(cv2.absdiff(now, before))[0] < _ROUNDING
        view_moved |= is_unlit and shifted > _CLOCK_ROWS * _SAMPLES[0] // _CELLS[0]
        if shifted:
            life = True
        elif is_video and abs(_gain(now, before) - 1) > _EXPOSURE_STEP:
            life = False  # an encoder follows a new exposure block by block, which looks like noise
        elif is_repeat:
            stirred = int(np.count_nonzero(cv2.absdiff(now, before) >= _STIR_LEVELS))
            life = stirred >= _STIR_PIXELS
        else:
            is_key_frame = is_video and self.was_repeat  # which renews even a frozen picture
            life = not (
                is_key_frame
                or _is_only_exposure(now, before)
                or (len(earlier) > 1 and _settles(without_clock(earlier[0]), before, now))
            )
        self.was_repeat = is_repeat
        checksum = zlib.crc32(now.data)
        return Change(checksum, is_duplicate, is_repeat, equal == 1, texture < 3, life, view_moved)

    def _view_moved(self, green: np.ndarray) -> bool:
        # In two steps, since a whole factor is far quicker.
        fine = cv2.resize(green, (4 * _CELLS[1], 4 * _CELLS[0]))
        cells = without_clock(cv2.resize(fine, _CELLS[::-1], interpolation=cv2.INTER_AREA))
        if self.cells:
            before = unpacked(self.cells, cells)
            gaps = np.abs(cells - np.minimum(_gain(cells, before) * before, 255))
            rows = np.flatnonzero(gaps.max(axis=1) >= _MOTION_LEVELS)
            if not (rows.size and rows[-1] - rows[0] >= _CLOCK_ROWS):
                return False
        self.cells = packed(cells)
        return True

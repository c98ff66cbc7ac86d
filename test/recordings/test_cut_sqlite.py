import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from messages import gradient, stamped, write_bag

from uncert_seg_ros import InputError
from uncert_seg_ros.recordings.bag_storage import read_records
from uncert_seg_ros.recordings.inputs import open_recording


def filled_bag(folder, page_size, rows):
    """Two topics, and rows of (topic id, time, data) added as a recorder adds them."""
    records = stamped([gradient()], "/a") + stamped([gradient()], "/b")
    file = next(write_bag(folder / "bag", records).glob("*.db3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(f"DELETE FROM messages; PRAGMA page_size = {page_size}; VACUUM")
        database.execute("BEGIN")
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
        database.execute("COMMIT")
    return file


def read_to_the_cut(file, topics):
    found = []
    with pytest.raises((EOFError, sqlite3.DatabaseError)):
        for record in read_records(file, topics):
            found.append(record)
    return found


@pytest.mark.parametrize(("page_size", "count"), [(512, 1500), (4096, 2000), (65536, 60)])
def test_any_cut_gives_the_rows_before_it_unchanged(tmp_path, page_size, count):
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 3 * page_size, count)
    rows = [(1 + i % 2, i**5, rng.bytes(size)) for i, size in enumerate(sizes.tolist())]
    file = filled_bag(tmp_path, page_size, rows)
    whole, length = list(read_records(file, {"/a", "/b"})), file.stat().st_size
    assert [(time, data) for _, time, data in whole] == [row[1:] for row in rows]
    for share in [1, *sorted(rng.uniform(0.3, 1, 8), reverse=True)]:
        os.truncate(file, int(share * length) - 1)
        found = read_to_the_cut(file, {"/a", "/b"})
        assert found == whole[: len(found)]
        assert len(found) > share * count * 0.95 - 8
    second = read_to_the_cut(file, {"/b"})
    assert second[: len(found) // 2] == found[1::2]


def test_rows_that_were_deleted_stay_deleted(tmp_path):
    file = filled_bag(tmp_path, 4096, [(1, time, bytes(900)) for time in range(400)])
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript("PRAGMA secure_delete = OFF; DELETE FROM messages WHERE id <= 100")
    os.truncate(file, file.stat().st_size - 10 * 4096)
    times = [time for _, time, _ in read_to_the_cut(file, {"/a"})]
    assert len(times) > 200
    assert times == list(range(100, 100 + len(times)))


def test_a_cut_before_the_first_leaf_page_is_named(tmp_path):
    file = next(write_bag(tmp_path / "bag", stamped([gradient(300, 400)] * 12)).glob("*.db3"))
    os.truncate(file, 400_000)
    with pytest.raises(InputError, match=r"bag\.db3 is cut off.*bytes are missing"):
        open_recording(file)


def test_a_camera_that_begins_after_the_cut_adds_no_note(tmp_path):
    pictures = [gradient()] * 60
    records = stamped(pictures) + stamped(pictures, "/late")[-1:]
    file = next(write_bag(tmp_path / "bag", records).glob("*.db3"))
    os.truncate(file, file.stat().st_size * 2 // 3)
    recording = open_recording(file)
    count = len(list(recording.frames()))
    (note,) = recording.notes
    assert f"stopped after {count} frames" in note

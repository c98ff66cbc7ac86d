import numpy as np

from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame
from uncert_seg_ros.recordings.inputs import open_recording


def test_the_cap_removes_the_oldest_incidents_and_nothing_else(tmp_path):
    (labelled := tmp_path / "incident_0/frames/000000.json").parent.mkdir(parents=True)
    labelled.write_text("a user's polygons")
    (tmp_path / "incident_0/incident.json").touch()
    (tmp_path / "incident_notes").mkdir()
    recorder = IncidentRecorder(tmp_path, before=1, after=0.5, cap_bytes=1_500_000, log=print)
    for step in range(200):
        now = 1000 + step / 4
        recorder.add(SeenFrame(np.zeros((100, 250, 3), np.uint8), step, "camera", now, {}))
        if step % 40 == 20:
            recorder.mark_exit(now, {}, None)
        recorder.tick(now)
    recorder.close()
    kept = sorted(tmp_path.glob("incident_1970*"))
    assert (tmp_path / "incident_notes").is_dir() and labelled.exists()
    assert sum(file.stat().st_size for file in tmp_path.glob("incident_1970*/*")) <= 1_500_000
    assert len(kept) == 2
    assert [frame.arrival for frame in open_recording(kept[-1]).frames()] == list(
        np.arange(1044, 1045.6, 0.25)
    )

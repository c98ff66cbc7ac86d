"""A new signal is one class and one line in the table."""

import csv

import pytest

from uncert_seg_ros.odd.signals.signal import Signal, typical_and_spread
from uncert_seg_ros.odd.signals.table import SIGNALS
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.replay.results import read_summary
from uncert_seg_ros.synthetic.harmless import tinted


class Redness(Signal):
    name = figure = "redness"
    title, explanation = "Red cast", "How much more red than blue the picture holds."
    follows_margin = True

    def measure(self, view):
        red, _, blue = view.prediction.coarse_image.mean(axis=(0, 1))
        return (red - blue) / 255

    def fit(self, sample, margin, settings):
        typical, spread = typical_and_spread(sample.distinct[self.name], 0.01)
        return {self.name: typical + margin * spread}

    def limit(self, limits, settings):
        return limits.get(self.name)

    def excess(self, reading, limits, settings):
        return (reading[self.name] - limits.get(self.name, 1)) / 0.01

    def cause(self, value):
        return f"the picture has a red cast of {value:.0%}"


@pytest.fixture
def with_redness():
    SIGNALS.insert(0, signal := Redness())
    yield
    SIGNALS.remove(signal)


def test_it_is_fitted_judged_worded_and_reported(with_redness, cli, tmp_path, folder_of, clear):
    site, out = tmp_path / "site.onnx", tmp_path / "out"
    cli("calibrate", folder_of(clear[:10]), "--input-size", 192, "--out", site)
    drive = folder_of(clear[:5] + [tinted(rgb, 0.3) for rgb in clear[5:10]], "drive")
    cli("replay", drive, "--model", site, "--out", out)
    rows = list(csv.DictReader((out / "frames.csv").read_text().splitlines()))
    limit = ModelFile.read(site).info.calibration["limits"]["redness"]
    assert float(rows[4]["redness"]) < limit < float(rows[-1]["redness"])
    assert (rows[4]["state"], rows[-1]["state"]) == ("in_odd", "out_of_odd")
    assert "red cast of" in rows[-1]["reason"]
    assert [event["signal"] for event in read_summary(out)["events"]] == ["redness"]
    assert Redness.explanation in (out / "report.html").read_text()

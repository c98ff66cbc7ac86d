import re
import shutil

import numpy as np
import pytest

from uncert_seg_ros import Segmenter
from uncert_seg_ros.calibration.history import history_of
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, ModelFile
from uncert_seg_ros.replay.results import read_summary
from uncert_seg_ros.support.files import shipped
from uncert_seg_ros.synthetic.harmless import blurred, exposed, tinted
from uncert_seg_ros.synthetic.street_renderer import render_street

SMALL = "--input-size", 192


@pytest.fixture(scope="module")
def small(clear):
    return [rgb[::2, ::2] for rgb in clear]


@pytest.fixture
def alarms(cli, tmp_path):
    def count(frames, model):
        cli("replay", frames, "--model", model, "--out", tmp_path / "out")
        return read_summary(tmp_path / "out")["figures"]["alarms"]

    return count


def test_the_odd_is_what_was_calibrated_on_and_add_widens_it(
    cli, tmp_path, folder_of, clear, alarms
):
    """The evening, through a softer lens, is another place, in which the model still sees."""
    evening = [blurred(tinted(exposed(rgb, 0.45), 0.35), 2) for rgb in clear]
    dusk, sun = folder_of(evening[-8:], "dusk"), folder_of(clear[:8], "sun")
    first, second = tmp_path / "dusk.onnx", tmp_path / "both.onnx"
    text = cli("calibrate", folder_of(evening[:22], "drive"), "--out", first)
    assert "held-out frames inside the limits: drive" in text
    assert re.search(r"fog 0\.\d, darkness .*, glare .*, blur .*, covered lens 0", text)
    assert (alarms(dusk, first), alarms(sun, first)) == (0, 1)
    before, mixed = first.read_bytes(), folder_of(evening[:3] + clear[:8], "mixed")
    widening = ("calibrate", mixed, "--add", "--start", 0.25, "--model", first, "--out", second)
    assert "no limits both alarm on sun" in cli(*widening, "--must-alarm", sun, status=2)
    assert not second.exists()
    assert "widened by 8" in cli(*widening)
    assert (alarms(dusk, second), alarms(sun, second)) == (0, 0)
    assert first.read_bytes() == before


def test_blank_frames_are_named_and_change_nothing(cli, tmp_path, folder_of, clear):
    blanks = [np.full_like(clear[0], level) for level in (255, 255, 0)]
    cli("calibrate", folder_of(clear[:14]), *SMALL, "--out", tmp_path / "a.onnx")
    spoilt = folder_of(clear[:5] + blanks + clear[5:14], "spoilt")
    text = cli("calibrate", spoilt, *SMALL, "--out", tmp_path / "b.onnx")
    assert "left out 3 blank frames of spoilt: 5, 6, 7" in text
    first, second = (ModelFile.read(tmp_path / f"{x}.onnx").info.calibration for x in "ab")
    assert (first["novelty"], first["limits"]) == (second["novelty"], second["limits"])


def test_footage_on_which_the_model_is_lost_is_refused(cli, tmp_path, folder_of, clear):
    turned = folder_of([rgb[::-1] for rgb in clear[:12]])
    refusal = cli("calibrate", turned, "--out", tmp_path / "new.onnx", status=2)
    assert "the model is lost" in refusal and "train" in refusal


def test_a_dark_frame_makes_no_near_copies_of_the_others(cli, tmp_path, folder_of, clear):
    frames = folder_of([exposed(clear[0], 0.15), *clear[1:8]])
    assert cli("harvest", frames, "--out", tmp_path / "out", "--count", 8).startswith("8 frames")


def test_gamma_for_a_share_or_a_precision(cli, tmp_path, folder_of):
    streets = [render_street(seed, 0, (180, 320)) for seed in range(12)]
    frames, masks = (
        folder_of([s.rgb for s in streets]),
        folder_of([s.labels for s in streets], "masks"),
    )

    def after(*options):
        cli("calibrate", frames, *SMALL, "--out", tmp_path / "new.onnx", *options)
        found = list(
            map(Segmenter.load(tmp_path / "new.onnx", "cpu", threads=1), (s.rgb for s in streets))
        )
        certain = ~np.array([f.uncertain for f in found])
        right = np.array([f.labels == s.labels for f, s in zip(found, streets, strict=True)])
        return certain.mean(), right[certain].mean()

    assert after("--certain-share", 0.6)[0] == pytest.approx(0.6, abs=0.01)
    assert after("--precision", 0.99, "--labels", masks)[1] == pytest.approx(0.99, abs=0.002)


def test_calibrate_refuses_a_standstill_and_its_own_model(cli, tmp_path, folder_of, clear):
    parked = folder_of(clear[:1] * 12)
    assert "longer drive" in cli("calibrate", parked, "--out", tmp_path / "new.onnx", status=2)
    assert "new file" in cli("calibrate", parked, "--out", shipped(DEFAULT_MODEL), status=2)
    assert not (tmp_path / "new.onnx").exists()


def test_it_sets_the_corridors_limit_and_add_raises_it(cli, tmp_path, folder_of, clear):
    def blocked(rgb):
        rgb, (height, width) = rgb.copy(), rgb.shape[:2]
        thing = rgb[height * 3 // 4 : height * 7 // 8, width * 15 // 32 : width * 17 // 32]
        thing[:] = np.random.default_rng(0).integers(256, size=thing.shape)
        return rgb

    def reasons(model):
        cli("replay", road, "--model", model, *params, "--out", tmp_path / "out")
        return (tmp_path / "out/frames.csv").read_text()

    corridor = "[[0.3, 1], [0.45, 0.7], [0.55, 0.7], [0.7, 1]]"
    (tmp_path / "p.yaml").write_text(
        f"/**: {{ros__parameters: {{corridor: '{corridor}', input_size: 192, threads: 1}}}}"
    )
    params, site, wider = (
        ("--params", tmp_path / "p.yaml"),
        tmp_path / "a.onnx",
        tmp_path / "b.onnx",
    )
    road = folder_of(list(map(blocked, clear[:6])), "road")
    assert "alarms on a blob over" in cli(
        "calibrate", folder_of(clear[:14]), *params, "--out", site
    )
    assert "of the corridor" in reasons(site)
    cli("calibrate", road, "--add", "--model", site, *params, "--out", wider)
    assert "of the corridor" not in reasons(wider)


def other_weights(path):
    """The shipped model under another hash, as after a retraining."""
    import onnx  # here, so that the other tests run without it

    graph = onnx.load(shipped(DEFAULT_MODEL))
    graph.graph.doc_string = "retrained"
    onnx.save(graph, path)
    return path


def test_like_repeats_every_step_for_new_weights(cli, tmp_path, folder_of, small):
    drive, evening = folder_of(small[:12], "old/day"), [exposed(x, 0.5) for x in small[12:18]]
    write_rgb(tmp_path / "old/mask.png", np.array([[0]] * 9 + [[1]], np.uint8))
    (tmp_path / "p.yaml").write_text(
        f"/**: {{ros__parameters: {{ignore_mask: {tmp_path}/old/mask.png, threads: 1}}}}"
    )
    first, site, again = (tmp_path / f"{name}.onnx" for name in ("first", "site", "again"))
    params = "--params", tmp_path / "p.yaml"
    cli("calibrate", drive, *params, *SMALL, "--certain-share", 0.7, "--out", first)
    adding = "--add", "--start", 0.3, "--fps", 5, "--model", first
    cli("calibrate", folder_of(evening, "old/evening"), *params, *adding, "--out", site)

    moved = (tmp_path / "old").rename(tmp_path / "moved")
    like = "calibrate", "--like", site, "--model", other_weights(tmp_path / "new.onnx")
    assert "--footage" in cli(*like, "--out", again, status=2)
    assert "leave them out" in cli(*like, "--add", "--out", again, status=2)
    assert "widened by 4 frames" in cli(*like, "--footage", moved, "--out", again)
    old, new = ModelFile.read(site), ModelFile.read(again)
    assert new.weights_sha256 != old.weights_sha256 and new.info.gamma == old.info.gamma
    for part in ("novelty", "limits", "report"):
        assert new.info.calibration[part] == old.info.calibration[part]
    assert len(history_of(new)) == 2

    shutil.copy(moved / "evening/frame0.png", moved / "day/frame12.png")
    assert "gave 12 frames then" in cli(*like, "--footage", moved, "--out", again, status=2)
    assert ModelFile.read(again).sha256 == new.sha256


def test_like_says_what_an_earlier_releases_file_lacks(cli, tmp_path, released):
    old, wider = released / "model.onnx", tmp_path / "wider.onnx"
    cli("calibrate", released / "drive", "--add", "--end", 0.3, "--model", old, "--out", wider)
    for path in (old, wider):  # the added stretch alone must not pass for the whole
        refusal = cli("calibrate", "--like", path, "--out", tmp_path / "new.onnx", status=2)
        assert "an earlier release" in refusal and "on that footage once" in refusal


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_a_forgotten_model_never_replaces_an_export(cli, tmp_path, flags):
    out = other_weights(tmp_path / "robot.onnx")
    before = out.read_bytes()
    assert "--model" in cli("calibrate", tmp_path, "--out", out, *flags, status=2)
    assert out.read_bytes() == before


def test_a_calibration_of_other_weights_needs_overwrite_and_is_kept(
    cli, tmp_path, released, folder_of, small
):
    """The first release's shipped weights, which nothing in the file tells from trained ones."""
    out, old = tmp_path / "site.onnx", ModelFile.read(released / "model.onnx")
    old.write(out)
    command = "calibrate", folder_of(small[:12]), *SMALL, "--out", out
    assert "--model" in cli(*command, status=2)
    assert "longer drive" in cli(*command, "--overwrite", "--end", 0.1, status=2)
    assert [ModelFile.read(x).sha256 for x in tmp_path.glob("*.onnx")] == [old.sha256]
    text = cli(*command, "--overwrite")
    (kept,) = set(tmp_path.glob("*.onnx")) - {out}
    assert f"kept as {kept}" in text and ModelFile.read(kept).sha256 == old.sha256
    assert ModelFile.read(out).weights_sha256 == ModelFile.read().weights_sha256


def test_the_miss_rate_is_stored_and_kept_by_add(cli, tmp_path, folder_of):
    streets = [render_street(seed, 0, (180, 320)) for seed in range(12)]
    for street in streets:
        street.labels[140:160, 150:170], street.rgb[140:160, 150:170] = 8, (250, 0, 250)
    frames, masks = folder_of([s.rgb for s in streets]), folder_of([s.labels for s in streets], "m")
    site, wider = tmp_path / "site.onnx", tmp_path / "wider.onnx"
    command = "calibrate", frames, *SMALL, "--out", site, "--miss-rate"
    assert "need --labels" in cli(*command, 0.3, status=2)
    assert "too few" in cli(*command, 0.01, "--labels", masks, "--end", 0.2, status=2)
    assert "at most 30%" in cli(*command, 0.3, "--labels", masks)
    cli("calibrate", frames, "--add", "--end", 0.2, "--model", site, "--out", wider)
    first, second = (ModelFile.read(path).info.calibration["miss_rate"] for path in (site, wider))
    assert first == second and first["rate"] == 0.3

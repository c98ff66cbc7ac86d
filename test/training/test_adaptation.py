"""The parts of `training.adapt`. test_tutorial.py runs the whole command."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from training.adaptation import footage
from training.adaptation.calibrating import with_gamma, with_odd
from training.adaptation.crops import CropSource, _things
from training.adaptation.fitting import Fitting, _teacher_errors
from training.adaptation.footage import Picked, SiteFootage, hold_back, read_footage
from training.adaptation.judging import failed_if_unmeasured
from training.adaptation.lessons import prepare_lessons
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.spreading import Cells, Spreading
from training.adaptation.teacher import View, best_roll
from training.adaptation.trainable import network_of, with_weights
from training.deployment.graphs import on_cpu
from uncert_seg_ros.comparison.gates import Finding
from uncert_seg_ros.comparison.release_check import ReleaseCheck
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.perception.classes import STREET_CLASSES, VOID_ID
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.synthetic.harmless import tilted
from uncert_seg_ros.synthetic.street_renderer import render_street

CLASSES = list(STREET_CLASSES)
ROAD, SIDEWALK, PERSON = map(CLASSES.index, ("road", "sidewalk", "pedestrian"))
SIZE, ONE_THREAD = (192, 256), Parameters.of({"threads": 1})


@pytest.fixture(scope="module")
def model():
    return ModelFile.read().at_size(192)


@pytest.fixture(scope="module")
def teacher(model):
    return network_of(model)


@pytest.fixture(scope="module")
def streets():
    return [render_street(100 + seed, 0, SIZE) for seed in range(12)]


def picked(pictures, labels=()):
    labels = [*labels, *[None] * len(pictures)]
    return [Picked(0, i, i / 10, rgb, labels[i]) for i, rgb in enumerate(pictures)]


def labelled(drive, time, *classes):
    return Picked(drive, 0, time, None, np.array(classes, np.uint8))


@pytest.mark.parametrize("lengths", [[50], [108_000], [400, 30, 900], [12] * 100])
def test_about_a_fifth_is_held_back_and_never_much(lengths):
    times = [np.arange(length) / 10 for length in lengths]
    held = hold_back(times, ["day"] * len(times), [])
    frames = sum(round(10 * (x.end - x.start)) + 1 for x in held)
    wanted = min(600, max(sum(lengths) / 5, min(30, sum(lengths) / 3)))
    assert 0.5 * wanted <= frames <= 1.3 * wanted


def test_held_back_labels_are_few_and_never_the_only_ones_of_a_class():
    times = [np.arange(200) / 20]
    roads = [labelled(0, time, ROAD) for time in (0.5, 2.5, 4.5, 6.5)]
    (held,) = hold_back(times, ["day"], [*roads, labelled(0, 9, ROAD, SIDEWALK)])
    assert (held.start, held.labelled_frames) == (6, 1)
    (held,) = hold_back(times, ["day"], [labelled(0, 8 + i / 10, ROAD) for i in range(6)])
    assert held.labelled_frames == 0
    (held,) = hold_back([times[0][:21]], ["day"], [labelled(0, t, ROAD) for t in times[0][:21]])
    assert held.labelled_frames == 7
    with pytest.raises(InputError, match="none can be held back"):
        hold_back(times, ["day"], [labelled(0, 2 * i + 0.5, i) for i in range(5)])


def test_long_footage_is_sampled_evenly_in_bounded_memory(model, folder_of, monkeypatch):
    monkeypatch.setitem(footage._MOST_BYTES, False, 40 * 192 * 192 * 3)
    noise = np.random.default_rng(0).integers(256, size=(300, 16, 16, 3), dtype=np.uint8)
    found = read_footage([folder_of(noise)], ReplayOptions(), model.info)
    assert 10 <= len(found.frames) <= 40
    assert np.gcd.reduce([frame.index for frame in found.frames]) == 8
    assert not any(x.holds(frame, 0.2) for x in found.held_back for frame in found.frames)


def test_the_graph_gets_the_networks_weights(model, streets):
    network, rgb = network_of(model), streets[0].rgb
    before = on_cpu(model)(rgb)
    assert np.array_equal(
        on_cpu(with_weights(model, network))(rgb).grid_chances, before.grid_chances
    )
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in network.backbone.parameters():
            weight *= 1 + 0.06 * torch.randn_like(weight)
        labels = network(torch.tensor(rgb[None]).permute(0, 3, 1, 2).float())[0][0].numpy()
    after = on_cpu(with_weights(model, network))(rgb)
    assert (after.labels != labels).mean() < 0.2 * (before.labels != labels).mean()


def test_a_model_without_weights_to_train_is_refused(model):
    with pytest.raises(InputError, match="no trainable weights"):
        network_of(model.changed(training={}))


def test_the_teacher_levels_a_rolled_camera_and_answers_in_its_frame(teacher, streets):
    some = [street.rgb for street in streets[:3]]
    assert best_roll(teacher, some, 40) == 0
    roll = best_roll(teacher, [tilted(rgb, 30) for rgb in some], 40)
    assert -40 <= roll <= -20
    said = View(teacher, tilted(some[0], 30), roll).logits[:-1].argmax(dim=0).numpy()
    road = tilted((streets[0].labels == ROAD).astype(np.uint8), 30)[2::4, 2::4]
    assert ((said == ROAD) == road)[8:-8, 8:-8].mean() > 0.93


@pytest.fixture(scope="module")
def lessons(model, teacher, streets):
    """The site's ground is brick-red road. One small patch says that it is sidewalk."""
    pictures = [street.rgb.copy() for street in streets[:5]]
    for rgb, street in zip(pictures, streets, strict=False):
        rgb[street.labels == ROAD] = rgb[street.labels == ROAD] * [1.15, 0.9, 0.8]
    patch = np.full(SIZE, VOID_ID, np.uint8)
    patch[150:180, 100:160] = SIDEWALK
    recipe = AdaptationRecipe(most_roll=0)
    return prepare_lessons(picked(pictures, [patch]), teacher, model.info, [PERSON], recipe)


def test_one_label_outweighs_a_sure_teacher_on_all_ground_of_its_look(lessons, teacher):
    for lesson in (x for x in lessons if x.kind == "unlabelled"):
        before = View(teacher, lesson.image.numpy(), 0).logits
        said, taught = before[:-1].argmax(dim=0), lesson.logits[:-1].argmax(dim=0)
        taught = torch.where(lesson.labels == VOID_ID, taught, lesson.labels)
        near = taught[36:][said[36:] == ROAD]
        assert len(near) > 300 and (near == SIDEWALK).float().mean() > 0.5
        others = (said != ROAD) & (said != SIDEWALK)
        assert lesson.follows_teacher[others].all()
        assert torch.equal(lesson.logits[:, others], before.half()[:, others])


@pytest.mark.parametrize("looks_tell", [True, False])
def test_looks_spread_a_label_only_if_they_tell_it_in_other_frames(looks_tell):
    torch.manual_seed(0)
    labels = torch.tensor([0, 1]).repeat(50)

    def frame():
        """Each has its own look for the two classes, unless all share one."""
        look = torch.ones(40) if looks_tell else torch.randn(40)
        logits = torch.stack([torch.full((100,), 3.0), 3 * labels + torch.randn(100) - 1], dim=1)
        looks = torch.randn(100, 40) + (labels[:, None] - 0.5) * look
        return Cells(looks, logits, torch.full((100,), -9.0), labels)

    frames = [frame() for _ in range(10)]
    anchors = replace(frames[0], looks=frames[0].looks[:0], logits=frames[0].logits[:0])
    anchors = replace(anchors, labels=labels[:0])
    ridge = Spreading(frames, anchors, [])._best_ridge(frames, anchors)
    assert (ridge == 0.5) == looks_tell


def test_a_rough_polygon_never_turns_a_person_into_ground(model, teacher, streets):
    """The teacher is surest of its sky, which stands in for people here."""
    everything, sky = np.full(SIZE, ROAD, np.uint8), CLASSES.index("sky")
    frames = picked([street.rgb for street in streets[:2]], [everything])
    for lesson in prepare_lessons(frames, teacher, model.info, [sky], AdaptationRecipe()):
        is_sky = lesson.logits[:-1].float().softmax(dim=0)[sky] > 0.6
        assert is_sky.any() and (lesson.labels[is_sky] == VOID_ID).all()


def crop_source(lessons, recipe):
    return CropSource(lessons, recipe, 32, CLASSES, ["road"], [], torch.device("cpu"))


def test_frames_stay_whole_and_a_pasted_thing_has_no_other_target(lessons):
    batch = crop_source(lessons, AdaptationRecipe(batch_size=32))(0)
    assert {x.images.shape[1:3] for x in batch} == {x.image.shape[:2] for x in lessons}
    assert np.mean([bool(crops.unknown.any()) for crops in batch]) > 0.5
    assert np.mean([(crops.unknown > 0).float().mean() for crops in batch]) < 0.2
    for crops in batch:
        pasted = crops.unknown > 0
        assert not crops.teacher_weights[pasted].any() and not crops.label_weights[pasted].any()


@pytest.mark.parametrize(("roll", "sides"), [(0, {1, -1}), (20, {1})])
def test_a_rolled_frame_is_mirrored_only_once_it_is_level(lessons, roll, sides):
    source, rng = crop_source(lessons, AdaptationRecipe()), np.random.default_rng(0)
    lesson = replace(lessons[0], roll=roll)
    windows = [source._window(lesson, np.array([64, 64]), rng) for _ in range(40)]
    assert {int(x[0, 0].sign()) for x in windows if not x[0, 1]} == sides
    assert {int(x[0, 0].sign()) for x in windows} == {1, -1}


@pytest.mark.parametrize(("teachers", "rises"), [([9.0, 2.0], True), ([2.0, 9.0], False)])
def test_only_the_teachers_own_class_is_taught_to_be_sure(teachers, rises):
    """A shift of all classes leaves their chances alone, and moves only the score."""
    shift = torch.zeros((), requires_grad=True)
    logits = torch.cat([torch.tensor([5.0, 4.0]) + shift, torch.zeros(1)])
    taught = torch.tensor([*teachers, 0.0])
    _teacher_errors(logits.view(1, 3, 1, 1), taught.view(1, 3, 1, 1)).sum().backward()
    assert shift.grad == pytest.approx(-1 if rises else 1, abs=1e-4)


@pytest.mark.parametrize(("other", "passes"), [("passed", True), ("unmeasured", False)])
def test_a_model_that_no_gate_could_measure_does_not_pass(other, passes):
    findings = [Finding("stops", "unmeasured", ""), Finding("people", other, "")]
    assert failed_if_unmeasured(ReleaseCheck(None, [], findings)).passed == passes


def test_no_pasted_thing_is_filled_with_a_piece_of_a_person(lessons):
    logits = torch.zeros_like(lessons[0].logits)
    logits[PERSON] = 9

    def things(grey, people):
        lesson = replace(lessons[0], image=torch.full_like(lessons[0].image, grey), logits=logits)
        return _things([lesson], people, np.random.default_rng(0))

    assert things(0, [PERSON]).equal(things(255, [PERSON]))
    assert not things(0, []).equal(things(255, []))


def test_a_resumed_run_ends_with_the_same_weights(model, lessons, monkeypatch):
    monkeypatch.setattr("training.adaptation.fitting._SAVE_EVERY", 0)
    recipe, states = AdaptationRecipe(steps=4, crop=64), []
    source, whole = crop_source(lessons, recipe), Fitting(network_of(model), recipe)
    whole.run(source, lambda: states.append(deepcopy(whole.state())))
    resumed = Fitting(network_of(model), recipe)
    resumed.restore(states[1])
    resumed.run(source, lambda: None)
    halfway, ours, theirs = (x["weights"] for x in (states[1], resumed.state(), states[3]))
    assert all(map(torch.equal, ours.values(), theirs.values()))
    assert not all(map(torch.equal, ours.values(), halfway.values()))


def test_gamma_rises_to_what_the_footage_shows_and_never_falls(model, streets):
    site = SiteFootage(picked([street.rgb for street in streets[:3]]), [], 1)
    raised = with_gamma(model.changed(gamma=0.1), site, ONE_THREAD).info.gamma
    assert 0.3 < raised < 0.8
    assert with_gamma(model.changed(gamma=0.9), site, ONE_THREAD).info.gamma == 0.9


def test_little_footage_widens_the_odd_and_much_replaces_it(model, streets, monkeypatch):
    monkeypatch.setattr("training.adaptation.calibrating._LEAST_TO_REPLACE", 10)
    monkeypatch.setattr("training.adaptation.calibrating.alarming_severities", lambda *_: {})
    old, site = Calibration.of(model, None), SiteFootage(picked([x.rgb for x in streets]), [], 60)
    widened, said = with_odd(model, model, site, ONE_THREAD, 30)
    places = Calibration.of(widened, None).places.places
    assert "widened" in said and np.array_equal(places[: len(old.places.places)], old.places.places)
    replaced, said = with_odd(model, model, replace(site, seconds=3600), ONE_THREAD, 30)
    assert "replaced" in said and len(Calibration.of(replaced, None).places.places) == 1

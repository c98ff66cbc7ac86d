import numpy as np
import pytest
import tiny
from PIL import Image

from training.data.catalogue import open_set
from training.data.check import check_sets
from training.engine.pseudo_labels import (
    LABELS_INDEX,
    label_name,
    pseudo_labelled_sets,
    teacher_recipe,
)
from training.engine.run_data import RunData
from training.engine.warm_start import earlier_weights, warm_start
from training.networks.build import build_network
from training.recipes.data_schema import SetSpec, TeacherSpec
from training.studies import depth_data
from uncert_seg_ros import InputError
from uncert_seg_ros.support.files import write_json

RGB = np.zeros((2, 4, 3), np.uint8)
CLASSES = "classes=[{name: soil, colour: [9, 0, 0]}, {name: crop, colour: [0, 9, 0]}]"
IDS = np.array([[0, 1, 1, 0]] * 2, np.uint8)
COLOURS = np.array([[9, 0, 0], [0, 9, 0]], np.uint8)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)


def folder(root, *overrides, **options):
    spec = SetSpec(name="folder", images=root / "images", masks=root / "masks", **options)
    return open_set(spec, tiny.recipe("supervised", *overrides))


@pytest.mark.parametrize(
    ("name", "image", "mask", "ids"),
    [
        ("cityscapes/val", "leftImg8bit/val/ulm/ulm_1_leftImg8bit.png",
         "gtFine/val/ulm/ulm_1_gtFine_labelIds.png", [7, 26, 24, 9]),
        ("bdd100k/val", "images/10k/val/a.jpg", "labels/sem_seg/masks/val/a.png", [0, 13, 11, 255]),
        ("kitti/training", "training/image_2/000_10.png",
         "training/semantic/000_10.png", [7, 26, 24, 0]),
        ("wilddash/val", "images/a.jpg", "labels/a.png", [38, 35, 24, 36]),
        ("wilddash/val", "de0_100000.png", "de0_100000_labelIds.png", [7, 26, 24, 1]),
        ("synscapes/val", "img/rgb/1.png", "img/class/1.png", [7, 26, 24, 4]),
    ],
)  # fmt: skip
def test_official_layouts_and_ids(tmp_path, name, image, mask, ids):
    name, split = name.split("/")
    save(tmp_path / image, RGB)
    save(tmp_path / mask, np.array([ids] * 2, np.uint8))
    if name == "cityscapes":
        save(tmp_path / mask.replace("labelIds", "color"), RGB)
    recipe = tiny.recipe("supervised")
    found = open_set(SetSpec(name=name, split=split, root=tmp_path), recipe)
    (sample,) = found.samples
    *known, void = sample.labels()[0]
    assert [found.class_names[i] for i in known] == ["road", "car", "person"] and void == 255
    assert found.to_classes(recipe.class_names)[known].tolist() == [3, 8, 9]


def test_the_named_ids_of_cityscapes_are_unknown_and_its_other_void_stays_void(tmp_path):
    save(tmp_path / "leftImg8bit/train/ulm/a_leftImg8bit.png", RGB)
    save(tmp_path / "gtFine/train/ulm/a_gtFine_labelIds.png", np.uint8([[7, 5, 4, 24]] * 2))
    recipe = tiny.recipe("supervised")
    found = open_set(SetSpec(name="cityscapes", root=tmp_path, unknown_ids=[5]), recipe)
    labels = found.to_classes(recipe.class_names)[found.samples[0].labels()]
    assert labels[0].tolist() == [3, 254, 255, 9]
    with pytest.raises(InputError, match="takes no unknown_ids"):
        open_set(SetSpec(name="camvid", root=tmp_path, unknown_ids=[5]), recipe)


def test_a_class_that_a_set_is_not_trusted_for_is_void(tmp_path):
    save(tmp_path / "test/images/a.png", RGB)
    save(tmp_path / "test/masks/a.png", np.uint8([[3, 4, 1, 8]] * 2))
    recipe = tiny.recipe("supervised")

    def labels(*trusted):
        spec = SetSpec(name="on_foot", split="test", root=tmp_path, trusted=list(trusted))
        found = open_set(spec, recipe)
        return found.to_classes(recipe.class_names)[found.samples[0].labels()][0].tolist()

    assert labels() == [3, 4, 1, 8] and labels("road", "sidewalk") == [3, 4, 255, 255]
    with pytest.raises(InputError, match="pavement"):
        labels("pavement")


def test_a_trusted_mask_corrects_a_teacher_only_among_its_classes(tmp_path):
    save(tmp_path / "test/images/a.png", RGB)
    save(tmp_path / "test/masks/a.png", np.uint8([[4, 4, 1, 1]] * 2))
    recipe, teacher = tiny.recipe("supervised"), tmp_path / "labels"
    spec = SetSpec(name="on_foot", split="test", root=tmp_path, trusted=["road", "sidewalk"])
    coarse = open_set(spec, recipe)
    save(teacher / label_name(coarse.samples[0]), np.uint8([[3, 9, 3, 2]] * 2))
    write_json(teacher / LABELS_INDEX, {"format_version": 1, "classes": recipe.class_names})
    (found,) = pseudo_labelled_sets([coarse], teacher, recipe, tmp_path)
    assert found.samples[0].labels()[0].tolist() == [4, 9, 255, 2]


def test_the_splits_of_on_foot_share_no_frame_and_no_neighbour(tmp_path):
    for index in range(100):
        save(tmp_path / f"train/images/{index:03}.png", RGB)
    recipe = tiny.recipe("supervised")
    train, val = (
        [
            int(s.name)
            for s in open_set(SetSpec(name="on_foot", split=x, root=tmp_path), recipe).samples
        ]
        for x in ("train", "val")
    )
    assert len(val) == 70 and min(val) - max(train) > 10


def test_depth_layouts(tmp_path):
    depth = np.array([[0, 512, 6400, 65535]] * 2, np.uint16)
    save(tmp_path / "vkitti_1.3.1_rgb/0001/fog/00000.png", RGB)
    save(tmp_path / "vkitti_1.3.1_depthgt/0001/fog/00000.png", depth)
    assert depth_data.virtual_kitti(tmp_path)[0]().depth[0] == pytest.approx([0, 5.12, 64, 0])
    for kind, content in {
        "image": RGB,
        "groundtruth_depth": depth,
        "velodyne_raw": depth // 2,
    }.items():
        name = f"2011_09_26_drive_0002_sync_{kind}_0000000005_image_02.png"
        save(tmp_path / "depth_selection/val_selection_cropped" / kind / name, content)
    frame = depth_data.kitti_depth(tmp_path)[0]()
    assert (frame.depth[0, 1], frame.sparse[0, 1]) == (2, 1)


def test_masks_as_annotation_tools_save_them(tmp_path):
    palette = Image.fromarray(1 - IDS)
    palette.putpalette(COLOURS[::-1].tobytes())
    masks = {
        "grey.png": IDS,
        "deep.png": IDS.astype(np.uint16),
        "palette.PNG": palette,
        "colour.png": COLOURS[IDS],
        "alpha.png": Image.fromarray(COLOURS[IDS]).convert("RGBA"),
    }
    for name, mask in masks.items():
        save(tmp_path / "masks" / name, mask)
        save(tmp_path / "images" / f"{name[:-4]}.JPG", RGB)
    for stray in ("images/Thumbs.db", "images/._grey.JPG", "masks/labelmap.txt"):
        (tmp_path / stray).write_text("stray")
    assert np.array_equal([s.labels() for s in folder(tmp_path, CLASSES).samples], [IDS] * 5)


def test_the_check_names_every_fault(tmp_path):
    masks = {"good": IDS, "small": IDS[:1], "id": IDS * 7, "colour": COLOURS[IDS] + 1}
    for name in [*masks, "bare"]:
        save(tmp_path / f"images/{name}.png", RGB)
    for name, mask in masks.items():
        save(tmp_path / f"masks/{name}.png", mask)
    with pytest.raises(InputError, match="4 fault") as refusal:
        check_sets([folder(tmp_path, CLASSES)])
    for words in ("bare.png: no mask", "mask 4x1", "id.png: unknown ids 7", "(1, 10, 1)"):
        assert words in str(refusal.value)


def test_a_sliver_of_an_image_is_named_by_the_check(tmp_path):
    save(tmp_path / "images/sliver.png", np.zeros((25, 500, 3), np.uint8))
    save(tmp_path / "masks/sliver.png", np.zeros((25, 500), np.uint8))
    with pytest.raises(InputError, match=r"sliver\.png"):
        check_sets([folder(tmp_path, CLASSES)])


def test_no_drive_is_in_both_splits(tmp_path):
    (tmp_path / "masks").mkdir()
    for index in range(20):
        save(tmp_path / f"images/drive{index % 5}/{index}.png", RGB)
    train, val = (
        {s.path.parent.name for s in folder(tmp_path, val_share=0.2, split=split).samples}
        for split in ("train", "val")
    )
    assert (len(train), len(val), train & val) == (4, 1, set())


def labelled_drives(root, **masks_by_drive):
    for drive, masks in masks_by_drive.items():
        for index, mask in enumerate(masks):
            save(root / f"images/{drive}/{index}.png", RGB)
            save(root / f"masks/{drive}/{index}.png", mask)
    return [s.name for s in folder(root, CLASSES, val_share=0.2, split="val").samples]


@pytest.mark.parametrize(("large", "small"), [("day1", "day2"), ("day2", "day1")])
def test_the_folder_with_most_masks_is_never_held_out(tmp_path, large, small):
    held_out = labelled_drives(tmp_path, **{large: [IDS] * 4, small: [IDS] * 2})
    assert held_out == [f"{small}/0", f"{small}/1"]


def test_the_only_folder_with_a_class_is_never_held_out(tmp_path):
    assert labelled_drives(tmp_path, long=[IDS * 0] * 9, short=[IDS]) == ["long/7", "long/8"]


def test_a_class_that_only_held_out_masks_have_is_named_as_such(tmp_path):
    labelled_drives(tmp_path, day=[IDS * 0] * 4 + [IDS])
    source = (
        f"{{name: folder, images: '{tmp_path}/images', masks: '{tmp_path}/masks', val_share: 0.2}}"
    )
    recipe = tiny.recipe("supervised", CLASSES, f"data.source=[{source}]")
    with pytest.raises(InputError, match="only the masks that val_share holds out have crop"):
        RunData(recipe, tmp_path, tmp_path / "cache")


def test_a_share_of_rendered_frames_has_a_near_person():
    recipe, spec = tiny.recipe("supervised"), SetSpec(name="rendered", frames=6, near_people=0.5)
    person = recipe.class_names.index("pedestrian")
    areas = [(s.labels() == person).mean() for s in open_set(spec, recipe).samples]
    assert min(areas[:3]) > 0.012 > max(areas[3:])


def test_a_share_of_rendered_frames_is_seen_from_the_pavement():
    recipe, spec = tiny.recipe("supervised"), SetSpec(name="rendered", frames=4, from_pavement=0.5)
    ahead = [s.labels()[-20:, 280:360].ravel() for s in open_set(spec, recipe).samples]
    names = [recipe.class_names[np.bincount(labels).argmax()] for labels in ahead]
    assert names == ["road", "road", "sidewalk", "sidewalk"]


def test_the_splits_of_people_share_nobody(tmp_path):
    for index in range(20):
        save(tmp_path / f"{index:02}.png", RGB)
    specs = (SetSpec(name="people", split=x, root=tmp_path) for x in ("train", "val", "test"))
    names = [[s.name for s in open_set(spec, tiny.recipe("supervised")).samples] for spec in specs]
    assert names == [[f"{i:02}" for i in range(16)], ["16", "17"], ["18", "19"]]


def test_a_warm_start_matches_classes_by_name(dropout_run):
    recipe, earlier = tiny.recipe("supervised", "classes=[mud, road]"), earlier_weights(dropout_run)
    network = build_network(recipe)
    assert warm_start(network, recipe, earlier) == []
    assert network.head.classifier.weight[1].equal(earlier.tensors["head.classifier.weight"][3])


@pytest.mark.parametrize(
    ("name", "count", "classes"),
    [("camvid/val", 50, 11), ("kitti/val", 20, 11), ("idd_lite/val", 104, 7), ("bdd/test", 22, 11)],
)
def test_the_real_sets(data, name, count, classes):
    recipe = tiny.recipe("supervised")
    found = open_set(SetSpec.model_validate(name), recipe)
    names, from_truth, _ = found.common_classes(recipe.class_names)
    assert (len(found.samples), len(names)) == (count, classes)
    ahead = [from_truth[s.labels()] for s in found.samples[:10]]
    ahead = [labels[len(labels) * 4 // 5, labels.shape[1] // 2] for labels in ahead]
    assert names[np.bincount(ahead).argmax()] in ("road", "drivable")


def test_a_teacher_learns_from_its_own_sets_or_else_from_the_source():
    recipe, own = tiny.recipe("supervised"), [SetSpec(name="camvid", limit=9)]
    assert teacher_recipe(recipe, TeacherSpec(source=own)).data.source == own
    assert teacher_recipe(recipe, TeacherSpec()).data.source == recipe.data.source

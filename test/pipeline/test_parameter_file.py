import pytest

from uncert_seg_ros.pipeline.parameter_file import check_file, read_parameter_file
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError

SLOW = "{ros__parameters: {braking: 0.5, max_speed: 1.0}}"
COMMON = "/**: {ros__parameters: {camera_height: 1.5}}\n"


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "robot.yaml").write_text(text, "utf-8")
        return tmp_path / "robot.yaml"

    return write


@pytest.mark.parametrize("common", ["", COMMON])
@pytest.mark.parametrize(
    "key", ["uncert_seg", "/*/uncert_seg", "/**/uncert_seg", "/robot1/**", "/**/front/uncert_seg"]
)
def test_replay_takes_every_section_that_the_one_node_would(file, common, key):
    values = read_parameter_file(file(f"{common}{key}: {SLOW}"))
    assert values == {"braking": 0.5, "max_speed": 1.0} | ({"camera_height": 1.5} if common else {})


def test_one_of_several_nodes_is_chosen_by_its_namespace(file):
    path = file(f"front/uncert_seg: {SLOW}\nrear/uncert_seg: {{ros__parameters: {{braking: 3}}}}")
    assert read_parameter_file(path, "rear") == {"braking": 3}
    with pytest.raises(InputError, match=r"sets several nodes .* --namespace"):
        read_parameter_file(path)
    with pytest.raises(InputError, match="has no 'ros__parameters' for /left/uncert_seg"):
        read_parameter_file(path, "/left/")


@pytest.mark.parametrize("common", ["", COMMON])
@pytest.mark.parametrize("key", ["uncert_seg", "/*/*/uncert_seg", "/**/uncert_seg_ros"])
def test_a_section_that_misses_the_node_is_refused_even_beside_a_common_one(file, common, key):
    with pytest.raises(InputError, match=r"for /robot1/uncert_seg, .* under '/\*\*/uncert_seg:'"):
        check_file(file(f"{common}{key}: {SLOW}"), "/robot1/uncert_seg")


def test_one_camera_of_two_may_have_a_section_beside_the_common_one(file):
    (doubt,) = check_file(file(f"{COMMON}/**/rear/uncert_seg: {SLOW}"), "/r/front/uncert_seg")
    assert "/**/rear/uncert_seg is not for /r/front/uncert_seg" in doubt
    with pytest.raises(InputError):
        check_file(file(f"/**/rear/uncert_seg: {SLOW}"), "/r/front/uncert_seg")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no 'ros__parameters'"),
        ("uncert_seg: {braking: 1}", "has no 'ros__parameters'"),
        ("a: [b", "not valid YAML"),
        ("&a {b: *a}", "not valid YAML"),
        ("/**: {ros__parameters: {Braking: 1}}", "'Braking': did you mean 'braking'"),
    ],
)
def test_a_mistake_is_named(file, text, words):
    with pytest.raises(InputError, match=words):
        read_parameter_file(file(text))


def test_replay_passes_over_the_gates_keys(file):
    text = "/**: {ros__parameters: {limit_speed: true, braking: 1}}"
    assert read_parameter_file(file(text)) == {"braking": 1}


def test_a_released_file_keeps_its_meaning(released):
    given = Parameters.of(read_parameter_file(released.parent / "f0c5384/robot.yaml")).values()
    names = "camera_height", "robot_width", "robot_front", "braking", "max_speed"
    assert [given[name] for name in names] == [1.5, 1.0, 0.3, 2.0, 5.0]

import pytest

from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import shipped


@pytest.mark.parametrize(
    "cameras", ["a=/x/image,b_2=y", " a = /x/image  b_2=y,", ["a=/x/image", "/b_2=y"]]
)
def test_cameras_as_users_type_them(cameras):
    assert Parameters.of({"cameras": cameras}).node.camera_topics() == {"a": "/x/image", "b_2": "y"}


@pytest.mark.parametrize("cameras", ["a=/x,b", "a=/x,a=/y", "a-1=/x", "a=", "a=/x//y", "é=/x"])
def test_cameras_that_ros_would_refuse_or_confuse(cameras):
    with pytest.raises(InputError, match="cameras"):
        Parameters.of({"cameras": cameras}).node.camera_topics()


def test_the_gates_cameras_in_a_shared_file_name_no_topics():
    assert Parameters.of({"cameras": ["front", "rear"]}).node.camera_topics() == {}


def test_the_shipped_parameter_file_holds_the_defaults():
    assert Parameters.of(read_parameter_file(shipped("config/segment.yaml"))) == Parameters()

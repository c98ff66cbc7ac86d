import pytest

from uncert_seg_ros.ros.tools.environment import keep_dds_private


@pytest.fixture(scope="session")
def dds():
    import rclpy

    keep_dds_private()
    rclpy.init(args=[])
    yield
    rclpy.try_shutdown()


@pytest.fixture
def start(dds, tmp_path):
    from rig import Rig

    rigs = []

    def started(**options):
        rigs.append(Rig(tmp_path, **options))
        return rigs[-1]

    yield started
    for rig in rigs:
        rig.close()

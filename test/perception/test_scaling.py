import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uncert_seg_ros.perception.scaling import scale_nearest

SIZES = st.tuples(st.integers(1, 12), st.integers(1, 12))


@given(SIZES, SIZES, st.sampled_from([np.uint8, np.float32]))
def test_each_pixel_takes_the_one_under_its_centre(old, new, kind):
    plane = np.arange(np.prod(old)).reshape(old).astype(kind)
    rows, columns = (
        [int((index + 0.5) * before / after + 1e-9) for index in range(after)]
        for before, after in zip(old, new, strict=True)
    )
    found = scale_nearest(plane, new)
    assert found.dtype == kind and np.array_equal(found, plane[np.ix_(rows, columns)])

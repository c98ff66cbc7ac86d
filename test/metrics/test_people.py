import numpy as np

from uncert_seg_ros.metrics.people import count_people


def test_each_person_counts_once_and_is_missed_under_half():
    truth, labels = np.zeros((2, 200, 200), np.uint8)
    for column, covered, label in ((10, 20, 9), (30, 10, 10), (50, 9, 9), (70, 20, 8)):
        truth[:20, column : column + 4] = 9
        labels[:covered, column : column + 4] = label
    truth[100:104, :4] = 10  # too small to count
    truth[150:] = 255
    assert count_people(truth, labels, [9, 10]) == (4, 2)
    assert count_people(truth, labels, []) == (0, 0)

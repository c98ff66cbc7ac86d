import pytest

from uncert_seg_ros import InputError
from uncert_seg_ros.replay.exits import read_exits, score_alarms


@pytest.mark.parametrize(
    "content",
    [
        b"start,end\n1.5,4\n60,\n",
        b"\xef\xbb\xbfStart;End;Note\r\n1,5;4;Br\xfccke\r\n;;\r\n60;;\r\n",
        b'note,"end", start \n"a, b\nc",0:00:04,"0:00:01.5"\n\n,,0:01:00',
        b"sep=\t\nstart\tend\r1.5\t4\r60\r",
        b"start,end\n1.5E+00,4.0E+00\n6e1,",
    ],
)
def test_exits_as_spreadsheets_save_them(tmp_path, content):
    (tmp_path / "exits.csv").write_bytes(content)
    assert read_exits(tmp_path / "exits.csv") == [(1.5, 4), (60, float("inf"))]


@pytest.mark.parametrize("row", ["1:30,2:00", "1.7E+09,", "5,4", "1,5,4,5", '"1,200",', "nan,"])
def test_ambiguous_rows_are_named(tmp_path, row):
    (tmp_path / "exits.csv").write_text(f"start,end\n{row}\n")
    with pytest.raises(InputError, match="row 2"):
        read_exits(tmp_path / "exits.csv")


def test_delay_misses_and_false_alarms():
    exits = [(1e9 + 100, 1e9 + 150), (140, 200), (1000, 1100)]
    found = score_alarms([(10, 12), (100.5, 202)], exits, first_stamp=1e9, until=2000)
    assert (found["delays"], found["misses"], found["false_alarms_per_hour"]) == ([0.5], 1, 2)

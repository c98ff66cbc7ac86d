from pathlib import Path

import pytest

from uncert_seg_ros.support.files import locked


def test_a_folder_that_its_last_holder_removes_meanwhile_is_made_again(tmp_path, monkeypatch):
    def vanishing(path, **_):
        monkeypatch.undo()
        raise FileExistsError(17, "File exists", str(path))

    monkeypatch.setattr(Path, "mkdir", vanishing)
    with locked(tmp_path / "shared"):
        assert (tmp_path / "shared").is_dir()


@pytest.mark.parametrize("make", [Path.touch, lambda path: path.symlink_to("nowhere")])
def test_a_file_or_a_dead_link_in_its_place_is_refused(tmp_path, make):
    make(tmp_path / "taken")
    with pytest.raises(FileExistsError), locked(tmp_path / "taken"):
        pass

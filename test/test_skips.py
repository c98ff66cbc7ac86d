import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("where", ["def test_it(): ", ""], ids=["in a test", "in a module"])
def test_a_skip_fails_only_in_ci(tmp_path, monkeypatch, where):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_a.py").write_text(f"import pytest\n{where}pytest.importorskip('absent')")
    (tmp_path / "test_b.py").write_text("def test_it(): pass")
    for ci in ("", "1"):
        monkeypatch.setenv("CI", ci)
        done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)
        assert bool(done.returncode) == bool(ci) == (b"CI may not skip" in done.stdout)

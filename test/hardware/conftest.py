"""Users' hardware as far as a plain x86-64 machine can stand in for it: `make test-hardware`."""

import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def installed(request):
    """Installs wheels into a folder of pytest's cache, once."""

    def install(name, *arguments):
        folder = request.config.cache.mkdir(name)
        if not (folder / ".ready").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--upgrade"]
            subprocess.run([*pip, "--target", folder, *arguments], check=True)
            (folder / ".ready").touch()
        return folder

    return install

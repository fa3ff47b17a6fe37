import shlex
from typing import NamedTuple

import pytest

from gpuclust import _device
from gpuclust.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def gpuclust(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(_device, "survey", lambda: _device.Survey((), "CuPy is not installed"))

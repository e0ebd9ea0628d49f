import shlex
from pathlib import Path

import pytest

import cid3
from cid3.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder that holds tennis.csv and melon.csv; return both its outputs."""
    monkeypatch.chdir(tmp_path)
    for name, source in (("tennis", "tennis"), ("melon", "watermelon-3.0")):
        Path(f"{name}.csv").write_bytes((Path(cid3.datasets.__file__).parent / f"{source}.csv").read_bytes())

    def command(line, fails=False):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return out, err

    return command


@pytest.fixture
def error_of(run):
    def command(line):
        out, err = run(line, fails=True)
        assert not out
        assert len(err.splitlines()) <= 2
        return err

    return command

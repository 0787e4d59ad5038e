import os
from pathlib import Path

import pytest


@pytest.fixture
def files():
    return Path(__file__).parents[2] / "cluster"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a shell script on PATH that records its arguments, and return the record's path."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)

    def make(name, body=""):
        calls = tmp_path / f"{name}.calls"
        calls.touch()
        (tmp_path / name).write_text(f"#!/bin/bash\n(IFS='|'; echo \"$*\") >>'{calls}'\n{body}\n")
        (tmp_path / name).chmod(0o755)
        return calls

    return make

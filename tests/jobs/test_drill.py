import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.namespace import namespace


@pytest.mark.ray
def test_the_short_drill_holds(tmp_path):
    if not shutil.which("weed"):
        pytest.skip("needs an S3 server: put SeaweedFS's `weed` on PATH")
    with namespace(tmp_path / "trial"):  # which skips where there can be none
        command = [sys.executable, "-m", "benchmarks.drill", "--short"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "bit-identical" in done.stdout
    assert done.stdout.count("holds") == 7 + bool(shutil.which("prometheus"))

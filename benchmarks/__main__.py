"""`python -m benchmarks [NAME…]` prints one JSON line per case."""

import importlib
import json
import pkgutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

modules = (m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if not m.ispkg)
names = sys.argv[1:] or [name for name in modules if name != "case" and name[0] != "_"]
if len(names) > 1:  # A process for each, or one's thread count and peak memory would be the next's.
    ends = [subprocess.run([sys.executable, "-m", "benchmarks", name]) for name in names]
    sys.exit(any(end.returncode for end in ends))
for case in importlib.import_module(f"benchmarks.{names[0]}").cases():
    print(json.dumps(asdict(case)), flush=True)

"""`python -m benchmarks [NAME…]` prints one JSON line per case."""

import importlib
import json
import pkgutil
import sys
from dataclasses import asdict
from pathlib import Path

modules = (m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if not m.ispkg)
for name in sys.argv[1:] or [name for name in modules if name != "case" and name[0] != "_"]:
    for case in importlib.import_module(f"benchmarks.{name}").cases():
        print(json.dumps(asdict(case)), flush=True)

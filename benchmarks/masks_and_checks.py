"""Every real head in CINGULUM_TEST_DATA, without its mask. It takes about eight minutes."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.case import Case

_HEADS = ("ixi_2mm/*_T1.nii.gz", "ixi_4mm/*_T1.nii.gz", "t1/*_T1*", "mni/*_T1w_*")
_MOVES = 10


def cases() -> Iterator[Case]:
    if not os.environ.get("CINGULUM_TEST_DATA"):
        yield Case("Good heads that pass", None, None, None, 1, "", "needs CINGULUM_TEST_DATA")
        return
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    import numpy as np

    from cingulum.imaging.quality import badness
    from support.heads import dice, moved_head, prepare
    from support.pet import error_mm

    data = Path(os.environ["CINGULUM_TEST_DATA"])
    heads = [path for pattern in _HEADS for path in sorted(data.glob(pattern))]
    labelled, rejected, nearest = {}, [], 0.0
    for path in heads:
        scan = prepare(mri=path)["mri"]
        nearest = max(nearest, badness(scan.measures))
        rejected += [f"{path.name}: {scan.problems[0]}"] if scan.problems else []
        if path.parent.name == "ixi_2mm":
            labelled[path] = scan
    passed = 1 - len(rejected) / len(heads)
    note = (
        f"of {len(heads)}; the worst is {nearest:.2f} of the way to a limit. {' '.join(rejected)}"
    )
    yield Case("Good heads that pass", passed, None, passed, 1, "share", note.strip())

    overlaps = [dice(scan, path) for path, scan in labelled.items()]
    note = f"of {len(overlaps)}, against DLMUSE's automatic masks; mean {np.mean(overlaps):.3f}"
    yield Case("Lowest mask Dice", min(overlaps), None, min(overlaps) / 0.97, 1, "Dice", note)

    errors = []
    with tempfile.TemporaryDirectory() as folder:
        for seed, (path, scan) in enumerate(list(labelled.items())[:_MOVES]):
            file, motion = moved_head(path, Path(folder), seed)
            moved = prepare(mri=file)["mri"]
            assert not moved.problems, moved.problems
            back = moved.to_template @ motion @ np.linalg.inv(scan.to_template)
            errors.append(error_mm(back, np.eye(4)))
    note = f"of {len(errors)}, moved 30° and 40 mm; mean {np.mean(errors):.2f}; the limit is 0.6"
    yield Case("Largest moved-head error", max(errors), None, 0.6 / max(errors), 1, "mm", note)

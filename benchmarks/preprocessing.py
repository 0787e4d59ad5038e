"""One real 1 mm head, against ANTsPy in the same run, on one thread. It takes about four minutes.

It needs CINGULUM_TEST_DATA. ANTsPy pins an older NumPy and SciPy, so it gets `.venv-ants`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import Case

_ROOT = Path(__file__).resolve().parents[1]
_HEAD = "t1/omega_sub-0002_T1.mgz"
_PEER = "antspyx==0.6.3"
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)


def cases() -> Iterator[Case]:
    if not os.environ.get("CINGULUM_TEST_DATA"):
        yield Case("T1 at 1 mm", None, None, None, 35, "CPU s", "needs CINGULUM_TEST_DATA")
        return
    import numpy as np

    from cingulum.imaging.motion import displacement
    from cingulum.imaging.template import smooth_map

    head = Path(os.environ["CINGULUM_TEST_DATA"], _HEAD).resolve()
    with tempfile.TemporaryDirectory() as folder:
        ours = _run(folder, sys.executable, "-m", "benchmarks.preprocessing", head, folder)
        files = (Path(folder, f"{name}.nii.gz") for name in ("head", "mask", "brain", "template"))
        peer = _run(folder, _ants_python(), _ROOT / "benchmarks/_ants.py", *files)
    brain = smooth_map("mask", 1)
    matrices = (np.array(side["from_template"]) for side in (ours, peer))
    apart = displacement(*matrices, brain.holding(brain.data > 0.5).points())
    note = (
        f"{_PEER}: default N4 ({peer['n4_seconds']:.0f} s) and Affine, given our mask. Ours "
        f"includes masking and checks; median of 3, after a first scan of {ours['first']:.1f} s"
    )
    seconds, pet_seconds = ours["seconds"], ours["pet_seconds"]
    yield Case("T1 at 1 mm", seconds, peer["seconds"], peer["seconds"] / seconds, 35, "CPU s", note)
    yield _at_most("T1 peak memory", ours["gigabytes"], 1.5, "GB", "the whole process")
    yield _at_most("Affine from ANTs'", apart, 1, "mm", "mean over the brain, on the same input")
    yield _at_most("PET to SUVR at 1 mm", pet_seconds, 5, "CPU s", "simulated 2 mm amyloid PET")
    yield _at_most("PET to MRI error", ours["pet_error_mm"], 1, "mm", "simulated, known motion")


def _at_most(name: str, ours: float, limit: float, unit: str, note: str) -> Case:
    return Case(name, ours, None, limit / ours, 1, unit, f"ratio to a limit of {limit:g}; {note}")


def _run(scratch: str, *command: str | Path) -> dict[str, Any]:
    environment = os.environ | _ONE_THREAD | {"TMPDIR": scratch, "ANTS_RANDOM_SEED": "1"}
    done = subprocess.run(command, cwd=_ROOT, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _ants_python() -> Path:
    python = _ROOT / ".venv-ants/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", _PEER], stdout=sys.stderr, check=True)
    return python


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def _measure_ours(source: str, folder: Path) -> dict[str, Any]:
    """Runs in a process of its own, for its peak memory. It leaves the peer's input in `folder`."""
    sys.path.append(str(_ROOT / "tests"))
    import deepbet  # noqa: F401 (imports are not timed)
    import nibabel as nib
    import numpy as np

    from cingulum.imaging.mri import prepare_mri
    from cingulum.imaging.pet import prepare_pet
    from cingulum.imaging.settings import PreprocessSettings
    from cingulum.imaging.template import template_map
    from support import pet as simulate

    settings, image, head = PreprocessSettings(), nib.load(source), str(folder / "head.nii.gz")
    nib.save(nib.Nifti1Image(np.asarray(image.dataobj), image.affine), head)
    seconds = []
    for _ in range(4):
        elapsed, (scan, anatomy) = _timed(lambda: prepare_mri(head, None, False, settings))
        seconds.append(elapsed)
    assert scan.mask and not scan.problems
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    inputs = {"mask": scan.mask, "brain": anatomy.brain, "template": template_map("t1")}
    for name, volume in inputs.items():
        simulate.save(folder / f"{name}.nii.gz", volume.data, volume.affine)

    centre = anatomy.brain.centre()
    motion = simulate.rigid((12, -5, 7), (8, -14, 11), centre)
    uptake = simulate.labelled_uptake(source, "amyloid-positive")
    data, affine = simulate.scanned(*uptake, motion, voxel_mm=2, fwhm_mm=6, centre=centre)
    file = simulate.save(folder / "pet.nii.gz", simulate.noisy(data), affine)
    pet_seconds, pet = _timed(lambda: prepare_pet(file, "pib", anatomy, None, False, settings))
    found = np.linalg.inv(pet.to_template) @ scan.to_template
    return {
        "first": seconds[0],
        "seconds": statistics.median(seconds[1:]),
        "gigabytes": int(peak_kb) * 1024 / 1e9,
        "from_template": anatomy.from_template.tolist(),
        "pet_seconds": pet_seconds,
        "pet_error_mm": simulate.error_mm(found, motion, centre),
    }


if __name__ == "__main__":
    print(json.dumps(_measure_ours(sys.argv[1], Path(sys.argv[2]))))

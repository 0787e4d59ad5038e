"""The peer, run by `.venv-ants`: `python _ants.py HEAD MASK BRAIN TEMPLATE` prints JSON.

It times ANTsPy's default N4 and affine on the head, then registers the stripped and corrected
BRAIN, untimed, so that the two affines can be compared on the same input.
"""

import json
import sys
import time
from typing import Any

import ants
import numpy as np


def affine(template: Any, brain: Any) -> list[list[float]]:
    """Register and resample; return the 4x4 matrix from template to scanner millimetres, RAS."""
    files = ants.registration(template, brain, type_of_transform="Affine")["fwdtransforms"]
    found = ants.read_transform(files[0])
    origin, *axes = (np.array(found.apply_to_point(p)) for p in ((0, 0, 0), *100 * np.eye(3)))
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*((axis - origin) / 100 for axis in axes), origin])
    lps = np.diag([-1, -1, 1, 1])
    return (lps @ matrix @ lps).tolist()


head_file, mask_file, brain_file, template_file = sys.argv[1:]
template = ants.image_read(template_file)
start = time.process_time()
head = ants.n4_bias_field_correction(ants.image_read(head_file))
n4_seconds = time.process_time() - start
affine(template, head.new_image_like(head.numpy() * ants.image_read(mask_file).numpy()))
seconds = time.process_time() - start
matrix = affine(template, ants.image_read(brain_file))
print(json.dumps({"seconds": seconds, "n4_seconds": n4_seconds, "from_template": matrix}))

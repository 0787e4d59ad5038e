"""What preprocessing gives."""

from dataclasses import dataclass, field

import numpy as np

from cingulum.imaging.volume import Volume
from cingulum.records.visits import Modality


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """One scan on the template's grid. It passed quality control if `problems` is empty.

    A scan with problems still has its volume where one could be made, so that a user can overrule.
    """

    volume: np.ndarray | None = None  # float32, exactly 0 outside the mask; z-scores or SUVR
    measures: dict[str, float] = field(default_factory=dict)  # finite; see `quality.MEASURES`
    problems: list[str] = field(default_factory=list)  # first the kind, then the details
    picture: bytes | None = None  # JPEG; none where it might show a face
    to_template: np.ndarray | None = None  # 4x4, scanner to template millimetres, RAS
    mask: Volume | None = None  # an MRI's brain mask, on the file's own grid


@dataclass(frozen=True)
class PreparedVisit:
    """The scans that were given."""

    scans: dict[Modality, PreparedScan]

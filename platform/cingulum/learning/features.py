"""Features arranged by visit."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cingulum.learning.views import Views
from cingulum.records.visits import MODALITIES


@dataclass(frozen=True)
class VisitFeatures:
    rows: np.ndarray  # positions in the visit table, ascending
    features: Tensor  # [rows, 2, F], zero for an absent scan
    present: Tensor  # bool [rows, 2]

    @classmethod
    def of(cls, features: Tensor, views: Views) -> "VisitFeatures":
        """Arrange features [views, F], of at most one view for each scan."""
        rows, position = np.unique(views.row, return_inverse=True)
        arranged = features.new_zeros(len(rows), len(MODALITIES), features.shape[1])
        present = torch.zeros(arranged.shape[:2], dtype=torch.bool, device=features.device)
        arranged[position, views.modality] = features
        present[position, views.modality] = True
        return cls(rows, arranged, present)

    def at(self, rows: np.ndarray) -> "VisitFeatures":
        """Select some of the rows."""
        position = np.searchsorted(self.rows, rows)
        return VisitFeatures(rows, self.features[position], self.present[position])

    def without(self, modality: int) -> "VisitFeatures":
        present = self.present.clone()
        present[:, modality] = False
        return VisitFeatures(self.rows, self.features * present[..., None], present)

"""The fitted harmoniser, which is applied to batches of volumes on the training device."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from pydantic import ValidationError

from cingulum.harmonize import recipe as layout
from cingulum.harmonize.combat import Combat
from cingulum.harmonize.histogram import match_histogram
from cingulum.harmonize.recipe import Recipe
from cingulum.records.errors import InputError, StorageError
from cingulum.records.settings import Settings
from cingulum.records.visits import MODALITIES, Modality

_ARRAYS = ("voxels", "mean", "slopes", "stretch", "offset")


class _Header(Settings):
    format: Literal[1]
    shape: tuple[int, ...] | None
    recipes: dict[Modality, Recipe]


class Harmoniser(torch.nn.Module):
    """Tracer scale, histogram matching and ComBat, in that order. `Harmoniser()` does nothing.

    It holds averages over training people and nothing about any one of them. What belongs to one
    scan travels with that scan, in its row.
    """

    def __init__(
        self,
        recipes: Mapping[Modality, Recipe] | None = None,
        combats: Mapping[Modality, Combat] | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__()
        self.recipes = {m: (recipes or {}).get(m, Recipe(modality=m)) for m in MODALITIES}
        self.shape = shape  # of the volumes that ComBat was fitted on
        for modality, combat in (combats or {}).items():
            for name in _ARRAYS:
                array = torch.as_tensor(getattr(combat, name)).contiguous()
                self.register_buffer(f"{modality}_{name}", array)

    def rows(
        self, modality: Modality, visits: pd.DataFrame, landmarks: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[str]]:
        """Return float32 rows [n, P] for `forward`, and a flag for the user on each, often "".

        `visits` has a row for each scan. These columns are read where present, and no other:

        - `cohort`, `scanner`, and for PET `pet_scanner` and `tracer`. Without `cohort`, a scanner
          is found by its name alone or as COHORT/NAME.
        - `age` and `sex`, unless the model predicts them.
        - `person` and `days`: a person's scans on one scanner share the earliest one's histogram
          map. So of `landmarks` [n, L], only the rows of those first scans are used.
        """
        return self.recipes[modality].rows(visits, landmarks)

    @torch.no_grad()
    def forward(
        self, modality: Modality, volumes: torch.Tensor, rows: torch.Tensor
    ) -> torch.Tensor:
        """Harmonise float32 `volumes` [B, X, Y, Z], given their `rows` [B, P]. 0 stays 0."""
        if rows.shape != (len(volumes), layout.ROW_WIDTH):
            raise ValueError(f"{len(volumes)} volumes came with rows of shape {rows.shape}.")
        recipe = self.recipes[modality]
        original = values = volumes.flatten(1)
        if recipe.scale_tracers:
            values = torch.addcmul(rows[:, layout.OFFSET, None], values, rows[:, layout.GAIN, None])
        if recipe.reference is not None:
            reference = values.new_tensor(recipe.reference)
            values = match_histogram(values, rows[:, layout.LANDMARK_COLUMNS], reference)
        if hasattr(self, f"{modality}_voxels"):
            if volumes.shape[1:] != self.shape:
                raise InputError(
                    f"The harmoniser was fitted on volumes of shape {self.shape}, not "
                    f"{tuple(volumes.shape[1:])}. Preprocess with the model's voxel size."
                )
            values = self._combat(modality, values, rows)
        if values is original:
            return volumes
        return values.masked_fill_(original == 0, 0).view(volumes.shape)

    def _combat(self, modality: Modality, values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """y + (y − α − x·β) · stretch − offset. No matrix product, which autocast would round."""
        voxels, mean, slopes, stretch, offset = (
            self.get_buffer(f"{modality}_{n}") for n in _ARRAYS
        )
        voxels = voxels.long().expand(len(values), -1)
        slots = rows[:, layout.SLOT].long()
        change = values.gather(1, voxels).sub_(mean)
        for x, slope in zip(rows[:, layout.COVARIATE_COLUMNS].T, slopes, strict=True):
            change.addcmul_(x[:, None], slope, value=-1)
        change.mul_(stretch[slots]).sub_(offset[slots]).mul_(slots[:, None] >= 0)
        return values.scatter_add(1, voxels, change)

    def to_bytes(self) -> bytes:
        """Return a safetensors file, in which the tensor `header` is JSON."""
        header = _Header(format=1, shape=self.shape, recipes=self.recipes).model_dump_json()
        text = torch.frombuffer(bytearray(header.encode()), dtype=torch.uint8)
        return safetensors.torch.save({"header": text, **self.state_dict()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Harmoniser":
        try:
            tensors = safetensors.torch.load(data)
            header = _Header.model_validate_json(tensors["header"].numpy().tobytes())
            combats = {
                modality: Combat(*(tensors[f"{modality}_{name}"].numpy() for name in _ARRAYS))
                for modality, recipe in header.recipes.items()
                if any(scanner.slot is not None for scanner in recipe.scanners)
            }
        except (safetensors.SafetensorError, KeyError, ValidationError) as error:
            raise StorageError(
                "The stored harmoniser is damaged, or was written by a newer Cingulum. "
                "Upgrade Cingulum, or restore the file."
            ) from error
        return cls(header.recipes, combats, header.shape)

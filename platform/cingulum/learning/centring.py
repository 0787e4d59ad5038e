"""Fits the mean volumes that the encoders take from their input."""

from contextlib import closing

import numpy as np
import pandas as pd
import torch

from cingulum.learning.feed import Feed
from cingulum.learning.networks.encoders import Encoders
from cingulum.learning.passes import inference_plan
from cingulum.learning.views import Views, scans_present
from cingulum.records.visits import MODALITIES

_MOST_PEOPLE = 256


@torch.no_grad()
def fit_mean_volumes(encoders: Encoders, feed: Feed, visits: pd.DataFrame) -> None:
    """Average the first harmonised scan of training people, spread evenly over the table.

    A voxel's mean is over the scans whose mask holds it.
    """
    present = scans_present(visits) & (visits["split"] == "train").to_numpy(dtype=bool)[:, None]
    for number, modality in enumerate(MODALITIES):
        if (mean := encoders.mean_volume(modality)) is None:
            continue
        rows = np.flatnonzero(present[:, number])
        rows = rows[~visits["person"].iloc[rows].duplicated().to_numpy()]
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_PEOPLE), dtype=int)]
        views = Views.of(rows, present & (np.arange(len(MODALITIES)) == number))
        total = torch.zeros(2, *mean.shape, dtype=torch.float64, device=feed.ranks.device)
        with closing(feed.stream(inference_plan(views, feed))) as batches:
            for batch in batches:
                if len(batch.mine):
                    volumes = feed.load(batch, batch.views[batch.mine])[1]
                    total[0] += volumes.sum(dim=0, dtype=torch.float64)
                    total[1] += volumes.count_nonzero(dim=0)
        sums, counts = feed.ranks.sum_(total)
        mean.copy_(sums / counts.clamp(min=1))

"""Each site's intensities before and after harmonisation, for people to look at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from cingulum.harmonize.fitting import Read
from cingulum.harmonize.harmoniser import Harmoniser
from cingulum.records.visits import MODALITIES, Modality

_QUANTILES = np.arange(1, 100, 2) / 100
_SCANS_PER_MODALITY = 120
_FEWEST_PER_SITE = 5  # so that no profile is one person's


class Sampled(NamedTuple):
    modality: Modality
    site: str
    volume: str
    row: list[float]


def profile_sample(visits: pd.DataFrame, rows: dict[Modality, np.ndarray]) -> list[Sampled]:
    """Choose a bounded number of people from each site, evenly along the table."""
    sample = []
    for modality in MODALITIES:
        column = f"{modality}_volume"
        scans = visits.reset_index(drop=True).dropna(subset=column)
        sites = scans.drop_duplicates(["site", "person"]).groupby("site")
        most = max(_FEWEST_PER_SITE, _SCANS_PER_MODALITY // max(sites.ngroups, 1))
        for site, people in sites:
            if len(people) >= _FEWEST_PER_SITE:
                spaced = np.linspace(0, len(people) - 1, min(most, len(people))).astype(int)
                for index, name in people[column].iloc[spaced].items():
                    sample.append(Sampled(modality, site, name, rows[modality][index].tolist()))
    return sample


def intensity_profiles(
    harmoniser: Harmoniser, sample: Sequence[Sampled], read: Read
) -> pd.DataFrame:
    """Return each site's mean brain quantiles: `modality`, `site`, `stage`, `quantile`, `value`."""
    records = []
    for modality, site, name, row in sample:
        before = torch.tensor(read(name)).float()
        after = harmoniser(modality, before[None], torch.tensor([row]))[0]
        brain = before.numpy() != 0
        for stage, volume in (("before", before), ("after", after)):
            values = np.sort(volume.numpy()[brain])
            marks = values[(_QUANTILES * len(values)).astype(int)].tolist() if len(values) else []
            records += [(modality, site, stage, *m) for m in zip(_QUANTILES, marks, strict=False)]
    keys = ["modality", "site", "stage", "quantile"]
    table = pd.DataFrame(records, columns=[*keys, "value"])
    return table.groupby(keys, as_index=False, sort=False)["value"].mean()

"""Further columns for the synthetic cohort, drawn from its truth with measurement noise."""

import numpy as np
import pandas as pd

from cingulum.records.keys import content_key


def with_clinical(visits: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Add scores, volumes and biomarker status. A rescan repeats the values of its day."""
    own = np.array([_normal(subject) for subject in truth["subject"]]).T
    noise = np.array([_normal(*visit) for visit in truth[["subject", "days"]].to_numpy()]).T
    # Cognition follows the clinical course, whatever its cause. Stable MCI has a fixed deficit.
    to_dementia = truth.reindex(columns=["years_to_dementia"]).fillna(np.inf).to_numpy()[:, 0]
    decline = 3.0 * np.logaddexp(0, 5 - to_dementia)
    stable = 6.0 * ((visits["diagnosis"] == "MCI").to_numpy(dtype=bool) & np.isinf(to_dementia))
    adas = (9 + decline + stable) * np.exp(0.2 * own[0]) + 2.5 * noise[0]
    ventricles = (0.008 + 0.009 * truth["ventricle_mm"]) * np.exp(0.03 * noise[1])
    hippocampus = 8500 * (1 - truth["hippocampal_loss"]) * np.exp(0.08 * own[1] + 0.03 * noise[2])
    liability = truth.groupby("subject")["centiloid"].transform("first") / 80 + own[2]
    return visits.assign(
        adas13=adas.clip(0, 85).round(1),
        ventricles_icv=ventricles.round(5),
        hippocampus=hippocampus.round(),
        apoe4=np.digitize(liability, [0.9, 2.2]),
        tau=(truth["disease_years"] + 1.5 * noise[3] > 2).astype(int),
        neurodegeneration=(truth["hippocampal_loss"] + 0.03 * noise[4] > 0.23).astype(int),
    )


def _normal(*seed: object) -> np.ndarray:
    return np.random.default_rng(int(content_key(*seed), 16)).normal(size=5)

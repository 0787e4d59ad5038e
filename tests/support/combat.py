"""The reference implementation of ComBat."""

import pandas as pd
from neuroCombat import neuroCombat


def by_neurocombat(data, labels, covariates):
    table = pd.DataFrame(covariates).add_prefix("x")
    result = neuroCombat(data.T, table.assign(batch=labels), "batch", continuous_cols=list(table))
    return result["data"].T

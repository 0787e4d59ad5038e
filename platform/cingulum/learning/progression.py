"""Forecasts diagnosis and bounded scores from a person's history and their latest scan.

`observed` has a row per visit: `person`, `day`, `known`, `age`, `diagnosis` as a class number, and
the scores. `scans` has `person`, `day`, `known`, and a network's outputs in all further columns.
A forecast made on some day reads only the rows whose `known` lies before it.

Every model is linear in the person's state and in that state times the years ahead. Scores are
modelled on the logit of their range, so that change levels off towards its ends.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.decomposition import PCA
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from cingulum.metrics.weights import Undefined
from cingulum.records.visits import DAYS_PER_MONTH, DIAGNOSES, FORECAST_CEILINGS

_YEAR = 12 * DAYS_PER_MONTH
# Shares by which a score's range is widened at each end, or a step near an end would look huge.
_PADDING = {"adas13": 0.06, "ventricles_icv": 0.001}
_FOLDS = 5
_PENALTIES = (1, 5, 25, 125)
_PEOPLE_PER_COMPONENT, _MOST_COMPONENTS = 10, 6
_HALF_TRUSTED = 30  # people with a scan. Scaling its features down raises their penalty.
_MOST_SDS = 4
_SPREAD_FEATURES = len(DIAGNOSES) + len(FORECAST_CEILINGS)  # the first columns of `_clinical`
_SCAN = "scan:"


class Forecaster:
    """Fitted on every pair of a moment in someone's history and a later visit of theirs.

    `scans` must hold only people whom the network was not trained on, whose outputs are as
    uncertain as a new person's. Everyone counts alike, however many visits they have.
    """

    def __init__(self, observed: pd.DataFrame, scans: pd.DataFrame) -> None:
        moments = observed[["person"]].assign(at=observed["known"] + 1)
        moments = moments.drop_duplicates(ignore_index=True)
        later = moments.reset_index(names="moment").merge(observed, on="person")
        later = later[later["day"] >= later["at"]]
        pairs = {t: later.dropna(subset=t) for t in ("diagnosis", *FORECAST_CEILINGS)}
        for target, rows in pairs.items():
            if rows["person"].nunique() < _FOLDS:
                raise Undefined(f"too few training people have a later value of {target}")
        if pairs["diagnosis"]["diagnosis"].nunique() < 2:
            raise Undefined("the training people's later diagnoses are all the same")

        self._typical = {
            score: (observed.groupby("diagnosis")[score].median(), observed[score].median())
            for score in FORECAST_CEILINGS
        }
        state = self._state(observed, scans, moments)
        self._age = state["age"].median() if state["age"].count() else 0.0
        self._scaler = StandardScaler().fit(_clinical(state, self._age))
        self._fit_scans(state)
        self._scores = {}
        for target, rows in pairs.items():
            own, truth = state.loc[rows["moment"]], rows[target].to_numpy()
            design, spread = self._design(own, target, rows["day"].to_numpy())
            weight = _evenly(rows["person"])
            if target == "diagnosis":
                self._classes = LogisticRegression(max_iter=1000, tol=1e-3)
                self._classes.fit(design, truth.astype(int), weight)
            else:
                change = _logit(truth, target) - _logit(own[target].to_numpy(), target)
                self._scores[target] = _Change.fit(design, spread, change, weight, rows["person"])

    @property
    def reads_scans(self) -> bool:
        return self._components is not None

    def forecast(
        self, observed: pd.DataFrame, scans: pd.DataFrame, people: pd.Index, days: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Forecast on day 0 for rising `days`: [people × days, 3] by target.

        These are the classes' probabilities, or a score's median, lower and upper quartile.
        """
        state = self.now(observed, scans, people)
        state, when = state.loc[state.index.repeat(len(days))], np.tile(days, len(people))
        chances = np.zeros((len(state), len(DIAGNOSES)))
        design = self._design(state, "diagnosis", when)[0]
        chances[:, self._classes.classes_] = self._classes.predict_proba(design)
        forecasts = {"diagnosis": chances}
        for score, model in self._scores.items():
            last = _logit(state[[score]].to_numpy(), score)
            design, spread = self._design(state, score, when)
            # Whatever a small sample suggests, a later day is no surer than an earlier one.
            size = np.maximum.accumulate(model.size.predict(spread).reshape(-1, len(days)), axis=1)
            change = model.centre.predict(design)[:, None] + np.outer(size, model.errors)
            forecasts[score] = _from_logit(last + change, score)
        return forecasts

    def now(self, observed: pd.DataFrame, scans: pd.DataFrame, people: pd.Index) -> pd.DataFrame:
        """Return each person's last values before day 0. A score never measured is typical."""
        moments = pd.DataFrame({"person": people.astype(observed["person"].dtype), "at": 0.0})
        return self._state(observed, scans, moments)

    def _state(
        self, observed: pd.DataFrame, scans: pd.DataFrame, moments: pd.DataFrame
    ) -> pd.DataFrame:
        rows = _known_at(moments, observed)
        state = moments.join(rows.groupby("moment")[["day", "age", "diagnosis"]].last())
        state["diagnosis_day"] = rows.dropna(subset="diagnosis").groupby("moment")["day"].last()
        for score, (by_diagnosis, overall) in self._typical.items():
            values = rows.dropna(subset=score)
            values = values.assign(level=_logit(values[score].to_numpy(), score))
            each = values.groupby("moment")[[score, "level", "day"]]
            first, last = each.first(), each.last()
            typical = state["diagnosis"].map(by_diagnosis).fillna(overall)
            state[score] = last[score].reindex(state.index).fillna(typical)
            state[f"{score}_day"] = last["day"]
            # A year more in the divisor damps the slope of a short history.
            years = 1 + (last["day"] - first["day"]) / _YEAR
            state[f"{score}_slope"] = (last["level"] - first["level"]) / years
            recent = each.tail(3)["level"].groupby(values["moment"]).mean()
            state[f"{score}_blip"] = last["level"] - recent
        latest = _known_at(moments, scans.dropna()).drop_duplicates("moment", keep="last")
        outputs = latest.set_index("moment")[scans.columns.drop(["person", "day", "known"])]
        return state.join(outputs.add_prefix(_SCAN))

    def _fit_scans(self, state: pd.DataFrame) -> None:
        """Keep the main directions of what the scans say beyond the clinical state.

        That part averages zero, which is therefore the right value for someone without a scan.
        """
        outputs = state.filter(like=_SCAN).dropna()
        state, self._components = state.loc[outputs.index], None
        people = state["person"].nunique()
        count, self._trust = people // _PEOPLE_PER_COMPONENT, people / (people + _HALF_TRUSTED)
        if not count or not outputs.std().gt(0).any():
            return
        self._outputs = StandardScaler().fit(outputs.to_numpy())
        self._expected = Ridge().fit(
            self._scaled(state),
            self._outputs.transform(outputs.to_numpy()),
            _evenly(state["person"]),
        )
        surprise = self._surprise(state)
        count = min(count, _MOST_COMPONENTS, int(np.linalg.matrix_rank(surprise, rtol=1e-4)))
        self._components = PCA(count, whiten=True, svd_solver="full").fit(surprise)

    def _surprise(self, state: pd.DataFrame) -> np.ndarray:
        outputs = self._outputs.transform(state.filter(like=_SCAN).to_numpy())
        return outputs - self._expected.predict(self._scaled(state)).reshape(outputs.shape)

    def _scaled(self, state: pd.DataFrame) -> np.ndarray:
        return self._scaler.transform(_clinical(state, self._age)).clip(-_MOST_SDS, _MOST_SDS)

    def _design(
        self, state: pd.DataFrame, target: str, when: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what predicts a target on the days `when`, and what predicts its error."""
        features, scanned = self._scaled(state), np.zeros(len(state), dtype=bool)
        if self._components is not None:
            surprise = self._surprise(state)
            components = self._components.transform(np.nan_to_num(surprise))
            scanned = ~np.isnan(surprise[:, 0])
            components[~scanned] = 0
            components = self._trust * components.clip(-_MOST_SDS, _MOST_SDS)
            features = np.column_stack([features, components])
        measured = state[f"{target}_day"]
        years = (when - measured.fillna(state["day"]).to_numpy()) / _YEAR
        ahead = np.log1p(years) if target == "diagnosis" else years / 2
        design = np.column_stack([features, features * ahead[:, None], 3 * ahead])
        spread = [np.log1p(years), scanned * np.log1p(years), measured.isna()]
        return design, np.column_stack([*spread, features[:, :_SPREAD_FEATURES]])


@dataclass(frozen=True)
class _Change:
    """A ridge regression, and a model of the size of its errors on people whom it has not seen."""

    centre: Ridge
    size: GammaRegressor
    errors: np.ndarray  # the median and quartiles of error / size

    @classmethod
    def fit(
        cls,
        design: np.ndarray,
        spread: np.ndarray,
        change: np.ndarray,
        weight: np.ndarray,
        people: pd.Series,
    ) -> "_Change":
        folds = list(GroupKFold(_FOLDS).split(design, groups=pd.factorize(people)[0]))
        weighted = {"sample_weight": weight}
        tried = {
            penalty: change
            - cross_val_predict(Ridge(penalty), design, change, cv=folds, params=weighted)
            for penalty in _PENALTIES
        }
        penalty, errors = min(tried.items(), key=lambda item: np.abs(item[1]) @ weight)
        size = GammaRegressor(alpha=1 / weight.sum()).fit(spread, np.abs(errors) + 1e-6, weight)
        quartiles = np.quantile(
            errors / size.predict(spread), [0.5, 0.25, 0.75], weights=weight, method="inverted_cdf"
        )
        return cls(Ridge(penalty).fit(design, change, weight), size, quartiles)


def _clinical(state: pd.DataFrame, typical_age: float) -> np.ndarray:
    columns = {name: state["diagnosis"] == k for k, name in enumerate(DIAGNOSES)}
    columns |= {score: _logit(state[score].to_numpy(), score) for score in FORECAST_CEILINGS}
    for score in FORECAST_CEILINGS:
        columns |= {name: state[name] for name in (f"{score}_slope", f"{score}_blip")}
        columns[f"no_{score}"] = state[f"{score}_day"].isna()
    columns["age"] = state["age"].fillna(typical_age)
    return pd.DataFrame(columns, dtype=float).fillna(0).to_numpy()


def _known_at(moments: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return, for each moment, its person's rows that were known before it, oldest first."""
    rows = moments.reset_index(names="moment").merge(table, on="person")
    return rows[rows["known"] < rows["at"]].sort_values("day", kind="stable")


def _logit(values: np.ndarray, score: str) -> np.ndarray:
    padding = _PADDING[score]
    return logit((values / FORECAST_CEILINGS[score] + padding) / (1 + 2 * padding))


def _from_logit(levels: np.ndarray, score: str) -> np.ndarray:
    padding = _PADDING[score]
    return FORECAST_CEILINGS[score] * (expit(levels) * (1 + 2 * padding) - padding).clip(0, 1)


def _evenly(people: pd.Series) -> np.ndarray:
    return 1 / people.groupby(people).transform("size").to_numpy(dtype=float)

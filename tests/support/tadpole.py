"""Invented people with a known course, as a TADPOLE download and as tables for the forecaster."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2018-01-01")


def courses(people, seed=0):
    """Yearly visits from 2011-2015 to 2021. `pace` drives all decline, and no table shows it."""
    rng, rows = np.random.default_rng(seed), []
    for rid in range(9001, 9001 + people):
        first = START - pd.Timedelta(days=int(rng.integers(900, 2500)))
        pace, level, size = rng.gamma(1.5, 0.1), rng.uniform(0, 2), rng.lognormal(-3.7, 0.3)
        age = rng.uniform(60, 85)
        for year in range((START - first).days // 365 + 4):
            date = first + pd.Timedelta(days=365 * year + int(year and rng.integers(-40, 40)))
            severity = level + pace * year
            rows.append(
                {
                    "rid": rid,
                    "date": date,
                    "year": year,
                    "age": round(age + (date - first).days / 365.25, 2),
                    "diagnosis": int(np.digitize(severity, [1, 2])),
                    "adas13": round(np.clip(6 + 9 * severity + rng.normal(0, 2), 0, 85), 2),
                    "ventricles_icv": round(size * np.exp(0.3 * severity + rng.normal(0, 0.03)), 6),
                    "pace": pace,
                }
            )
    return pd.DataFrame(rows)


def observed(visits):
    day = (visits["date"] - START).dt.days.astype(float)
    return visits.assign(person="adni:" + visits["rid"].astype("string"), day=day, known=day)


def download(root, visits):
    """Write the visits before 2018 as D1 and D2, and the rest as D4. Every tenth is not in D2."""
    root.mkdir(parents=True, exist_ok=True)
    past = visits[visits["date"] < START]
    pd.DataFrame(
        {
            "RID": past["rid"],
            "PTID": "999_S_" + past["rid"].astype(str),
            "VISCODE": [f"m{12 * year}" if year else "bl" for year in past["year"]],
            "D1": 1,
            "D2": (past["rid"] % 10 > 0).astype(int),
            "EXAMDATE": past["date"],
            "AGE": past.groupby("rid")["age"].transform("first"),
            "PTGENDER": "Female",
            "DX": np.array(["NL", "MCI", "Dementia"])[past["diagnosis"]],
            "ADAS13": past["adas13"].mask(past.index % 11 == 0, -4),
            "Ventricles": (past["ventricles_icv"] * 1.5e6).mask(past.index % 5 == 0),
            "ICV": 1.5e6,
        }
    ).to_csv(root / "TADPOLE_D1_D2.csv", index=False)
    later = visits[(visits["date"] >= START) & (visits["rid"] % 10 > 0)]
    pd.DataFrame(
        {
            "RID": later["rid"],
            "CognitiveAssessmentDate": later["date"],
            "Diagnosis": pd.Series(
                np.array(["CN", "MCI", "AD"])[later["diagnosis"]], later.index
            ).mask(later.index % 13 == 0),
            "ADAS13": later["adas13"].mask(later.index % 7 == 0),
            "ScanDate": later["date"] + pd.Timedelta(days=25),
            "Ventricles": later["ventricles_icv"].mask(later.index % 3 == 0),
        }
    ).to_csv(root / "TADPOLE_D4_corr.csv", index=False)
    return root

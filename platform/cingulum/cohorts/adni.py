"""ADNI as downloaded, and TADPOLE, whose tables are an extract of it. Tables join on the RID."""

import re

import pandas as pd

from cingulum.cohorts.adni_images import adni_scans
from cingulum.cohorts.columns import birth_days, day_numbers, known_tracer, status
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import DAYS_PER_YEAR, Findings, stacked
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.pairing import nearest
from cingulum.cohorts.series import as_rows
from cingulum.records.cells import each
from cingulum.records.errors import InputError
from cingulum.records.visits import CALENDAR, CHALLENGE_DATE

_SAME_ASSESSMENT_DAYS = 90


def read_adni(root: str, layout: Layout, found: Findings) -> None:
    download = Download(root, layout, found)
    tables = {
        name: download.table(name).rename(columns={"date": "day"})
        for name in ("adnimerge", "dxsum", "ptdemog", "amyloid", "tau", "truth")
    }
    if all(tables[name].empty for name in ("adnimerge", "dxsum", "truth")):
        raise download.lacks("adnimerge", "dxsum")
    scans = adni_scans(download)
    scans["ptid"] = scans["subject"]
    scans["rid"] = scans["ptid"].str.extract(r"(\d+)$")[0].astype("float64")
    ptids = stacked([scans, *tables.values()]).groupby("rid")["ptid"].first()
    scans = _admitted(scans.assign(item=scans["path"]), ptids, layout, found)
    merge, dxsum, demographics, amyloid, tau, truth = (
        _admitted(table, ptids, layout, found) for table in tables.values()
    )

    volumes = merge.assign(
        ventricles_icv=merge["ventricles"] / merge["icv"].where(merge["icv"] > 0)
    )
    found.add_clinical(
        *_diagnoses(volumes, dxsum, layout.scores),
        truth[["subject", "day", "diagnosis", "age", "adas13", "item"]],
        # D4's ventricles are divided by the ICV already, and have a date of their own.
        truth[["subject", "ventricles_icv", "item"]].assign(day=truth["scan_date"]),
    )
    _people(merge, demographics, found)
    sites = pd.DataFrame({"subject": ptids, "site": ptids.str.extract(r"^(\d+)_")[0]})
    found.people.append(sites.dropna())
    amyloid, tau = _usable(amyloid, found), _usable(tau, found)
    scans["suvr"] = _of_same_pet(scans, stacked([amyloid, tau]), layout)
    found.rows.append(as_rows(scans))
    first_days = stacked([rows[["subject", "day"]] for rows in found.rows]).groupby("subject").min()
    to_challenge = _day_number(CHALLENGE_DATE) - first_days["day"]
    found.people.append(to_challenge.rename(CALENDAR).reset_index())
    tau_status = status(tau["suvr"], tau["tracer"].map(layout.cutoffs).astype("float64"))
    found.measures += [
        amyloid[["subject", "day", "amyloid", "centiloid"]],
        tau[["subject", "day"]].assign(tau=tau_status),
        *_biomarkers(merge, layout),
    ]


def _admitted(
    table: pd.DataFrame, ptids: pd.Series, layout: Layout, found: Findings
) -> pd.DataFrame:
    """Name each row's `subject` by its PTID where a table gives one, and drop what must go."""
    number = each(table["rid"], "{:.0f}".format, "string")
    table = table.assign(subject=table["rid"].map(ptids).astype("string").fillna(number))
    table = found.drop(table, table["subject"].isna(), "item", "the row has no RID")
    if layout.withdrawn:
        matches = re.compile(layout.withdrawn).fullmatch
        withdrawn = each(table["subject"], lambda ptid: bool(matches(ptid)), "boolean")
        table = found.drop(table, withdrawn, "item", "ADNI has withdrawn this participant")
    if layout.until and "day" in table:
        last = _day_number(layout.until)
        table = found.drop(table, table["day"] > last, "item", f"it is dated after {layout.until}")
    return table


def _day_number(date: object) -> float:
    return day_numbers(pd.Series([pd.Timestamp(date)]))[0]


def _diagnoses(merge: pd.DataFrame, dxsum: pd.DataFrame, scores: list[str]) -> list[pd.DataFrame]:
    """Return both tables' visits. Where both speak DXSUM decides: it has a dementia's cause."""
    state = dxsum["diagnosis"].fillna(dxsum["dxchange"]).fillna(dxsum["former_diagnosis"])
    if len(state) and state.isna().all():
        raise InputError(
            "DXSUM has no diagnosis under DIAGNOSIS, DXCHANGE or DXCURREN. If the column is named "
            "otherwise, give `tables: dxsum: columns: diagnosis:` in a mapping file."
        )
    other_cause = (dxsum["cause"] == 2) | ((dxsum["other_dementia"] == 1) & (dxsum["ad"] != 1))
    key = ["subject", "visit"]
    visit_days = dxsum[key].join(merge.groupby(key)["day"].first(), on=key)["day"]
    dxsum = dxsum.assign(
        diagnosis=state.mask(state.isin(["AD"]) & other_cause, "other dementia"),
        day=dxsum["day"].fillna(visit_days),
    )
    dated = dxsum[dxsum["day"].notna()]
    same_code = merge[key].join(dated.groupby(key)["diagnosis"].first(), on=key)["diagnosis"]
    same_time = nearest(merge, dated, "diagnosis", _SAME_ASSESSMENT_DAYS, by="subject")
    state = merge["diagnosis"].fillna(merge["dxchange"]).where(same_code.isna() & same_time.isna())
    visit = ["subject", "day", "diagnosis", "item"]
    return [table.filter([*visit, *scores]) for table in (dxsum, merge.assign(diagnosis=state))]


def _people(merge: pd.DataFrame, demographics: pd.DataFrame, found: Findings) -> None:
    """ADNIMERGE repeats the baseline age on every row, so it gives a birthday, not an age."""
    at_baseline = merge["day"].where(merge["visit"].isin(["bl"]))
    baseline = merge["baseline_date"].fillna(at_baseline)
    facts = merge.columns.intersection(["subject", "sex", "education", "apoe4", "d1", "d2"])
    born = birth_days(demographics["birth"]).fillna(birth_days(demographics["birth_year"]))
    found.people += [
        merge[facts].assign(born=baseline - merge["age"] * DAYS_PER_YEAR),
        demographics[["subject", "sex", "education"]].assign(born=born),
    ]


def _usable(pets: pd.DataFrame, found: Findings) -> pd.DataFrame:
    pets = found.drop(pets, pets["qc"] < 1, "item", "the PET measure has not passed ADNI's checks")
    return pets.assign(tracer=each(pets["tracer"], known_tracer, "string"))


def _of_same_pet(scans: pd.DataFrame, pets: pd.DataFrame, layout: Layout) -> pd.Series:
    """Return each scan's SUVR, which is comparable only within one tracer."""
    scans, pets = (t.assign(key=t["subject"] + t["tracer"].fillna("")) for t in (scans, pets))
    pets = pets[pets["tracer"].notna()]
    return nearest(scans, pets, "suvr", layout.windows.same_visit, by="key")


def _biomarkers(merge: pd.DataFrame, layout: Layout) -> list[pd.DataFrame]:
    """Return ADNIMERGE's measures, and a status for each that has a cut-off: PET before CSF."""
    cutoff = layout.cutoffs.get
    when = merge[["subject", "day"]]
    return [
        when.assign(
            amyloid=status(merge["av45"], cutoff("av45")).fillna(
                status(merge["fbb"], cutoff("fbb"))
            ),
            tau=status(merge["csf_ptau"], cutoff("csf_ptau")),
            neurodegeneration=1 - status(merge["fdg"], cutoff("fdg")),
        ),
        when.assign(amyloid=1 - status(merge["csf_abeta"], cutoff("csf_abeta"))),
        merge[["subject", "day", "csf_abeta", "csf_tau", "csf_ptau"]],
    ]

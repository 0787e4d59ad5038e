"""AIBL as downloaded. Its RIDs overlap ADNI's, and name other people."""

from cingulum.cohorts.columns import birth_days
from cingulum.cohorts.download import Download
from cingulum.cohorts.findings import Findings, stacked
from cingulum.cohorts.ida import ida_series
from cingulum.cohorts.layout import Layout
from cingulum.cohorts.pairing import nearest, on_that_day
from cingulum.cohorts.series import as_rows, best_series, close_together

_KEY = ["subject", "visit"]
_MRI_TABLES = {"mrimeta": "1.5T", "mri3meta": "3T"}
_PET_TABLES = {"pibmeta": "pib", "av45meta": "florbetapir", "flutemeta": "flutemetamol"}


def read_aibl(root: str, layout: Layout, found: Findings) -> None:
    download = Download(root, layout, found)
    tables = {name: download.table(name).rename(columns={"date": "day"}) for name in layout.tables}
    diagnoses, people = tables["pdxconv"], tables["ptdemog"]
    if diagnoses.empty:
        raise download.lacks("pdxconv")

    # The diagnosis has no date of its own: the visit's tests give it, or else its MRI.
    mris = stacked([tables[name].assign(field=field) for name, field in _MRI_TABLES.items()])
    mris = mris[mris["performed"].fillna(1) == 1]
    tests = stacked([tables["neurobat"], tables["mmse"], tables["cdr"], mris])
    visits = diagnoses.join(tests.groupby(_KEY).first().filter(["day", *layout.scores]), on=_KEY)
    found.add_clinical(visits.drop(columns="visit"))

    alleles = tables["apoeres"][["allele1", "allele2"]]
    found.people += [
        people[["subject", "sex"]].assign(born=birth_days(people["birth"])),
        tables["apoeres"][["subject"]].assign(
            apoe4=(alleles == 4).sum(axis=1).where(alleles.notna().all(axis=1))
        ),
    ]

    scans = ida_series(download)
    scans = found.drop(scans, scans["day"].isna(), "path", "no folder dates the image")
    pets = stacked([tables[name].assign(tracer=tracer) for name, tracer in _PET_TABLES.items()])
    is_pet = scans["modality"] == "pet"
    scans["tracer"] = scans["tracer"].fillna(on_that_day(scans[is_pet], pets, "tracer"))
    scans = found.drop(
        scans, is_pet & scans["tracer"].isna(), "path", "the PET's tracer is unknown"
    )
    scans = best_series(scans, close_together(scans, layout.windows.same_visit), layout, found)
    site = nearest(scans, visits, "site", by="subject")
    field = on_that_day(scans[scans["modality"] == "mri"], mris, "field").reindex(scans.index)
    found.rows.append(as_rows(scans.assign(scanner=site + " " + field)))

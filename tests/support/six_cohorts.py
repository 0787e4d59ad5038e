"""The paper's six cohorts as invented downloads, with enough people for five folds."""

import cingulum
from support import downloads, tadpole
from support.downloads import N3, UNIFORM, ida_image, oasis_image, write

# Diagnoses at entry and two years on.
_COURSES = [("CN", "CN"), ("MCI", "MCI"), ("MCI", "AD"), ("AD", "AD")]
_OASIS = {
    "CN": ("0,0,Cognitively normal", "1,0,0,0,,"),
    "MCI": ("0.5,1.5,uncertain dementia", "0,0,0,1,,"),
    "AD": ("1,5,AD Dementia", "0,1,,,1,"),
}


def register(folder, workspace, people=40):
    """Lay out and register all six under the names of jobs/paper.yaml, granted to `memory`."""
    roots = {
        "adni": _adni(folder / "adni", people),
        "oasis3": _oasis3(folder / "oasis3", people // 2),
        "aibl": downloads.aibl(folder / "aibl"),
        "miriad": downloads.miriad(folder / "miriad"),
        "tadpole": tadpole.download(folder / "tadpole", tadpole.courses(people)),
        "biofinder": downloads.bids(folder / "biofinder"),
    }
    agreement = write(folder, "agreement.txt", "An invented agreement.")
    for name in roots.keys() - {"tadpole"}:
        own = {"ethics": "invented", "answers": {"storage": ["local"], "compute": ["local"]}}
        cingulum.grant_licence(
            name,
            project="memory",
            expires="2999-12-31",
            agreement=agreement,
            workspace=workspace,
            **(own if name == "biofinder" else {}),
        )
    for name, root in roots.items():
        kind = "bids" if name == "biofinder" else name
        cingulum.add_cohort(name, root, format=kind, licence=name, workspace=workspace)


def _append(root, pattern, lines):
    with next(root.rglob(pattern)).open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


def _adni(root, people):
    downloads.adni(root)
    rows = []
    for n in range(people):
        rid = 9010 + n
        ptid, (sex, apoe) = f"{900 + n % 3}_S_{rid}", (("Female", "Male")[n % 2], n % 3)
        for visit, diagnosis in enumerate(_COURSES[n % 4]):
            date, image = f"{2012 + 2 * visit}-03-01", 1000 + 4 * n + 2 * visit
            suvr = 1.0 if diagnosis == "CN" else 1.4
            rows.append(
                f"{rid},{ptid},{('bl', 'm24')[visit]},{date},2012-03-01,{60 + n % 25},{sex},{apoe},"
                f"CN,{diagnosis.replace('AD', 'Dementia')},{30 - n % 9},{suvr},,,"
            )
            ida_image(root, ptid, N3, date, image)
            ida_image(root, ptid, f"AV45_{UNIFORM}", date, image + 1, kind="PT")
    _append(root, "ADNIMERGE*", rows)
    return root


def _oasis3(root, people):
    downloads.oasis3(root)
    rows = {"demographics": [], "UDSb4_cdr": [], "UDSd1_diagnoses": [], "amyloid_centiloid": []}
    for n in range(people):
        subject, age = f"OAS3{1000 + n}", 60 + n % 25
        rows["demographics"].append(f"{subject},{age},{1 + n % 2},14,{33 + n % 3 // 2},R")
        for day, diagnosis in zip((0, 730), _COURSES[n % 4], strict=True):
            cdr, flags = _OASIS[diagnosis]
            label = f"{subject},{subject}_{{}}_d{day:04d}".format
            rows["UDSb4_cdr"].append(f"{label('UDSb4')},{day},{age},{30 - n % 9},{cdr}")
            rows["UDSd1_diagnoses"].append(f"{label('UDSd1')},{day},{flags}")
            rows["amyloid_centiloid"].append(f"{label('AV45')},AV45,{2 if n % 4 == 0 else 70}")
            oasis_image(root, subject, day)
            oasis_image(root, subject, day, "AV45")
    for name, lines in rows.items():
        _append(root, f"OASIS3_{name}.csv", lines)
    return root

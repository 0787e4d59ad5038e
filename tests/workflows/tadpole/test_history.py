import pandas as pd

from cingulum.cohorts.read import read_cohort
from cingulum.workflows.tadpole.history import forecast_days, observations
from cingulum.workflows.tadpole.settings import TadpoleSettings
from support import downloads
from support.tadpole import START


def dates(days):
    return list((START + pd.to_timedelta(days, "D")).dt.strftime("%Y-%m-%d"))


def test_adni_and_tadpole_share_a_clock_though_their_first_visits_differ(tmp_path):
    adni = read_cohort("adni", str(downloads.adni(tmp_path / "a")), "adni").visits
    tadpole = read_cohort("tadpole", str(downloads.tadpole(tmp_path / "t")), "tadpole").visits
    for visits, first in ((adni, "2012-02-10"), (tadpole, "2012-03-01")):
        own = dates(forecast_days(visits[visits["person"] == "adni:9001"], TadpoleSettings()))
        assert own[0] == first and "2014-03-01" in own
    assert forecast_days(adni, TadpoleSettings(after_months=18)).isna().all()


def test_labels_that_a_scan_takes_from_a_later_visit_are_neither_known_nor_scored_twice(tmp_path):
    downloads.tadpole(tmp_path)
    downloads.write(
        tmp_path,
        "TADPOLE_D4_corr.csv",
        "RID,CognitiveAssessmentDate,Diagnosis,ADAS13\n9004,2018-01-10,AD,30\n",
    )
    for image, date in enumerate(("2017-12-15", "2018-04-01")):
        downloads.ida_image(tmp_path, "999_S_9004", downloads.N3, date, image)
    visits = read_cohort("tadpole", str(tmp_path), "tadpole").visits
    assert (visits["adas13"] == 30).sum() == 3
    rows = observations(visits, TadpoleSettings()).query("person == 'adni:9004'")
    assert dates(rows["day"]) == ["2015-01-01", "2017-01-01", "2018-01-10"]
    assert rows["adas13"].tolist() == [9, 14, 30]


def test_a_scans_own_values_count_once_and_only_a_year_later(tmp_path):
    table = downloads.write(tmp_path, "visits.csv", """
        subject,days,diagnosis,mri,adas13,ventricles_icv
        a,0,CN,1.nii,5,0.02
        a,0,CN,2.nii,5,0.02
        a,500,CN,3.nii,,
        a,600,MCI,,20,
        """)  # fmt: skip
    rows = observations(
        read_cohort("c", str(table)).visits, TadpoleSettings(cohort="c", after_months=18)
    )
    assert rows["adas13"].dropna().tolist() == [5, 20]
    assert (rows["known"] < 0).tolist() == [True, False, False]

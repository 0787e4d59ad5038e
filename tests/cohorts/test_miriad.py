from cingulum.cohorts.read import read_cohort
from support import downloads


def test_names_give_the_group_and_ages_give_the_time(tmp_path):
    visits = read_cohort("c", str(downloads.miriad(tmp_path)), "miriad").visits
    assert visits[["person", "days", "diagnosis", "sex"]].to_numpy().tolist() == [
        ["miriad:188", 0, "CN", "M"],
        ["miriad:901", 0, "AD", "F"],
        ["miriad:901", 0, "AD", "F"],
        ["miriad:901", 730, "AD", "F"],
    ]
    assert visits["mmse"].fillna(-1).tolist() == [-1, 19, 19, -1]


def test_without_the_sessions_table_no_time_is_made_up(tmp_path):
    visits = read_cohort("c", str(downloads.miriad(tmp_path) / "miriad"), "miriad").visits
    assert visits["days"].fillna(-1).tolist() == [0, -1, -1, -1]

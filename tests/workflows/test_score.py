import json

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from cingulum.cli.score import score
from cingulum.records.errors import InputError
from cingulum.workflows.score import score_file
from cingulum.workflows.scoring import score_survival
from support.predictions import classified, followed

RNG = np.random.default_rng(0)
LABEL = np.arange(40) % 2
TABLE = pd.DataFrame({"subject": [f"s{i:02}" for i in range(40)], "label": LABEL}).assign(
    score_a=(0.3 * LABEL + 0.7 * RNG.random(40)).round(3), score_b=RNG.random(40).round(3)
)
AUC = roc_auc_score(LABEL, TABLE.score_a)


@pytest.fixture
def save(tmp_path):
    def write(table, **options):
        table.to_csv(tmp_path / "predictions.csv", index=False, **options)
        return str(tmp_path / "predictions.csv")

    return write


def command(*arguments):
    app = typer.Typer()
    app.command()(score)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def changed(column, value):
    table = TABLE.astype(object)
    table.loc[5, column] = value
    return table


def test_the_command_prints_json_and_text(save):
    result = json.loads(command(save(TABLE), "--json"))
    auc, (pair,) = result["models"]["score_a"]["auc"], result["comparisons"]
    assert auc["low"] < auc["value"] == pytest.approx(AUC)
    assert (pair["a"], pair["b"]) == ("score_a", "score_b")
    assert pair["difference"]["value"] == pytest.approx(AUC - roc_auc_score(LABEL, TABLE.score_b))
    assert f"{AUC:.3f}  {auc['low']:.3f} to {auc['high']:.3f}" in command(save(TABLE))


def test_a_file_gives_procs_p_values(real_data, save):
    data = pd.read_csv(real_data / "tables/aSAH.csv")
    expected = pd.read_csv(real_data / "tables/aSAH_delong_expected.csv")
    expected = sorted(expected.value[expected.quantity == "paired_p"])
    table = data[["wfns", "s100b", "ndka"]].add_prefix("score_")
    result = score_file(save(table.assign(subject=data.index, label=data.outcome)), positive="poor")
    pairs = sorted(result.comparisons, key=lambda pair: pair.delong_p)
    assert [pair.delong_p for pair in pairs] == pytest.approx(expected)
    assert [pair.delong_p_holm for pair in pairs] == pytest.approx(np.multiply(expected, [3, 2, 1]))


def test_a_spreadsheets_copy_in_another_order_gives_the_same(save):
    expected = score_file(save(TABLE))
    other = TABLE[::-1].astype({"label": float}).rename(columns={"subject": "Subject "})
    assert score_file(save(other, sep=";", decimal=",", encoding="utf-8-sig")) == expected


@pytest.mark.parametrize("names", [("CN", "AD"), ("MCI", "ad"), ("FALSE", "TRUE"), ("-1", "+1")])
def test_labels_with_a_known_order(save, names):
    result = score_file(save(TABLE.assign(label=np.array(names)[LABEL])))
    assert result.models["score_a"]["auc"].value == pytest.approx(AUC)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(label=LABEL + 1), "--positive"),
        (changed("label", 2), "3 values"),
        (changed("label", "NA"), "line 7, column label"),
        (changed("subject", "S00"), "line 7.*earlier line"),
        (changed("subject", None), "line 7.*names no subject"),
        (changed("score_b", None), "line 7, column score_b.*--drop-incomplete"),
        (changed("score_b", "inf"), "line 7.*not a number"),
        (TABLE[:0], "no complete row"),
        (TABLE.drop(columns="label"), "needs the columns"),
        (TABLE.assign(time=1, event=LABEL + 1, risk=0), "1 for an event"),
        (TABLE.assign(time=-1, event=LABEL, risk=0), "negative"),
        (TABLE.assign(time=1, event=LABEL, risk=0, survival_36=80), "not a probability"),
    ],
)
def test_what_is_ambiguous_is_refused(save, table, message):
    with pytest.raises(InputError, match=message):
        score_file(save(table))


def test_incomplete_subjects_leave_every_model(save):
    result = score_file(save(changed("score_b", None)), drop_incomplete=True)
    assert result.models == score_file(save(TABLE.drop(5))).models
    assert "1 of 40 subjects" in result.notes[0]


def test_logits_get_no_threshold_unless_one_is_given(save):
    path = save(TABLE.assign(score_a=TABLE.score_a - 0.5))
    metrics = score_file(path).models["score_a"]
    assert metrics["auc"].value == pytest.approx(AUC)
    assert metrics["ece"].value is metrics["f1"].value is None
    given = score_file(path, threshold=0).models["score_a"]["f1"]
    assert given == score_file(save(TABLE)).models["score_a"]["f1"]


@pytest.mark.parametrize(("label", "defined"), [(0, "specificity"), ("AD", "sensitivity")])
def test_one_class_is_undefined(save, label, defined):
    path = save(TABLE.assign(label=label))
    result = json.loads(command(path, "--json"))
    assert result["models"]["score_a"]["auc"]["value"] is None
    assert result["models"]["score_a"][defined]["value"] > 0
    assert result["comparisons"][0]["delong_p"] is None
    assert "undefined  only one class is present" in command(path)


@pytest.mark.parametrize("classes", [("CN", "AD"), ("AD", "CN", "MCI")])
def test_a_column_per_class_is_one_model(save, classes):
    table, chances, _ = classified(60, classes)
    columns = pd.DataFrame(chances, columns=classes).add_prefix("score_")
    result = score_file(save(columns.assign(subject=table.person, label=table.truth)))
    (metrics,) = result.models.values()
    each = [roc_auc_score(table.truth == name, columns[f"score_{name}"]) for name in classes]
    assert metrics["auc"].value == pytest.approx(np.mean(each))


def test_survival_with_folds_equals_a_runs_scores(save):
    table, curves, months = followed(120)
    table["fold"] = np.arange(120) % 2
    names = {"person": "subject", "months_to_event": "time", "prediction": "risk_a"}
    columns = pd.DataFrame(curves, columns=[f"survival_a_{month:g}" for month in months])
    result = score_file(save(table.rename(columns=names).join(columns).assign(risk_b=table.age)))
    for name, expected in score_survival(table, curves, months).metrics.items():
        ours = result.models["risk_a"][name]
        assert (ours.value, ours.low) == pytest.approx((expected.value, expected.low))
    assert result.comparisons[0].bootstrap_p < 0.01


def test_one_label_in_two_unicode_forms_is_one_class(save):
    names = np.where(LABEL, "dément", np.where(TABLE.index < 9, "ＣＮ", "CN")).astype(object)
    names[1] = "de\u0301ment"
    result = score_file(save(TABLE.assign(label=names)), positive="Dément")
    assert result.models["score_a"]["auc"].value == pytest.approx(AUC)


def test_conversion_is_decided_at_the_given_threshold(save):
    table, curves, months = followed(120)
    names = {"person": "subject", "months_to_event": "time", "prediction": "risk"}
    file = save(table.rename(columns=names).assign(survival_36=curves[:, months == 36]))
    ours = score_file(file, threshold=0.3).models["risk"]
    expected = score_survival(table.assign(threshold=0.3), curves, months).metrics
    for name in ("balanced_accuracy_at_36", "precision_at_36"):
        assert ours[name].value == pytest.approx(expected[name].value)
        assert ours[name].value != score_file(file).models["risk"][name].value


def test_a_chance_of_the_event_that_equals_the_threshold_is_called_positive(save):
    table = TABLE.assign(time=50 - 40 * LABEL, event=LABEL, risk=LABEL)
    file = save(table.assign(survival_36=np.where(LABEL, 0.8, 0.81)))
    metrics = score_file(file, threshold=0.2).models["risk"]
    assert metrics["sensitivity_at_36"].value == metrics["specificity_at_36"].value == 1


@pytest.mark.parametrize(
    ("change", "metric", "reason"),
    [
        ({"event": 0}, "c_index", "there are no events"),
        ({"time": np.arange(40) / 2}, "auc_at_36", "past the end of follow-up"),
    ],
)
def test_no_events_and_a_late_horizon_are_null_with_the_reason(save, change, metric, reason):
    table = TABLE.assign(time=np.arange(40) * 2, event=LABEL, risk=TABLE.score_a).assign(**change)
    found = json.loads(command(save(table), "--json"))["models"]["risk"][metric]
    assert found["value"] is None and reason in found["reason"]

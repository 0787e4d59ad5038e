import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cingulum.learning.loop import train
from cingulum.learning.tasks import Task
from cingulum.learning.views import MRI, PET
from cingulum.store.checkpoints import Checkpoints
from cingulum.store.workspace import Workspace
from support import learning as tiny


def one_visit_each():
    """With a batch of everyone, every labelled row is then in every step."""
    return tiny.study().drop_duplicates("person").reset_index(drop=True)


def equation_13(objective, visits, features, views, drop_pet):
    """Return the terms, one person at a time."""
    network, people = objective.network, visits[visits["split"] == "train"]
    f = dict(zip(zip(views.row, views.modality, strict=True), features, strict=True))
    z = {scan: F.normalize(network.encoders.projection(value), dim=0) for scan, value in f.items()}
    scaled = {scan: value * len(value) ** 0.5 for scan, value in z.items()}
    read = scaled if objective.schedule.heads_read == "embeddings" else f

    def standard(column, row):
        return (people[column][row] - people[column].mean()) / people[column].std(ddof=0)

    def head(task, row, may_see_pet=True):
        pet = may_see_pet and not drop_pet and (row, PET) in read
        alpha = torch.sigmoid(network.gate[0] + network.gate[1] * pet)
        second = (1 - alpha) * read[row, PET] if pet else torch.zeros_like(read[row, MRI])
        c = [standard("age", row), people["sex"][row] == "F", people["sex"][row] == "M"]
        c = torch.tensor([float(value) for value in c])
        return network.heads[task](torch.cat([alpha * read[row, MRI], second, c]))

    def cross_entropy(task, labels, **how):
        weights = len(labels) / (2 * np.bincount(labels))
        parts = [-weights[y] * head(task, r, **how).softmax(0)[y].log() for r, y in labels.items()]
        return sum(parts) / len(parts)

    time = people["months_to_event"].dropna()
    cox = [
        sum(head(1, j).exp() for j in time.index if time[j] >= time[n]).log() - head(1, n)
        for n in people.index[people["event"] == 1]
    ]
    errors = [(head(3, row) - standard("score", row)) ** 2 for row in people.index]
    pairs = [((z[row, MRI] - z[row, PET].detach()) ** 2).sum() for row, m in z if m == PET]
    diagnosis = people["diagnosis"].map({"CN": 0, "AD": 1}).dropna().astype(int)
    return {
        "loss/diagnosis": cross_entropy(0, diagnosis),
        "loss/prognosis": sum(cox)[0] / len(cox),
        "loss/amyloid": cross_entropy(2, people["amyloid"].astype(int), may_see_pet=False),
        "loss/score": sum(errors)[0] / len(errors),
        "distillation": sum(pairs) / len(pairs),
    }


@pytest.mark.parametrize(
    ("heads_read", "drop_pet"), [("features", False), ("embeddings", False), ("features", True)]
)
def test_the_objective_is_equation_13(heads_read, drop_pet):
    visits, network = one_visit_each(), tiny.architecture(centre=False)
    objective = tiny.finetuning(
        visits, network=network, batch=12, heads_read=heads_read, pet_dropout=float(drop_pet)
    )
    objective.network.gate.data = torch.tensor([0.8, -1.3])
    views = objective.plan(0)
    features = torch.randn(len(views), objective.network.encoders.features, requires_grad=True)
    terms = equation_13(objective, visits, features, views, drop_pet)
    total = 0.3 * terms["distillation"]
    total = total + sum(task.weight * terms[f"loss/{name}"] for name, task in tiny.TASKS.items())
    found = objective.loss(features, views, 0)
    torch.testing.assert_close(found, terms | {"loss": total})
    inputs = [features, objective.network.gate]
    torch.testing.assert_close(*(torch.autograd.grad(t, inputs) for t in (found["loss"], total)))


@pytest.mark.parametrize("heads_read", ["features", "embeddings"])
@pytest.mark.parametrize("column", ["amyloid", "tau", "neurodegeneration"])
def test_a_head_that_pet_defines_sees_neither_pet_nor_whether_there_is_one(column, heads_read):
    visits = tiny.study()
    tasks = {"marker": Task(column=column), "diagnosis": Task()}
    visits = visits.assign(**{column: visits["amyloid"]})
    network = tiny.finetuning(visits, tasks, heads_read=heads_read).network.eval()
    network.gate.data = torch.tensor([0.8, -1.3])
    features, covariates = torch.randn(5, 2, network.encoders.features), torch.randn(5, 3)
    both = network(features, torch.ones(5, 2, dtype=bool), covariates)
    features[:, PET] = 0
    mri = network(features, torch.tensor([[True, False]] * 5), covariates)
    torch.testing.assert_close(both[0], mri[0])
    assert not torch.allclose(both[1], mri[1])


def test_the_plan_is_pure_and_reads_training_people_alone():
    visits = tiny.study()
    first, second = tiny.finetuning(visits), tiny.finetuning(visits)
    plans = [vars(first.plan(step)) for step in range(30)]
    np.testing.assert_equal([vars(second.plan(s)) for s in reversed(range(30))], plans[::-1])
    assert {split for plan in plans for split in visits["split"][plan["row"]]} == {"train"}
    assert set(visits["split"][first.validation.row]) == {"validation"}
    assert set(visits["days"][first.validation.row]) == {0}


@pytest.mark.parametrize("landmarks", [False, True])
def test_prognosis_trains_on_the_index_visit_unless_landmarks_are_asked_for(landmarks):
    visits = tiny.study()
    objective = tiny.finetuning(visits, {"prognosis": Task(kind="survival", landmarks=landmarks)})
    seen = visits.loc[np.concatenate([objective.plan(step).row for step in range(30)])]
    assert set(seen["diagnosis"]) == {"MCI"}
    assert (seen["days"] > 0).any() == landmarks


def test_class_weights_even_out_the_classes_as_they_are_sampled():
    # Few people have AD, but their small cohort gets half of the draws.
    rows = [{"person": f"a{n}", "diagnosis": "CN"} for n in range(150)]
    rows += [
        {"person": f"b{n}", "cohort": "b", "diagnosis": ("CN", "AD")[n % 2]} for n in range(50)
    ]
    visits = tiny.table(rows).assign(age=70.0, sex="F")
    objective = tiny.finetuning(visits, {"diagnosis": Task()}, batch=8)
    assert objective.class_weights[0] == pytest.approx([0.5 / 0.75, 0.5 / 0.25], rel=0.15)


def fit(objective, visits, folder):
    checkpoints, how = Checkpoints(Workspace.open(folder)), tiny.execution(checkpoint_seconds=999)
    return train(objective, tiny.feed_of(visits), checkpoints, how)


@pytest.mark.parametrize("norm", ["group", "dsbn"])
@pytest.mark.parametrize("frozen", [True, False])
def test_frozen_encoders_keep_their_weights_and_statistics(tmp_path, frozen, norm):
    visits = tiny.study()
    objective = tiny.finetuning(
        visits, network=tiny.architecture(norm=norm), frozen=frozen, steps=2, weight_decay=0.1
    )
    before = {name: value.clone() for name, value in objective.network.state_dict().items()}
    fit(objective, visits, tmp_path)
    after = objective.network.state_dict()
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"gate", "heads"} | (set() if frozen else {"encoders"})


def test_the_projection_learns_at_its_share_of_the_rate():
    visits, how = tiny.study(), {"heads_read": "embeddings", "weight_decay": 0.1}
    ours, plain = (tiny.finetuning(visits, projection_rate=rate, **how) for rate in (0.25, 1))
    for objective, share in ((ours, 1), (plain, 0.25)):
        slow = set(objective.network.encoders.projection.parameters())
        rest = [parameter for parameter in objective.parameters() if parameter not in slow]
        groups = [{"params": list(slow), "lr": 0.01 * share}, {"params": rest}]
        optimiser = torch.optim.AdamW(groups, lr=0.01, eps=1e-4, weight_decay=0.1)
        torch.manual_seed(0)
        for step in range(3):
            views = objective.plan(step)
            features = torch.randn(len(views), objective.network.encoders.features)
            optimiser.zero_grad()
            objective.loss(features, views, step)["loss"].backward()
            optimiser.step()
            objective.after_step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize(("kept", "gone"), [("mri", "pet"), ("pet", "mri")])
def test_one_modality_learns_three_classes_through_both_stages(tmp_path, kept, gone):
    visits = tiny.study().assign(**{f"{gone}_volume": None})
    visits = visits.dropna(subset=f"{kept}_volume").reset_index(drop=True)
    tasks = {"diagnosis": Task(classes=("CN", "MCI", "AD"))}
    network = tiny.architecture(modalities=(kept,))
    first = fit(tiny.pretraining(visits, tasks, network, steps=2), visits, tmp_path).history[-1]
    assert first["cross"] == 0 < first["intra"]
    assert {"score", f"rank/{kept}"} <= first.keys() and f"rank/{gone}" not in first

    # The classes' volumes differ in a pattern, and the covariates tell nothing.
    visits = visits.assign(age=70.0, sex="F", **{f"{kept}_volume": visits["diagnosis"]})
    still = {"flip": False, "rotation_degrees": 0, "crop_mm": None, "shift_mm": 0, "blur_voxels": 0}
    views = dict.fromkeys(("mri", "pet"), still)
    objective = tiny.finetuning(
        visits, tasks, network, steps=24, validate_every=8, learning_rate=5e-3, batch=12, **views
    )
    state = fit(objective, visits, tmp_path / "second")
    assert state.best_score == 1 and state.history[-1]["distillation"] == 0
    assert not any(gone in name for name in objective.state_dict())


@pytest.mark.parametrize("head", ["cox", "discrete"])
def test_a_task_without_a_label_in_the_batch_adds_zero(head):
    visits = tiny.study()
    tasks = tiny.TASKS | {"prognosis": Task(kind="survival", head=head)}
    objective = tiny.finetuning(visits, tasks, batch=2)
    step = next(s for s in range(50) if visits["event"][objective.plan(s).row].isna().all())
    [result] = tiny.gradients_at(objective, tiny.feed_of(visits), [step])
    assert result.terms["loss/prognosis"] == 0 < result.terms["loss"]
    assert all(np.isfinite(gradient).all() for gradient in result.gradients.values())

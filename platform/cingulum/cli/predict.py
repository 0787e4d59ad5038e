"""`cingulum predict`, `embed` and `export`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cingulum.cli.cohort import Project, Purpose
from cingulum.cli.options import option
from cingulum.records.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


Text = str | None
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder, or a folder of them.")]
Address = Annotated[
    Text, option("ADDRESS", "A Ray cluster for the table, or `local` for all cores.")
]
Mapping = Annotated[Text, option("FILE", "The table's own column names and codes.")]
Axes = Annotated[Text, option("AXES", "Where the axes point, such as LAS, if a file does not say.")]
Compute = Annotated[Text, option("NAME", "What your grant calls the cluster.")]


def predict(
    model: Model,
    mri: Annotated[Text, option("FILE", "A T1: NIfTI, MGZ, Analyze or DICOM.")] = None,
    pet: Annotated[Text, option("FILE", "A static or 4D PET.")] = None,
    tracer: Annotated[Text, option("NAME", "The PET's tracer, such as AV45.")] = None,
    age: Annotated[float | None, option("YEARS", "At the scan.")] = None,
    sex: Annotated[Text, option("F|M", "The person's sex.")] = None,
    covariate: Annotated[list[str] | None, option("NAME=VALUE", "Another covariate.")] = None,
    scanner: Annotated[Text, option("NAME", "As the model card lists it.")] = None,
    pet_scanner: Annotated[Text, option("NAME", "Default: --scanner.")] = None,
    mask: Annotated[Text, option("FILE", "Your own brain mask, on the T1's grid.")] = None,
    baseline_mri: Annotated[Text, option("FILE", "The person's first T1 on this scanner.")] = None,
    baseline_mask: Annotated[Text, option("FILE", "Your own brain mask for that T1.")] = None,
    space: Annotated[Text, option("native|mni", "mni: the scans are registered already.")] = None,
    table: Annotated[Text, option("FILE", "Many visits, in place of the options above.")] = None,
    subject: Annotated[Text, option("ID", "The id to print, or to take from a table.")] = None,
    page: Annotated[Text, option("DIR", "A new folder for the person's page and maps.")] = None,
    address: Address = None,
    mapping: Mapping = None,
    assume_axes: Axes = None,
    project: Project = None,
    purpose: Purpose = "research",
    compute: Compute = None,
) -> None:
    """Print calibrated answers for one visit or a table of them, as CSV."""
    from cingulum.records.sheets import sheet_bytes
    from cingulum.workflows.application import Options
    from cingulum.workflows.predict import predict as predict_visits
    from cingulum.workflows.prediction_input import Visit, named_values

    visit = Visit(
        mri=mri,
        mask=mask,
        pet=pet,
        tracer=tracer,
        age=age,
        sex=sex,
        covariates=named_values(covariate or []),
        scanner=scanner,
        pet_scanner=pet_scanner,
        baseline_mri=baseline_mri,
        baseline_mask=baseline_mask,
        space=space or "native",
        subject=None if table else subject,
    )
    options = Options(
        address=address,
        mapping=mapping,
        subject=subject if table else None,
        assume_axes=assume_axes,
        project=project,
        purpose=purpose,
        compute=compute,
    )
    given = None if visit == Visit() else visit
    answers = predict_visits(model, given, table=table, page=page, options=options)
    typer.echo(sheet_bytes(answers), nl=False)
    _fail_without_answers(answers)


def embed(
    model: Model,
    table: Annotated[str, option("FILE", "The visits, as a `table` cohort.")],
    out: Annotated[str, option("FILE", "A new Parquet file: a path or s3://….")],
    address: Address = None,
    mapping: Mapping = None,
    assume_axes: Axes = None,
    project: Project = None,
    purpose: Purpose = "research",
    compute: Compute = None,
) -> None:
    """Write the encoders' features for a table of visits to Parquet."""
    from cingulum.workflows.application import Options
    from cingulum.workflows.embed import embed as embed_visits

    options = Options(
        address=address,
        mapping=mapping,
        assume_axes=assume_axes,
        project=project,
        purpose=purpose,
        compute=compute,
    )
    features = embed_visits(model, table=table, out=out, options=options)
    print(out)
    _fail_without_answers(features)


def export(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Several make an ensemble.")
    ],
    out: Annotated[str, option("DIR", "A new folder, or s3://….")],
    onnx: Annotated[bool, typer.Option("--onnx", help="Add the encoders as ONNX.")] = False,
    project: Project = None,
    purpose: Purpose = "research",
) -> None:
    """Copy a model out of its workspace, if its licences allow sharing it."""
    from cingulum.workflows.export import export_model

    print(export_model(models, out, onnx=onnx, project=project, purpose=purpose))


def _fail_without_answers(rows: "pd.DataFrame") -> None:
    if "problem" in rows and rows["problem"].notna().all():
        raise InputError(f"Every visit was refused. The first reason: {rows['problem'][0]}")

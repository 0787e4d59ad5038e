"""`cingulum prepare`."""

from typing import Annotated

import typer

from cingulum.cli.options import option


def prepare(
    out: Annotated[str, option("DIR", "Where to write: a folder or s3://….")],
    mri: Annotated[str | None, option("FILE", "A T1: NIfTI, MGZ, Analyze or DICOM.")] = None,
    mask: Annotated[str | None, option("FILE", "Your own brain mask, on the T1's grid.")] = None,
    pet: Annotated[str | None, option("FILE", "A static or 4D PET.")] = None,
    tracer: Annotated[str | None, option("NAME", "The PET's tracer, such as AV45.")] = None,
    voxel_mm: Annotated[float, typer.Option(metavar="MM", help="The output's voxel size.")] = 1.0,
    space: Annotated[
        str, typer.Option(metavar="native|mni", help="mni: the scans are registered already.")
    ] = "native",
    assume_axes: Annotated[
        str | None, option("AXES", "Where the axes point, such as LAS, if a file does not say.")
    ] = None,
    reference_region: Annotated[
        str | None,
        option("NAME", "whole_cerebellum, cerebellar_grey or pons. Default: the tracer's."),
    ] = None,
    reference_mask: Annotated[
        str | None, option("FILE", "Your own reference region, in MNI space.")
    ] = None,
    pet_window: Annotated[
        tuple[float, float] | None,
        option("START END", "Minutes after injection to average. Default: the tracer's."),
    ] = None,
    partial_volume_fwhm_mm: Annotated[
        float | None, option("MM", "Correct partial volume, for a scanner of this resolution.")
    ] = None,
) -> None:
    """Bring one visit's MRI and PET to template space, and check them. Ray is not used."""
    from cingulum.imaging.settings import PreprocessSettings
    from cingulum.records.documents import parse
    from cingulum.workflows.prepare import prepare_files

    options = {
        "voxel_mm": voxel_mm,
        "assume_axes": assume_axes,
        "reference_region": reference_region,
        "reference_mask": reference_mask,
        "pet_window_minutes": pet_window,
        "partial_volume_fwhm_mm": partial_volume_fwhm_mm,
    }
    settings = parse(PreprocessSettings, options, "The command line")
    for path in prepare_files(
        out, mri=mri, mask=mask, pet=pet, tracer=tracer, space=space, settings=settings
    ):
        print(path)

"""One visit from scanner space to template space."""

from functools import cache

from threadpoolctl import ThreadpoolController

from cingulum.imaging.mri import prepare_mri
from cingulum.imaging.pet import own_reference, prepare_pet
from cingulum.imaging.prepared import PreparedScan, PreparedVisit
from cingulum.imaging.settings import PreprocessSettings
from cingulum.records.errors import InputError
from cingulum.records.visits import Modality

__all__ = ["PreparedScan", "PreparedVisit", "prepare_visit"]


def prepare_visit(
    *,
    mri: str | None = None,
    mask: str | None = None,
    pet: str | None = None,
    tracer: str | None = None,
    space: str = "native",
    settings: PreprocessSettings,
    draws: bool = True,
) -> PreparedVisit:
    """Prepare the scans of one visit, named by local paths or `s3://` URIs.

    A bad scan comes back with its problems. What is no fault of the scan raises: a wrong setting,
    or storage that cannot be reached. A PET whose MRI is missing or failed is registered on its
    own. With `space="mni"` the scans are taken to be registered, which is checked. `draws`
    says whether anyone will look at their pictures.
    """
    if space not in ("native", "mni"):
        raise InputError(f"Unknown space {space!r}. Give native or mni.")
    registered = space == "mni"
    reference = anatomy = None
    scans: dict[Modality, PreparedScan] = {}
    # One thread, so that sums keep their order and a file gives the same volume in every process.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if pet and settings.reference_mask:
            reference = own_reference(settings.reference_mask, settings.assume_axes)
        if mri:
            try:
                scans["mri"], found = prepare_mri(mri, mask, registered, settings, draws)
                anatomy = None if scans["mri"].problems else found
            except InputError as error:
                scans["mri"] = PreparedScan(problems=[str(error)])
        if pet:
            try:
                scans["pet"] = prepare_pet(
                    pet, tracer, anatomy, reference, registered, settings, draws
                )
            except InputError as error:
                scans["pet"] = PreparedScan(problems=[str(error)])
    return PreparedVisit(scans)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()

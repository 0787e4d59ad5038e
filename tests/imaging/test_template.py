import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cingulum.imaging.reading import read_mask
from cingulum.imaging.regions import REGIONS
from cingulum.imaging.template import grid, region, region_mask, template_map, template_mask
from cingulum.imaging.volume import Volume
from cingulum.records.errors import InputError


def test_the_default_grid_holds_the_whole_template():
    shape, affine = grid(1)
    assert shape == (160, 192, 160)
    assert Volume(np.zeros(shape, bool), affine).contains(template_map("mask").points()).all()


@given(st.floats(0.5, 16))
def test_every_grid_is_ras_and_symmetric(voxel_mm):
    shape, affine = grid(voxel_mm)
    assert nib.aff2axcodes(affine) == tuple("RAS")
    assert affine[0] @ [shape[0] - 1, 0, 0, 1] == pytest.approx(-affine[0, 3])


@pytest.mark.parametrize("voxel_mm", [2, 4, 6])
def test_masks_keep_their_volume_and_symmetry(voxel_mm):
    brain = template_mask(voxel_mm)
    assert brain.sum() * voxel_mm**3 / 1000 == pytest.approx(1887, rel=0.02)
    for name in REGIONS:
        mask = region_mask(name, voxel_mm)
        assert np.array_equal(mask, mask[::-1])
        assert mask.sum() * voxel_mm**3 / 1000 == pytest.approx(region(name).total_ml, rel=0.2)
        assert brain[mask].mean() > 0.99


def test_an_unknown_region_is_refused():
    with pytest.raises(InputError, match="whole_cerebellum"):
        region_mask("cerebellum", 6)


def test_regions_lie_where_an_atlas_puts_them(real_data):
    image = nib.load(real_data / "mni/MNI152_aparc_aseg.nii.gz")
    atlas = np.asarray(image.dataobj)

    def labels(name):
        index = nib.affines.apply_affine(np.linalg.inv(image.affine), region(name).points().T)
        found = atlas[tuple(index.round().astype(int).T)]
        return found[found > 0]

    assert np.isin(labels("whole_cerebellum"), [7, 8, 46, 47]).mean() > 0.95
    assert np.isin(labels("cerebellar_grey"), [8, 47]).mean() > 0.95
    assert (labels("pons") == 16).mean() > 0.9
    assert not np.isin(labels("cortex"), [7, 8, 46, 47, 16]).any()
    target = read_mask(str(real_data / "mni/centiloid/voi_ctx_2mm.nii.gz"))
    assert region("cortex").sample(target.points()).mean() > 0.65

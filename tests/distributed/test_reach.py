import pytest
from packaging.requirements import Requirement

from cingulum.distributed import reach
from cingulum.distributed.reach import look, probe, refuse_unequal
from cingulum.records.errors import InputError
from cingulum.store.workspace import Workspace

SOURCE = "the scans of cohort clinic"


@pytest.fixture
def workspace(tmp_path):
    return Workspace.open(tmp_path / "workspace")


@pytest.fixture
def scans(tmp_path):
    return [tmp_path / f"person-{i}.nii" for i in range(3)]


def named(scans):
    return {SOURCE: list(map(str, scans))}


def test_a_scan_that_is_missing_everywhere_is_no_reason_to_refuse(workspace, scans):
    scans[0].touch()
    with probe(workspace, named(scans)) as name:
        view = look(workspace, name)
    refuse_unequal({"a": view, "b": view})
    assert view.opened == {SOURCE: [0]}
    assert not workspace.files()


def test_a_folder_of_the_same_name_is_not_the_workspace(workspace):
    with probe(workspace, {}) as name:
        pass
    workspace.write("scratch/other", b"")
    with pytest.raises(InputError, match="node a, like 1 more, does not see the workspace"):
        refuse_unequal(dict.fromkeys("ab", look(workspace, name)))


@pytest.mark.parametrize("kept", [0, 2])
def test_a_node_must_read_what_the_submitter_can(workspace, scans, kept):
    for scan in scans:
        scan.touch()
    with probe(workspace, named(scans)) as name:
        for scan in scans[kept:]:
            scan.unlink()
        with pytest.raises(InputError, match=f"node a cannot read {SOURCE}") as caught:
            refuse_unequal({"a": look(workspace, name)})
    assert "person-" not in str(caught.value)


def test_scans_may_be_on_the_cluster_alone_but_then_on_every_node(workspace, scans):
    with probe(workspace, named(scans)) as name:
        scans[0].touch()
        partly = look(workspace, name)
        scans[1].touch()
        wholly = look(workspace, name)
    refuse_unequal({"a": wholly, "b": wholly})
    with pytest.raises(InputError, match="node b cannot read all of"):
        refuse_unequal({"a": wholly, "b": partly})


def test_a_node_that_lacks_a_dependency_is_named(workspace, monkeypatch):
    monkeypatch.setattr(reach, "requirements", lambda: [Requirement("no-such-package")])
    with probe(workspace, {}) as name, pytest.raises(InputError, match="no-such-package is miss"):
        refuse_unequal({"a": look(workspace, name)})


def test_a_node_needs_credentials_of_its_own(s3_uri, monkeypatch):
    import s3fs

    bucket = Workspace(s3_uri)
    bucket.write("scan.nii", b"scan")
    with probe(bucket, {SOURCE: [bucket.path("gone.nii"), bucket.path("scan.nii")]}) as name:
        assert look(bucket, name).opened == {SOURCE: [1]}
        with monkeypatch.context() as node:
            node.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
            s3fs.S3FileSystem.clear_instance_cache()
            problem = look(bucket, name).problem
        s3fs.S3FileSystem.clear_instance_cache()
    assert "cannot use the workspace" in problem and "yours are never sent" in problem
    assert "not-the-secret" not in problem

import pytest

from cingulum.store.workspace import Workspace


@pytest.fixture(params=["disk", "s3"])
def anywhere(request, tmp_path):
    """An empty workspace, on disk and on the S3 server."""
    return Workspace.open(
        tmp_path if request.param == "disk" else request.getfixturevalue("s3_uri")
    )

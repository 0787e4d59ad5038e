import pytest
from s3fs import S3FileSystem

from cingulum.store.workspace import Workspace
from support.gateway import gateway


@pytest.fixture(params=["disk", "s3"])
def anywhere(request, tmp_path):
    """An empty workspace, on disk and on the S3 server."""
    return Workspace.open(
        tmp_path if request.param == "disk" else request.getfixturevalue("s3_uri")
    )


@pytest.fixture
def proxy(s3_server, monkeypatch):
    """A gateway to the S3 server, used by clients that try nothing again themselves."""
    with gateway(s3_server) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        monkeypatch.setattr(S3FileSystem, "retries", 1)
        S3FileSystem.clear_instance_cache()
        yield server
    S3FileSystem.clear_instance_cache()

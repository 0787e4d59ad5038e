import pytest

from support.job_server import TOKEN, job_server
from support.registry import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    return Desk(tmp_path, monkeypatch)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with job_server() as server:
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN_PATH", "RAY_OVERRIDE_LABELS"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
        monkeypatch.setenv("RAY_API_SERVER_ADDRESS", server.address)
        yield server


@pytest.fixture
def job(desk):
    desk.add("clinic", "open")
    return desk.write("job.yaml", "cohorts: [clinic]\nuse: {project: memory}\nuntil: pretrain")

"""A client of the Ray Jobs REST API.

Ray's own client lets RAY_ADDRESS overrule the address that it is given, waits for ever for an
answer, and imports Ray, after which a private Ray can no longer be kept to this machine.
"""

import asyncio
import hashlib
import os
import shlex
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from cingulum.records.errors import CingulumError, InputError

ACTIVE = ("PENDING", "RUNNING")
_ERRAND_SECONDS = 600
_KILL = """import ray, sys
from ray.dashboard.modules.job import common
ray.init("auto")
name = common.JOB_ACTOR_NAME_TEMPLATE.format(job_id=sys.argv[1])
ray.kill(ray.get_actor(name, common.SUPERVISOR_ACTOR_RAY_NAMESPACE))"""
_TIMEOUT_SECONDS = (10, 120)  # to connect, and to answer
_TOKEN = (
    "Get it with `ray get-auth-token` on the head, and put it in ~/.ray/auth_token, in the file "
    "that RAY_AUTH_TOKEN_PATH names, or in RAY_AUTH_TOKEN."
)


class ClusterError(CingulumError):
    """The cluster cannot be reached, or turned a request down."""


class JobsClient:
    def __init__(self, address: str | None) -> None:
        self.address = _url(address or os.environ.get("RAY_API_SERVER_ADDRESS"))
        token = _token()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def ray_version(self) -> str:
        return self._json("GET", "/api/version")["ray_version"]

    def upload(self, archive: bytes) -> str:
        """Store a zip archive on the cluster for some minutes, and return its URI."""
        name = f"_ray_pkg_{hashlib.sha256(archive).hexdigest()[:32]}.zip"
        if self._request("GET", f"/api/packages/gcs/{name}", allow=404).status_code == 404:
            self._request("PUT", f"/api/packages/gcs/{name}", data=archive)
        return f"gcs://{name}"

    def submit(self, job: str, **request: Any) -> bool:
        """Start a job under an id. Of racing submitters of one id, exactly one gets True."""
        try:
            self._request("POST", "/api/jobs/", json={"submission_id": job, **request})
        except ClusterError as error:
            if "already exists" in str(error):
                return False
            raise
        return True

    def jobs(self) -> list[dict[str, Any]]:
        return list(map(_corrected, self._json("GET", "/api/jobs/")))

    def job(self, job: str) -> dict[str, Any]:
        return _corrected(self._json("GET", _path(job)))

    def logs(self, job: str) -> str:
        return self._json("GET", f"{_path(job)}/logs")["logs"]

    def stop(self, job: str) -> None:
        """Ray's own request reaches a job that waits for a node only once it has one."""
        if self.job(job)["status"] == "PENDING":
            self.on_head(python("-c", _KILL, job), {})
        else:
            self._request("POST", f"{_path(job)}/stop")

    def wait(self, job: str, seconds: float) -> dict[str, Any]:
        """Return a job's details once it has ended."""
        deadline = time.monotonic() + seconds
        while (details := self.job(job))["status"] in ACTIVE:
            if time.monotonic() > deadline:
                raise ClusterError(f"{job} has not ended in {seconds} s. Look at {self.address}.")
            time.sleep(0.25)
        return details

    def on_head(self, command: str, environment: dict[str, Any]) -> list[str]:
        """Run a short command on the head, and return the lines of its output."""
        job = f"cingulum-errand-{uuid.uuid4().hex[:10]}"
        self.submit(job, entrypoint=command, runtime_env=environment)
        message = self.wait(job, _ERRAND_SECONDS)["message"]
        output = self.logs(job).strip() or message
        self._request("DELETE", _path(job))
        return output.splitlines()

    def state(self, kind: str, **equal: str) -> list[dict[str, Any]]:
        """List `tasks`, `actors` or `placement_groups` whose fields have the given values."""
        query = {
            "filter_keys": list(equal),
            "filter_predicates": ["="] * len(equal),
            "filter_values": list(equal.values()),
            "detail": "true",
            "limit": 1000,
        }
        return self._json("GET", f"/api/v0/{kind}", params=query)["data"]["result"]["result"]

    def follow(self, job: str) -> Iterator[str]:
        """Yield the log from its start until the job ends or the connection does."""
        import aiohttp

        async def connect() -> tuple[Any, Any]:
            session = aiohttp.ClientSession(headers=self._headers, trust_env=True)
            try:
                url = f"{self.address}{_path(job)}/logs/tail"
                return session, await session.ws_connect(url, heartbeat=30, max_msg_size=0)
            except aiohttp.ClientError as error:
                await session.close()
                raise self._unreachable() from error

        with asyncio.Runner() as runner:
            session, socket = runner.run(connect())
            try:
                while (message := runner.run(socket.receive())).type == aiohttp.WSMsgType.TEXT:
                    yield message.data
            finally:
                runner.run(session.close())

    def _json(self, method: str, path: str, **options: Any) -> Any:
        try:
            return self._request(method, path, **options).json()
        except requests.JSONDecodeError as error:
            raise self._unreachable() from error

    def _request(self, method: str, path: str, allow: int = 200, **options: Any) -> Any:
        try:
            response = requests.request(
                method, self.address + path, auth=self._sign, timeout=_TIMEOUT_SECONDS, **options
            )
        except requests.RequestException as error:
            raise self._unreachable() from error
        status = response.status_code
        if status == 401 and self._headers:
            raise ClusterError(
                f"{self.address} runs without token authentication, so whoever reaches it can read "
                "your data. Turn that on, or accept the risk with RAY_AUTH_MODE=disabled."
            )
        if status in (401, 403):
            cause = "refuses your token" if self._headers else "needs a token"
            raise ClusterError(f"The cluster at {self.address} {cause}. {_TOKEN}")
        if status not in (200, allow):
            reason = response.text.strip().rpartition("\n")[2][:300]
            raise ClusterError(f"The cluster at {self.address} answered {status}: {reason}")
        return response

    def _sign(self, request: Any) -> Any:
        """As `auth`, this also keeps a ~/.netrc from replacing the token."""
        request.headers.update(self._headers)
        return request

    def _unreachable(self) -> ClusterError:
        return ClusterError(
            f"Ray's job server does not answer at {self.address}. Give the head's dashboard port, "
            "usually 8265, and check your tunnel or port forward. Running jobs are not affected."
        )


def python(*arguments: str) -> str:
    """Return an entrypoint. With `exec`, the signal that stops it meets no shell on the way."""
    return shlex.join(["exec", "python", *arguments])


def _corrected(job: dict[str, Any]) -> dict[str, Any]:
    """Ray counts a job that `stop` took off the queue as failed."""
    withdrawn = job["error_type"] == "JOB_SUPERVISOR_ACTOR_DIED" and "ray.kill" in job["message"]
    return job | {"status": "STOPPED"} if withdrawn else job


def _path(job: str) -> str:
    return f"/api/jobs/{quote(job, safe='')}"


def _url(address: str | None) -> str:
    example = "as in --address http://127.0.0.1:8265"
    if not address:
        raise InputError(f"Name the cluster, {example}, or set RAY_API_SERVER_ADDRESS.")
    if "@" in address or "?" in address:
        raise InputError(f"An address must not hold credentials. The cluster has a token. {_TOKEN}")
    url = (address if "://" in address else f"http://{address}").strip().partition("#")[0]
    if address == "auto" or urlsplit(url).scheme not in ("http", "https"):
        raise InputError(f"{address} is not a job server. Give the head's dashboard, {example}.")
    return url.rstrip("/")


def _token() -> str:
    """Find the token where Ray does."""
    if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
        return ""
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    if not token:
        path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
        try:
            token = path.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise ClusterError(f"A cluster needs a token, and {path} has none. {_TOKEN}") from error
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ClusterError(f"The cluster's token is one line of plain text, unlike yours. {_TOKEN}")
    return token

"""A stand-in for Ray's job server on loopback, which runs nothing. `test_on_cluster` has Ray's."""

import json
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from cingulum.distributed.parcel import requirements

TOKEN = "stand-in-token"


class JobServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        needed = next(one for one in requirements() if one.name == "ray").specifier
        self.version = next(part.version for part in needed if part.operator == ">=")
        self.token, self.head_says = TOKEN, None
        self.jobs, self.logs, self.state, self.received = {}, {}, {}, b""
        self.before_submit = lambda: None

    def answer(self, method, url, body):
        match method, url.path.strip("/").split("/")[1:]:
            case "GET", ["version"]:
                return 200, {"ray_version": self.version}
            case _, ["packages", *_]:
                return (404 if method == "GET" else 200), {}
            case "GET", ["jobs"]:
                return 200, list(self.jobs.values())
            case "POST", ["jobs"]:
                return self._submit(json.loads(body))
            case "GET", ["jobs", job]:
                return 200, self.jobs[job]
            case "DELETE", ["jobs", job]:
                return 200, self.jobs.pop(job)
            case "GET", ["jobs", job, "logs"]:
                return 200, {"logs": self.logs.get(job, "")}
            case "POST", ["jobs", job, "stop"]:
                return 200, self.jobs[job].update(status="STOPPED")
            case "GET", ["v0", kind]:
                found = self.state.get((kind, parse_qs(url.query)["filter_values"][-1]), [])
                return 200, {"data": {"result": {"result": found}}}

    def _submit(self, request):
        job, status = request["submission_id"], "SUCCEEDED"
        if "metadata" in request:
            self.before_submit()
            status = "RUNNING"
        else:
            wanted = json.loads(shlex.split(request["entrypoint"])[6])
            verdict = {"resources": wanted, "driver": wanted["labels"]}
            self.logs[job] = self.head_says or f"verdict: {json.dumps(verdict)}"
        if job in self.jobs:
            return 500, f"ValueError: Job with submission_id {job} already exists."
        unset = dict.fromkeys(("metadata", "error_type", "driver_exit_code", "message"))
        self.jobs[job] = unset | request | {"status": status, "start_time": 0, "job_id": "01"}
        return 200, {"submission_id": job}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.received += body if self.command == "POST" else b""
        given = self.headers.get("Authorization")
        if bool(given) != bool(server.token):
            status, answer = 401, ""
        elif given and given != f"Bearer {server.token}":
            status, answer = 403, ""
        else:
            status, answer = server.answer(self.command, urlsplit(self.path), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def job_server():
    with JobServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()

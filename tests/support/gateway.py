"""A proxy in front of an S3 server, which notes every request and fails on demand."""

import http.client
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    time: float
    client: str
    method: str
    path: str
    status: int | None = None  # the server's, if the request reached it


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        request = Request(time.time(), self.client_address[0], self.command, unquote(self.path))
        self.server.requests.append(request)
        fault, size = self.server.fault(request), int(self.headers.get("Content-Length", 0))
        self.close_connection = bool(fault)
        if fault == "down":
            return
        body = self.rfile.read(size // 2 if callable(fault) else size)
        if isinstance(fault, int):
            self.send_error(fault)
            return
        with closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body, headers)
            if callable(fault):
                fault()
                return
            reply = upstream.getresponse()
            request.status, data = reply.status, reply.read()
        if fault != "mute":
            self.answer(reply, data)

    def answer(self, reply, data):
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name not in ("Transfer-Encoding", "Content-Length"):
                self.send_header(name, value)
        self.send_header("Content-Length", reply.getheader("Content-Length", len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *arguments):
        pass


class Gateway(ThreadingHTTPServer):
    """`fault(request)` decides each request's fate.

    None passes it on, "down" hangs up, "mute" passes it on and withholds the answer, and a number
    is the status to answer with. A function is called when half the body has been passed on.
    """

    request_queue_size = socket.SOMAXCONN

    def __init__(self, upstream, host):
        super().__init__((host, 0), _Handler)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://{host}:{self.server_port}"
        self.requests, self.fault = [], lambda request: None

    def server_bind(self):
        self.socket.bind(self.server_address)  # without asking a name server for the host's name
        self.server_port = self.socket.getsockname()[1]

    def finish_request(self, request, client):
        with suppress(ConnectionError):  # Clients get killed.
            super().finish_request(request, client)


@contextmanager
def gateway(upstream, host="127.0.0.1"):
    with Gateway(upstream, host) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

"""A network namespace with no route out, whose processes' connections are recorded."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest


class Namespace:
    def __init__(self, holder, folder):
        self.holder, self.folder = holder, folder

    def start(self, command, variables=(), **options):
        """Start a command with an empty home, and no variable that quietens Ray but those given."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "AWS_", "GLOO_"))}
        environment = kept | {"HOME": str(self.folder), "LD_PRELOAD": str(self.folder / "stub.so")}
        environment.update(variables)
        entered = ["nsenter", f"--net=/proc/{self.holder}/ns/net", *map(str, command)]
        return subprocess.Popen(
            entered,
            env=environment,
            text=True,
            start_new_session=True,
            # A shell's background jobs ignore Ctrl-C, and would pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    def connections(self):
        return {
            tuple(line.split(" ", 2)) for line in (self.folder / "log").read_text().splitlines()
        }

    def unroutable_attempts(self):
        """The kernel's count, which also sees what the stub cannot, such as name lookups."""
        names, values = (line.split() for line in self._table("snmp")[:2])
        six = dict(line.split() for line in self._table("snmp6"))
        return int(values[names.index("OutNoRoutes")]) + int(six.get("Ip6OutNoRoutes", 0))

    def listeners(self):
        """The addresses of listening sockets, in the kernel's hexadecimal."""
        rows = [row.split() for name in ("tcp", "tcp6") for row in self._table(name)[1:]]
        return [row[1].split(":")[0] for row in rows if row[3] == "0A"]

    def processes(self):
        here, found = Path(f"/proc/{self.holder}/ns/net").readlink(), []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if Path(f"/proc/{process.pid}/ns/net").readlink() == here:
                    found += [process] if process.pid != self.holder else []
        return found

    def _table(self, name):
        path = Path(f"/proc/{self.holder}/net/{name}")
        return path.read_text().splitlines() if path.exists() else []


@contextmanager
def namespace(folder):
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip", "gcc")))
    if not tools or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs root, gcc, iproute2 and util-linux for a network namespace")
    folder.mkdir()
    (folder / "log").touch()
    source, log = Path(__file__).with_name("connections.c"), f'-DLOG="{folder / "log"}"'
    subprocess.run(["gcc", "-shared", "-fPIC", log, "-o", folder / "stub.so", source], check=True)
    hold = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && exec cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n"
        inside = Namespace(holder.pid, folder)
        try:
            yield inside
        finally:
            for process in inside.processes():
                with suppress(psutil.Error):
                    process.kill()

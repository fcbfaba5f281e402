"""What a scenario is given: its sizes, servers, the baseline, and a load client."""

import contextlib
import itertools
import json
import socket
import statistics
import subprocess
import time
from dataclasses import dataclass, field

from harness import ROOT, Authority, Cluster, ControlPlane, Process, Topogate, free_port

from .table import Row

PROGRAMS = ROOT / "build/bench"


def cpu_seconds(process):
    """Finer than /proc, which counts in ticks: this is the id that clock_getcpuclockid gives."""
    return time.clock_gettime(~process.pid << 3 | 2)


def compact(obj):
    return json.dumps(obj, separators=(",", ":"))


@dataclass
class Call:
    """A request to repeat. server has a port and a pid, and every reply must hold `expect`."""

    server: Process
    path: str
    body: dict
    expect: str


@dataclass
class Sample:
    latencies: list = field(default_factory=list)  # in milliseconds
    cpu: float = 0  # the server's seconds

    def percentile(self, percent):
        return sorted(self.latencies)[len(self.latencies) * percent // 100]

    @property
    def cpu_each(self):
        return 1000 * self.cpu / len(self.latencies)


def latency_rows(work, ours, theirs, target):
    """Rows for p50 and p99, each the median over the samples of a side."""
    cpu = [statistics.median(sample.cpu_each for sample in side) for side in (ours, theirs)]
    detail = f"server's CPU a request {cpu[0]:.3f} ms against {cpu[1]:.3f} ms"
    for percent in (50, 99):
        figures = [
            statistics.median(s.percentile(percent) for s in side) for side in (ours, theirs)
        ]
        yield Row(f"{work}, p{percent}", *figures, "ms", target, detail)


class Bench(contextlib.ExitStack):
    """One scenario's folder and processes. Whatever it starts ends with it."""

    def __init__(self, folder, scale):
        super().__init__()
        self.folder = folder
        self.scale = scale
        self.authority = Authority(folder / "pki")
        self._serial = itertools.count(1)
        self._client = None

    def scaled(self, count, least=1):
        return max(least, round(count * self.scale))

    def write(self, name, text):
        path = self.folder / f"{next(self._serial)}-{name}"
        path.write_text(text)
        return path

    def cluster(self):
        """A real control plane without controllers. Call it first: its authority becomes ours."""
        plane = self.enter_context(ControlPlane(self.folder / "plane"))
        plane.controllers.kill()
        self.authority = plane.authority
        return self.enter_context(Cluster(plane, self.folder / "cluster"))

    def topogate(self, *flags, policy=None, objects=None):
        """A ready server. With objects, it takes those as its cluster."""
        if objects is not None:
            listed = compact({"apiVersion": "v1", "kind": "List", "items": objects})
            flags = [*flags, "--cluster", self.write("cluster.json", listed)]
        folder = self.folder / f"{next(self._serial)}-topogate"
        server = Topogate(folder, self.authority, policy, flags)
        self.callback(server.close)
        return server.start().wait_ready()

    def empty(self):
        """The baseline server of empty.c."""
        port = free_port()
        argv = [PROGRAMS / "empty", port, *self.authority.issue(f"empty-{port}")]
        server = Process(argv, self.folder / "empty.log").start()
        server.port = port
        self.callback(server.kill)
        server.wait_for(lambda: not socket.create_connection(("127.0.0.1", port)).close(), "empty")
        return server

    @contextlib.contextmanager
    def load(self, call, connections=1, pause_ms=0):
        """Repeats the call for as long as the block runs. Gives a Sample, filled at its end."""
        body = compact(call.body)
        head = "Host: 127.0.0.1\r\nContent-Type: application/json\r\n"
        request = f"POST {call.path} HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}"
        self._client = self._client or self.authority.issue("load", "clientAuth")
        argv = [PROGRAMS / "load", call.server.port, self.write("request", request), call.expect]
        argv += [connections, round(pause_ms * 1000), self.authority.cert, *self._client]

        sample = Sample()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(list(map(str, argv)), **pipes) as client:
            assert client.stdout.readline(), f"the load on {call.path} did not start"
            began = cpu_seconds(call.server)
            yield sample
            sample.cpu = cpu_seconds(call.server) - began
            output = client.communicate()[0]
        assert client.returncode == 0, f"the load on {call.path} failed"
        sample.latencies = json.loads(output)

    def in_turn(self, *calls, connections=1, seconds=0.5):
        """Samples for each call. They take turns, so that a disturbance meets them alike."""
        samples = [[] for _ in calls]
        for _ in range(self.scaled(7, least=3)):
            for call, side in zip(calls, samples, strict=True):
                with self.load(call, connections) as sample:
                    time.sleep(seconds)
                side.append(sample)
        return samples

    def against_empty(self, work, call, empty, target, connections=1):
        """Rows for the call beside the same body sent to the empty handler."""
        baseline = Call(empty, call.path, call.body, "{}")
        return latency_rows(work, *self.in_turn(call, baseline, connections=connections), target)

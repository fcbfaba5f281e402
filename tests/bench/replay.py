"""Stands in for the API server of a large cluster.

It serves lists far faster than a real one, which is the harder case for the server's memory and
locks, and it can end the watches with 410 Gone at will. It stores the Lease and the Secret, and
only counts the writes to pods.
"""

import http.server
import json
import queue
import ssl
import threading
from urllib.parse import parse_qsl, urlsplit

from harness import wait_until
from harness.objects import merged

from . import real_size

GONE = '{"type":"ERROR","object":{"code":410,"message":"too old resource version"}}\n'


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        resource = url.path.rpartition("/")[2]
        if "watch" in query:
            self.watch(self.server.events.get(resource))
        elif "limit" in query:
            self.reply(200, self.server.page(resource, query))
        else:
            stored = self.server.stored.get(url.path)
            self.reply(200 if stored else 404, json.dumps(stored or {}))

    def watch(self, events):
        self.close_connection = True
        self.send_response(200)
        self.end_headers()
        if events is None:
            self.rfile.read()  # until the server hangs up
            return
        for event in iter(events.get, GONE):
            self.wfile.write(event.encode())
        self.wfile.write(GONE.encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = urlsplit(self.path).path
        if "/pods/" in path and "topogate.io/plan" in json.dumps(body):
            self.server.released.add(path)
        if "/leases" in path or "/secrets" in path:
            path += f"/{body['metadata']['name']}" if self.command == "POST" else ""
            stamps = {"metadata": {"resourceVersion": str(self.server.next_version())}}
            body = merged(merged(self.server.stored.get(path), body), stamps)
            body["metadata"]["namespace"] = "topogate"
            self.server.stored[path] = body
        self.reply(200, json.dumps(body))

    do_PATCH = do_POST

    def log_message(self, *_):
        pass


class Replay(http.server.ThreadingHTTPServer):
    """Serves a real_size.Load to one server."""

    request_queue_size = 128

    def __init__(self, bench, load):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bench, self.load = bench, load
        self.events = {resource: queue.SimpleQueue() for resource in ("nodes", "pods", "jobs")}
        self.stored, self.released = {}, set()
        self.version = self.list_version = real_size.VERSION
        self.topogate = None
        self.added = {"pods": [], "jobs": []}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*bench.authority.issue("api"))
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        if self.topogate:
            self.topogate.close()
        for events in self.events.values():
            events.put(GONE)
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The server hangs up when it stops."""

    def next_version(self):
        self.version += 1
        return self.version

    def page(self, resource, query):
        count, text = {
            "nodes": (self.load.nodes, real_size.node_text),
            "pods": (self.load.pods, self.load.pod_text),
            "jobs": (self.load.jobs, self.load.job_text),
        }.get(resource, (0, None))
        first = int(query.get("continue", 0))
        end = min(count, first + int(query["limit"]))
        items = [text(index, self.list_version) for index in range(first, end)]
        items += self.added.get(resource, []) if end == count else []
        metadata = {"resourceVersion": "1", "continue": str(end) if end < count else ""}
        return f'{{"metadata":{json.dumps(metadata)},"items":[{",".join(items)}]}}'

    def send(self, resource, change, text):
        self.events[resource].put(f'{{"type":"{change}","object":{text}}}\n')

    def start_topogate(self, **options):
        """Returns the server once it is ready and plans."""
        cluster = {
            "server": f"https://127.0.0.1:{self.server_port}",
            "certificate-authority": str(self.bench.authority.cert),
        }
        config = {
            "current-context": "replay",
            "contexts": [{"name": "replay", "context": {"cluster": "replay"}}],
            "clusters": [{"name": "replay", "cluster": cluster}],
        }
        path = self.bench.write("kubeconfig", json.dumps(config))
        flags = ["--kubeconfig", path, "--namespace=topogate", "--watch-timeout=1h"]
        server = self.topogate = self.bench.topogate(*flags, **options)
        wait_until(lambda: server.metric("topogate_planner_pass_seconds_count"), "a first pass")
        return server

    def add_gang(self, name, size):
        self.added["jobs"].append(real_size.job_text(name, size))
        self.send("jobs", "ADDED", self.added["jobs"][-1])
        for rank in range(size):
            self.added["pods"].append(real_size.member_text(name, rank))
            self.send("pods", "ADDED", self.added["pods"][-1])

    def place_gang(self, name, size):
        """Returns once every member has been released."""
        wanted = len(self.released) + size
        self.add_gang(name, size)
        wait_until(lambda: len(self.released) >= wanted, f"{name} to be released", timeout=300)

    def relist(self):
        """Every object has changed meanwhile. Returns once the server has listed them again."""

        def lists():
            return self.topogate.metric("topogate_cache_lists_total")

        wanted = lists() + len(self.events)
        self.list_version = self.next_version()
        for events in self.events.values():
            events.put(GONE)
        wait_until(lambda: lists() >= wanted, "the relist", timeout=600)

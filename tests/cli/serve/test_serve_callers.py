"""Who may call which route, and how many connections each may hold."""

import contextlib
import select
import socket

from harness import Authority, pod, wait_until
from harness.api import Https
from harness.offline import review


def test_the_api_server_and_the_scheduler_each_open_only_their_own_routes(offline):
    ours, theirs = offline.authority, Authority(offline.folder / "control-plane")
    server = offline.serve("--client-ca", ours.cert, "--webhook-client-ca", theirs.cert)
    bodies = {path: review(pod("p")) for path in ("/admit", "/mutate")}
    bodies["/filter"] = {"Pod": pod("p"), "NodeNames": []}
    for client, expected in [
        (theirs.issue("apiserver", "clientAuth"), [200, 200, 403]),
        (ours.issue("scheduler", "clientAuth"), [403, 403, 200]),
        (theirs.issue("a-server", "serverAuth"), [403, 403, 403]),
        (None, [403, 403, 403]),
    ]:
        https = Https(server.port, ours.context(client))
        for _ in range(2):  # a connection that one route has trusted goes on to the others
            assert [https.request("POST", *call)[0] for call in bodies.items()] == expected
        assert https.request("GET", "/readyz")[0] == 200


def test_the_metrics_need_the_token_that_is_in_the_file_now(offline):
    file = offline.folder / "token"
    server = offline.serve("--metrics-token", file)

    def status(header=None):
        headers = {"Authorization": header} if header else {}
        return server.https.request("GET", "/metrics", headers=headers)[0]

    assert status() == status("Bearer ") == 401
    file.write_text("\n")
    assert status() == status("Bearer ") == 401
    file.write_text("secret\r\n")
    assert status("Bearer secret") == status("bearer secret") == 200
    for wrong in (None, "Bearer ", "Bearer secre", "Bearer secrets", "Bearer secreT", "secret"):
        assert status(wrong) == 401
    file.write_text("next")
    assert (status("Bearer secret"), status("Bearer next")) == (401, 200)


def test_an_address_that_keeps_connecting_closes_only_its_own_connections(offline):
    server = offline.serve("--max-connections", 20)
    with contextlib.ExitStack() as stack:
        early = [stack.enter_context(contextlib.closing(server.https.connect())) for _ in range(5)]
        for connection in early:
            connection.connect()
        address, source = ("127.0.0.1", server.port), ("127.0.0.2", 0)
        held = [
            stack.enter_context(socket.create_connection(address, 60, source)) for _ in range(100)
        ]
        wait_until(lambda: len(select.select(held, [], [], 0)[0]) >= 85, "its own to be closed")
        for connection in early:
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200

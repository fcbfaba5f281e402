"""What a Service does: one port that spreads connections over the replicas that run."""

import contextlib
import itertools
import select
import socket
import threading


class Service:
    """Change backends to take a replica out of rotation; its connections are then cut."""

    def __init__(self, backends):
        self.backends = list(backends)
        self._turn = itertools.count()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def policy_path(self):
        return self.backends[0].policy_path if self.backends else None

    def stop(self):
        self.backends = []
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        backends, turn = list(self.backends), next(self._turn)
        with client:
            for offset in range(len(backends)):
                backend = backends[(turn + offset) % len(backends)]
                if backend.running:
                    with contextlib.suppress(OSError):
                        self._relay(client, backend)
                    return

    def _relay(self, client, backend):
        with socket.create_connection(("127.0.0.1", backend.port)) as server:
            other = {client: server, server: client}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while backend in self.backends:
                for end in select.select(list(other), [], [], 0.2)[0]:
                    if not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)

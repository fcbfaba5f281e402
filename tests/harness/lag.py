"""A relay before the API server that can hold back its watches, as a busy cluster does."""

import asyncio
import contextlib
import json
import re
import ssl
import threading

_REQUEST = re.compile(rb"^GET (/[^ ?]*)(\S*) HTTP")


class Lag(contextlib.AbstractContextManager):
    """Give a server `flags`. Its watches stall while `held`; `watched` names their resources."""

    def __init__(self, cluster):
        self.held = False
        self.watched = set()
        self._plane = cluster.plane
        pair = self._plane.authority.issue("lag")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pair.cert, pair.key)
        self._loop = asyncio.new_event_loop()
        self._tasks = set()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=context)
        )
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

        config = json.loads(cluster.kubeconfig.read_text())
        port = self._server.sockets[0].getsockname()[1]
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
        path = cluster.folder / "lag.kubeconfig"
        path.write_text(json.dumps(config))
        self.flags = ["--kubeconfig", path, "--namespace", "topogate"]

    def __exit__(self, *_):
        self.held = False
        self._loop.call_soon_threadsafe(self._server.close)

    async def _serve(self, client_reader, client_writer):
        self._tasks.add(asyncio.current_task())
        context = self._plane.authority.context()
        reader, writer = await asyncio.open_connection("127.0.0.1", self._plane.port, ssl=context)
        watching = False

        async def relay(source, sink):
            nonlocal watching
            with contextlib.suppress(OSError), contextlib.closing(sink):
                while data := await source.read(65536):
                    if (request := _REQUEST.match(data)) and (watching := b"watch=" in request[2]):
                        self.watched.add(request[1].decode().rpartition("/")[2])
                    while source is reader and watching and self.held:
                        await asyncio.sleep(0.02)
                    sink.write(data)

        await asyncio.gather(relay(client_reader, writer), relay(reader, client_writer))

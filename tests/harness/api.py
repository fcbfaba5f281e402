"""A small Kubernetes client. Objects are dicts, and a resource is named by its kind."""

import http.client
import json
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from .objects import NAMESPACE
from .wait import wait_until

_workers = ThreadPoolExecutor(8)


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Https:
    """Requests to one loopback port, on one kept-alive connection for each thread."""

    def __init__(self, port, context, host="127.0.0.1"):
        self.host = host
        self.port = port
        self.context = context
        self._local = threading.local()

    def connect(self):
        return http.client.HTTPSConnection(self.host, self.port, context=self.context, timeout=90)

    def request(self, method, path, body=None, headers=None):
        """Returns (status, headers, bytes). A body that is not bytes or text is sent as JSON."""
        if not isinstance(body, bytes | str | None):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        if not hasattr(self._local, "connection"):
            self._local.connection = self.connect()
        connection = self._local.connection
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()  # An idle connection is readable only once the peer has closed it.
        try:
            connection.request(
                method, path, body, {"Content-Type": "application/json", **(headers or {})}
            )
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ConnectionError(f"{method} {path}: {error!r}") from error


def _prefix(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Api:
    """Keywords that are not listed become query parameters, such as dryRun="All"."""

    def __init__(self, port, context, token):
        self.https = Https(port, context)
        self.token = token
        self.warnings = []  # the Warning headers of the latest reply
        self._resources = {}

    def request(self, method, path, body=None, headers=None, **query):
        if query:
            path += "?" + urlencode(query)
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        status, reply_headers, data = self.https.request(method, path, body, headers)
        self.warnings = reply_headers.get_all("Warning", [])
        is_json = reply_headers.get_content_type() == "application/json"
        reply = json.loads(data) if is_json else data.decode()
        if status >= 400:
            raise ApiError(status, reply.get("message", "") if is_json else reply)
        return reply

    def discover(self):
        """Every resource at its preferred version, by kind. The core group wins a shared kind."""
        groups = self.request("GET", "/apis")["groups"]
        found = {}
        for version in ["v1", *(v["groupVersion"] for g in groups for v in g["versions"])]:
            try:
                resources = self.request("GET", _prefix(version))["resources"]
            except ApiError:
                continue  # a CRD that is just coming or going
            for resource in resources:
                if "/" not in resource["name"]:
                    found.setdefault(resource["kind"], {**resource, "apiVersion": version})
        self._resources = found
        return found

    def path(self, kind, name=None, namespace=NAMESPACE, subresource=None, api_version=None):
        resource = self._resources.get(kind) or wait_until(
            lambda: self.discover().get(kind), f"the kind {kind}", timeout=20
        )
        parts = [_prefix(api_version or resource["apiVersion"])]
        if resource["namespaced"] and namespace:
            parts += ["namespaces", namespace]
        return "/".join(filter(None, [*parts, resource["name"], name, subresource]))

    def _path_of(self, obj, name=None, subresource=None):
        namespace = obj["metadata"].get("namespace", NAMESPACE)
        return self.path(obj["kind"], name, namespace, subresource, obj["apiVersion"])

    def _own_path(self, obj, subresource=None):
        return self._path_of(obj, obj["metadata"]["name"], subresource)

    def create(self, obj, **query):
        return self.request("POST", self._path_of(obj), obj, **query)

    def create_all(self, objects):
        """Creates the objects in parallel, so in no fixed order."""
        return list(_workers.map(self.create, objects))

    def apply(self, obj):
        """Server-side apply: creates the object or makes it so."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        path = self._own_path(obj)
        return self.request("PATCH", path, obj, headers, fieldManager="harness", force="true")

    def get(self, kind, name, namespace=NAMESPACE):
        """The object, or None."""
        try:
            return self.request("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace=NAMESPACE, **query):
        """namespace=None lists all namespaces."""
        reply = self.request("GET", self.path(kind, None, namespace), **query)
        return [{"apiVersion": reply["apiVersion"], "kind": kind, **i} for i in reply["items"]]

    def replace(self, obj, subresource=None, **query):
        return self.request("PUT", self._own_path(obj, subresource), obj, **query)

    def patch(self, obj, patch, subresource=None, style="merge", **query):
        """style is merge, strategic-merge or json."""
        headers = {"Content-Type": f"application/{style}-patch+json"}
        return self.request("PATCH", self._own_path(obj, subresource), patch, headers, **query)

    def post(self, obj, subresource, body, **query):
        """Creates a subresource, such as a pod's binding or eviction."""
        return self.request("POST", self._own_path(obj, subresource), body, **query)

    def delete(self, obj, grace=0, propagation="Background"):
        """Deletes the object, if it is there, and by default its dependents in the background."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": propagation}
        try:
            self.request("DELETE", self._own_path(obj), options)
        except ApiError as error:
            if error.status != 404:
                raise

    def delete_all(self, objects, grace=0):
        list(_workers.map(lambda obj: self.delete(obj, grace), objects))

    def watch(self, kind, namespace=None, **query):
        """Yields (event type, object) until the server ends the watch."""
        path = self.path(kind, None, namespace) + "?" + urlencode({"watch": "true", **query})
        connection = self.https.connect()
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            if response.status != 200:
                raise ApiError(response.status, response.read().decode())
            for line in response:
                event = json.loads(line)
                yield event["type"], event["object"]
        except (http.client.HTTPException, ValueError) as error:
            raise ConnectionError(f"watch of {kind}: {error!r}") from error
        finally:
            connection.close()

"""The dashboard and the alerts against a real Prometheus that scrapes a working server."""

import contextlib
import http.client
import itertools
import json
import re
from urllib.parse import urlencode

from harness import ApiError, deploy, fleet, free_port, gang, pod, tool, wait_until

DASHBOARD = json.loads((deploy.CHART / "files/dashboard.json").read_text())
ALERTS = deploy.load(deploy.CHART / "files/alerts.yaml")[0]["groups"][0]["rules"]
TOKEN = "for-prometheus"


def start_prometheus(cluster, server):
    """Returns a function that runs a query."""
    scrape = {
        "job_name": "topogate",
        "scheme": "https",
        "scrape_interval": "500ms",
        "tls_config": {"ca_file": str(cluster.plane.authority.cert)},
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}],
    }
    config, port = cluster.folder / "prometheus.json", free_port()
    config.write_text(json.dumps({"scrape_configs": [scrape]}))
    argv = [tool("prometheus"), f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
    prometheus = cluster.run(argv, "prometheus", cwd=cluster.folder)

    def query(expression):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return json.load(reply)["data"]["result"]

    prometheus.wait_for(lambda: query("up == 1"), "the first scrape")
    return query


def test_every_panel_has_data_and_every_alert_names_real_metrics(cluster, api):
    api.create_all(fleet(1, 2, 2))
    (cluster.folder / "token").write_text(TOKEN)
    server = cluster.install(flags=["--metrics-token", cluster.folder / "token"])
    query = start_prometheus(cluster, server)
    api.create_all(gang("runs", 2) + gang("waits", 8))
    cluster.wait_bound("runs", 2)
    with contextlib.suppress(ApiError):
        api.create(pod("bad", hostNetwork=True))

    for target in itertools.chain(*(panel["targets"] for panel in DASHBOARD["panels"])):
        expression = target["expr"].replace("$job", "topogate").replace("$__rate_interval", "1m")
        expression = expression.removesuffix(" or vector(0)")
        labels = wait_until(lambda e=expression: query(e), expression)[0]["metric"]
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(labels)

    text = server.https.request("GET", "/metrics", headers={"Authorization": f"Bearer {TOKEN}"})[2]
    declared = set(re.findall(r"^# TYPE (\w+)", text.decode(), re.MULTILINE))
    for alert in ALERTS:
        used = {name.removesuffix("_bucket") for name in re.findall(r"topogate_\w+", alert["expr"])}
        assert used <= declared, alert["alert"]

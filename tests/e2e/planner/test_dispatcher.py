"""The planner's writes, while the real API server stalls or throttles them."""

import threading
import time

import pytest

from harness import fleet, gang, node_of, policy, wait_until
from harness.gangs import priority_class, wait_event
from harness.hook import other_webhook, too_many_requests

SERVER = "system:serviceaccount:topogate:topogate"


def is_ours(request):
    return request["userInfo"]["username"] == SERVER


@pytest.mark.main
def test_a_gang_starts_while_the_events_of_another_are_stalled(cluster, api):
    stalled, resume = threading.Event(), threading.Event()

    def stall(request):
        if is_ours(request):
            stalled.set()
            resume.wait(30)

    api.create_all(fleet(1, 1, 4))
    server = cluster.install()
    with other_webhook(cluster, "events", stall):
        api.create_all(gang("first", 2))
        wait_until(stalled.is_set, "an Event to be under way")
        api.create_all(gang("second", 2))
        cluster.wait_bound("second", 2)
        assert not cluster.events(reason="GangPlaced")
        assert server.metric("topogate_write_failures_total") == 0
        resume.set()
        wait_until(lambda: len(cluster.events(reason="GangPlaced")) == 2, "both Events")


def test_a_throttled_event_is_sent_again_no_sooner_than_asked(cluster, api):
    times = []

    def throttle(request):
        if is_ours(request) and request["object"]["reason"] == "GangPlaced":
            times.append(time.monotonic())
            return too_many_requests(2) if len(times) == 1 else None

    api.create_all(fleet(1, 1, 1))
    server = cluster.install()
    with other_webhook(cluster, "events", throttle):
        api.create_all(gang("ring", 1))
        wait_event(cluster, "GangPlaced")
    assert times[1] - times[0] >= 1.99
    assert server.metric("topogate_throttled_writes_total", priority="event") == 1


def test_a_throttled_eviction_does_not_spare_the_cheapest_victim(cluster, api):
    throttled = set()

    def throttle(request):
        call = (request["name"], request["dryRun"])
        if call not in throttled:
            throttled.add(call)
            return too_many_requests(1)

    api.create_all([*fleet(1, 1, 2), priority_class("urgent", 100)])
    server = cluster.install(policy(placement={"preemption": True}))
    cluster.kubelet.start()
    for name, gpus in (("dear", 8), ("cheap", 1)):
        api.create_all(gang(name, 1, gpus=gpus))
        (victim,) = cluster.wait_bound(name, 1)
    with other_webhook(cluster, "pods/eviction", throttle):
        api.create_all(gang("urgent", 1, priorityClassName="urgent"))
        assert node_of(cluster.wait_bound("urgent", 1)[0]) == node_of(victim)
    assert throttled == {("cheap-0", True), ("cheap-0", False)}
    assert server.metric("topogate_write_failures_total") == 0

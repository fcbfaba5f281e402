"""The oracle of the stories finds each fault, and gives an excuse only where it holds."""

import pytest

from differential.stories.draw import Job
from differential.stories.oracle import (
    FAILS,
    KEPT,
    PACKING,
    RIVAL,
    STRUCK,
    WAITS,
    Side,
    State,
    has_room_for_a_pod,
    judge,
)

GANG = Job("gang", 2)


def on(nodes="", bound_at=1, **state):
    """A pod on each node, whose names are letters."""
    return State([(node, bound_at) for node in nodes], **state)


def verdict(nodes, jobs):
    """Of the first Job. `jobs` has each one's state under the stock scheduler and with topogate."""
    sides = [Side(list(nodes), {job: both[i] for job, both in jobs.items()}) for i in (0, 1)]
    return judge(*sides).get(next(iter(jobs)))


@pytest.mark.parametrize(
    ("stock", "topogate", "expected"),
    [("ab", "bc", None), ("a", "", None), ("", "ab", None), ("ab", "", WAITS), ("ab", "c", WAITS)],
)
def test_what_the_stock_scheduler_runs_whole_is_demanded(stock, topogate, expected):
    assert verdict("abc", {GANG: (on(stock), on(topogate))}) == expected


@pytest.mark.parametrize(("priority", "expected"), [(-10, WAITS), (0, RIVAL), (100, RIVAL)])
def test_only_a_job_that_may_not_be_evicted_is_a_rival(priority, expected):
    other = Job("other", 2, priority=priority)
    assert verdict("abc", {GANG: (on("ab"), on()), other: (on("c"), on("ab"))}) == expected


def test_a_rival_that_leaves_room_is_no_excuse():
    assert verdict("abcd", {GANG: (on("ab"), on()), Job("other", 2): (on(), on("ab"))}) == WAITS


@pytest.mark.parametrize(("bound_at", "expected"), [(2, RIVAL), (3, WAITS)])
def test_lower_priority_keeps_off_the_room_of_a_gang_that_may_not_preempt(bound_at, expected):
    jobs = {
        Job("gang", 2, priority=100, preempts=False): (on("ab"), on(waits_since=2)),
        Job("low", 1): (on(), on("a", bound_at)),
    }
    assert verdict("ab", jobs) == expected


@pytest.mark.parametrize(
    ("waiting", "expected"),
    [
        (Job("higher", 3, priority=100), KEPT),
        (Job("equal", 3), WAITS),
        (Job("never-fits", 4, priority=100), WAITS),
        (Job("could-start", 2, priority=100), WAITS),
        (Job("no-gang", 3, priority=100, is_gang=False), WAITS),
    ],
)
def test_room_is_kept_only_for_a_higher_gang_that_needs_it(waiting, expected):
    busy = Job("busy", 1, priority=1000)
    jobs = {GANG: (on("ab"), on()), waiting: (on(), on()), busy: (on("c"), on("c"))}
    assert verdict("abc", jobs) == expected


def test_other_packing_is_told_from_a_rival():
    jobs = {Job("whole", 1): (on("b"), on()), Job("halves", 2, gpus=4): (on("aa"), on("ab"))}
    assert verdict("ab", jobs) == PACKING


@pytest.mark.parametrize(
    ("job", "lost", "expected"),
    [
        (Job("j", 2, backoff_limit=0), 0, FAILS),
        (Job("j", 2, backoff_limit=1), 1, FAILS),
        (Job("j", 2, backoff_limit=1), 2, STRUCK),
        (Job("j", 2, fails_on_exit=True), 0, FAILS),
        (Job("j", 2, fails_on_exit=True), 1, STRUCK),
    ],
)
def test_a_job_may_fail_only_of_what_others_did_to_it(job, lost, expected):
    assert verdict("ab", {job: (on(), on(failed=True, lost=lost))}) == expected
    assert verdict("ab", {job: (on(failed=True), on(failed=True, lost=lost))}) is None


@pytest.mark.parametrize(("priority", "preempts"), [(0, True), (100, False), (100, True)])
def test_the_stock_scheduler_is_given_time_to_preempt(priority, preempts):
    job = Job("j", 2, priority=priority, preempts=preempts)
    side = Side(["a"], {job: on(), Job("running", 1): on("a")})
    assert has_room_for_a_pod(side, job) == (priority > 0 and preempts)

"""Waiting on conditions."""

import time


def wait_until(condition, what=None, timeout=60):
    """Returns the first true value of condition(). An AssertionError counts as 'not yet'."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}; last saw: {last}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)


def stays(condition, what=None, seconds=2):
    """Fails if condition() is false at any look within the next seconds."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"did not stay true: {what or condition}"
        time.sleep(0.1)

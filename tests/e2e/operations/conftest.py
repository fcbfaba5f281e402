import pytest

from harness import fleet
from harness.release import Release


@pytest.fixture
def release(cluster, tmp_path):
    cluster.api.create_all(fleet(2, 2, 4))
    return Release(cluster, tmp_path)

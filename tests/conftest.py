import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Services

pytest_plugins = ["tests.kafka.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def services(tmp_path):
    """Starts `driftarm serve` processes, and ends them after the test."""
    with Services(tmp_path) as started:
        yield started

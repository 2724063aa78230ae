import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Services

pytest_plugins = ["tests.kafka.fixtures"]

FAULTS = {"test_accidents", "test_faults", "test_lost_input", "test_restore", "test_joined"}

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Compile once, before the processes that share the tests would each do so."""
    if session.config.getoption("numprocesses"):
        from driftarm.service.engine.warmup import warm_up  # pytest drops earlier warning filters

        warm_up()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests with a broker mostly wait, so they start first, in two groups. Others go by file."""
    for item in items:
        group = "broker-faults" if item.path.stem in FAULTS else "broker"
        item.add_marker(pytest.mark.xdist_group(group if _has_broker(item) else item.path.stem))
    items.sort(key=_has_broker, reverse=True)


def _has_broker(item):
    return item.path.parent.name in ("kafka", "upgrade") or "[kafka" in item.name


@pytest.fixture
def services(tmp_path):
    """Starts `driftarm serve` processes, and ends them after the test."""
    with Services(tmp_path) as started:
        yield started

"""What containers, Kubernetes and macOS do to a process."""

import sys

import pytest

from driftarm.service.embedded.store import Store
from driftarm.service.engine.warmup import warm_up
from driftarm.service.errors import UserError
from driftarm.service.settings import read_settings
from tests.kernels.test_jit import python

# Permissions do not bind root, and a mount needs it. So Python's own writes are made to fail.
READ_ONLY = """
import errno, os, sys

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and not str(arguments[0]).endswith("state"):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse)
"""


def test_a_read_only_installation_serves_with_the_kernels_that_it_has(services):
    warm_up()
    command = [sys.executable, "-uc", READ_ONLY + "from driftarm.cli.main import main; main()"]
    config, env = "[experiments.e]\narms = [1]", {"NUMBA_DEBUG_CACHE": "1"}
    server = services.start(command=command, config=config, env=env).ready()
    assert server.send({"experiment": "e", "arm": 1, "reward": 1}).status_code == 202
    server.stop()
    assert "data loaded" in server.log.read_text()


def test_a_kernel_compiles_with_nowhere_to_save_and_loads_from_a_read_only_cache(tmp_path):
    source = "from driftarm.kernels.jit import kernel\n@kernel\ndef one():\n    return 1\n"
    (tmp_path / "sample.py").write_text(source)
    code = "from sample import one; print(one(), len(one.stats.cache_hits))"
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    printed = [python(first + code, tmp_path, **env) for first in (READ_ONLY, "", READ_ONLY)]
    assert printed == ["1 0\n", "1 0\n", "1 1\n"]


def test_the_port_variable_that_kubernetes_sets_is_passed_over(monkeypatch):
    monkeypatch.setenv("DRIFTARM_PORT", "tcp://10.0.0.11:80")
    assert (read_settings().port, read_settings(port=9).port) == (8000, 9)
    monkeypatch.setenv("DRIFTARM_PORT", "eighty")
    with pytest.raises(UserError, match="DRIFTARM_PORT"):
        read_settings()


def test_sqlite_syncs_through_the_drives_cache(tmp_path):
    store = Store(tmp_path)
    assert store._db.execute("PRAGMA fullfsync").fetchone() == (1,)
    store.close()

import subprocess

import pytest

from tests.harness import until
from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment

PASSWORD = "correct-horse"
HOME = '[experiments.home]\narms = ["a"]\n'


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=kafka"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(request.split() + names, cwd=folder, check=True, capture_output=True)
    store = folder / "store.pem"
    store.write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    modules = "org.apache.kafka.common.security"
    user = f'user_ada="{PASSWORD}"'
    listener = {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule required {user};",
        "scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
    }
    secure = {f"listener.name.secure.{key}": value for key, value in listener.items()}
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=ada,password={PASSWORD}]"]
    with Cluster(folder, secure=secure, format_options=scram) as cluster:
        yield f"127.0.0.1:{cluster.secure_port}", folder / "cert.pem"


def worker_on(secured, services, **changes):
    address, certificate = secured
    settings = {"SECURITY_PROTOCOL": "sasl_ssl", "SSL_CAFILE": str(certificate)}
    settings |= {"SASL_USERNAME": "ada", "SASL_PASSWORD": PASSWORD} | changes
    env = {f"DRIFTARM_{name}": value for name, value in settings.items()}
    return Deployment(address, services).worker(HOME, env=env)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls(secured, services, mechanism):
    worker = worker_on(secured, services, SASL_MECHANISM=mechanism).ready()
    worker.send({"experiment": "home", "arm": "a", "reward": 1})
    until(lambda: worker.trials("home") == 1)
    pages = [worker.http.get(path).text for path in ("/", "/metrics", "/v1/experiments")]
    worker.stop()
    assert PASSWORD not in "".join(pages) + worker.log.read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"SASL_PASSWORD": f"{PASSWORD}-typo"}, "Authentication failed"),
        ({"SSL_CAFILE": ""}, "certificate verify failed"),
        ({"SECURITY_PROTOCOL": "SSL"}, "--security-protocol"),
    ],
)
def test_wrong_credentials_give_one_message_without_the_secret(secured, services, changes, cause):
    worker = worker_on(secured, services, **changes)
    assert cause in worker.failure()
    assert PASSWORD not in worker.log.read_text()

"""Python checks certificates strictly."""

import asyncio
import ssl
import subprocess

from driftarm.service.kafka.connection import Connector
from driftarm.service.settings import Settings

NEW = "openssl req -newkey rsa:2048 -nodes"


def why_refused(folder, authority_options=""):
    (folder / "leaf").write_text("subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n")
    for command in (
        f"{NEW} -x509 -keyout ca.key -out ca.pem -subj /CN=authority {authority_options}",
        f"{NEW} -keyout key.pem -out csr -subj /CN=kafka",
        "openssl x509 -req -in csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile leaf -out crt",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "crt", folder / "key.pem")

    async def run():
        hang_up = lambda _, writer: writer.close()  # noqa: E731
        async with await asyncio.start_server(hang_up, "127.0.0.1", 0, ssl=context) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            settings = Settings(
                kafka=address, security_protocol="SSL", ssl_cafile=folder / "ca.pem"
            )
            return await Connector(settings).why_unreachable() or ""

    return asyncio.run(run())


def test_a_plain_authority_gets_advice_that_works(tmp_path):
    advice = "-addext keyUsage=critical,keyCertSign"
    assert advice in why_refused(tmp_path)
    assert "certificate" not in why_refused(tmp_path, advice)

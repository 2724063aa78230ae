"""The options of `driftarm serve`. Each is also a DRIFTARM_* variable."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import httpx
from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import UserError

_BROKER = r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?"
_UPPER = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DRIFTARM_", env_ignore_empty=True, frozen=True)

    config: Path | None = None
    state: Path = Path("driftarm-state")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: SecretStr | None = None

    alertmanager: SecretStr | None = None
    external_url: str | None = None
    deployment: str | None = Field(None, pattern=r"^[A-Za-z0-9._-]{1,200}$")

    kafka: str | None = None
    prefix: str = Field("driftarm", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    partitions: int = Field(12, ge=1, le=1000)
    session_timeout: float = Field(10.0, ge=1, le=1800)
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], _UPPER
    ] = "PLAINTEXT"
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _UPPER] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    ssl_cafile: Path | None = None
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None

    @property
    def config_path(self) -> str:
        return str(self.config.resolve()) if self.config else ""

    @property
    def secret_token(self) -> str | None:
        return self.token.get_secret_value() if self.token else None

    @property
    def alertmanagers(self) -> list[httpx.URL]:
        return _read_urls(self.alertmanager) if self.alertmanager else []

    @field_validator("alertmanager")
    @classmethod
    def _check_alertmanagers(cls, urls: SecretStr | None) -> SecretStr | None:
        return urls if urls and _read_urls(urls) else None

    @field_validator("external_url")
    @classmethod
    def _check_external_url(cls, url: str | None) -> str | None:
        if url and _read_url(url).userinfo:
            raise ValueError("it is shown in every page, so it must hold no user or password")
        return url

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: Any) -> Any:
        """Kubernetes sets DRIFTARM_PORT=tcp://IP:PORT where a Service is named driftarm."""
        is_link = isinstance(port, str) and port.startswith(("tcp://", "udp://", "sctp://"))
        return cls.model_fields["port"].default if is_link else port

    @model_validator(mode="after")
    def _check_kafka(self) -> Self:
        if self.kafka is not None and not re.fullmatch(f"{_BROKER}(, ?{_BROKER})*", self.kafka):
            raise ValueError("--kafka takes HOST:PORT, or several with commas between them")
        sasl, tls = "SASL" in self.security_protocol, "SSL" in self.security_protocol
        if sasl and not (self.sasl_username and self.sasl_password):
            raise ValueError("SASL needs --sasl-username and DRIFTARM_SASL_PASSWORD")
        if not sasl and (self.sasl_username or self.sasl_password):
            raise ValueError("a SASL user needs --security-protocol SASL_SSL or SASL_PLAINTEXT")
        if not tls and (self.ssl_cafile or self.ssl_certfile or self.ssl_keyfile):
            raise ValueError("certificates need --security-protocol SSL or SASL_SSL")
        return self


def _read_urls(urls: SecretStr) -> list[httpx.URL]:
    return [_read_url(url.strip()) for url in urls.get_secret_value().split(",")]


def _read_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        is_plain = not (url.query or url.fragment or "@" in url.path or "%" in url.host)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536 and is_plain:
            return url
    raise ValueError(
        "write a URL as http://HOST:PORT or https://HOST/PATH, "
        "and percent-encode any of , / ? # in a password"
    )


def read_settings(**options: Any) -> Settings:
    """Options that are None come from the environment, or take their default."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]  # never the input itself, which may be a secret
        option = "".join(
            f"DRIFTARM_{name}: ".upper()
            if options.get(str(name)) is None
            else f"--{name}: ".replace("_", "-")
            for name in first["loc"]
        )
        raise UserError(option + first["msg"].removeprefix("Value error, ")) from None

"""How to reach a service."""

from typing import Any


def http_options(url: str, token: str | None) -> dict[str, Any]:
    """For an httpx client. The URL may lack its scheme."""
    return {
        "base_url": url if "://" in url else f"http://{url}",
        "headers": {"Authorization": f"Bearer {token}"} if token else {},
    }

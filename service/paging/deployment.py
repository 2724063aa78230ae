"""The name that tells an embedded server's pages from those of another."""

import secrets
from pathlib import Path

from ..errors import UserError


def stored_name(state: Path) -> str:
    """It is made up once and kept with the state, since a container's host name changes."""
    file = state / "deployment"
    try:
        if not (file.exists() and file.stat().st_size):
            file.write_text(f"driftarm-{secrets.token_hex(4)}\n")
        return file.read_text(errors="replace").strip()
    except OSError as error:
        raise UserError(f"cannot use {file}: {error.strerror}; see --deployment") from None

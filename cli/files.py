"""Commands that read a file."""

from typing import Annotated

from typer import Argument, FileBinaryRead

from .serving import Config


def replay(
    file: Annotated[FileBinaryRead, Argument(help="Events as JSON Lines; - for standard input.")],
    config: Config = None,
) -> None:
    """Run a file of events through the engine, and print its records and totals."""
    from ..lab.event_files import read_events
    from ..lab.replay import replay
    from ..service.config import read_config
    from .output import print_json

    for records in replay(read_events(file), read_config(config)):
        print_json(records)

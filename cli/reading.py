"""The file that a command was given, which may be a pipe."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..service.errors import UserError
from .output import progress, say
lazy from ..lab.tables.samples import Reading, Samples, read_samples


@contextmanager
def table_samples(file: Path, reading: Reading) -> Iterator[Samples]:
    with local_copy(file) as path:
        with progress() as bar:
            bar.add_task("Reading", total=None)
            samples = read_samples(path, name_of(file), reading)
        for note in samples.notes:
            say(note)
        if names := samples.lookalike_names():
            say("Taking {!a} and {!a} as two streams: they are spelt differently.".format(*names))
        yield samples


@contextmanager
def local_copy(file: Path) -> Iterator[Path]:
    """A file that can be read twice, which a pipe cannot."""
    if file.is_file():
        yield file
        return
    with TemporaryDirectory() as folder:
        try:
            source = sys.stdin.buffer if str(file) == "-" else file.open("rb")
            with (copy := Path(folder) / "input").open("wb") as target:
                shutil.copyfileobj(source, target)
        except OSError as error:
            raise UserError(f"cannot read {file}: {error.strerror}") from None
        yield copy


def name_of(file: Path) -> str:
    return "standard input" if str(file) == "-" else str(file)

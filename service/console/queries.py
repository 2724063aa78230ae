"""What can be asked of an engine. The answer is JSON, and null if the experiment is unknown."""

from msgspec import Struct

ROWS = 25  # in one page of a table


class Summaries(Struct, tag=True):
    experiments: list[str]
    now: float


class Search(Struct, tag=True):
    """For arms whose names hold the text, in any experiment."""

    text: str


class Look(Struct, tag=True):
    """The page of an experiment, or of one of its arms or alerts."""

    experiment: str
    now: float
    arm: str | None = None
    alert: str | None = None
    last: float | None = None  # seconds that the charts show; by default all
    search: str = ""  # among the arms
    arms_page: int = 0
    alerts_page: int = 0


class RunningTotals(Struct, tag=True):
    experiment: str
    arms: list[str]  # by default the first 12


class AlertRecords(Struct, tag=True):
    experiment: str


Query = Summaries | Search | Look | RunningTotals | AlertRecords

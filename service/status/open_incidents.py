"""The incidents that are going on: the one source of pages, their metrics and the overview."""

from msgspec import Struct

from .. import limits
from ..engine.incidents import Incident, IncidentLog, Severity
from ..engine.records import Kind

# Each severity has places of its own: an incident that was pushed off the list would seem over.
_PLACES = {"critical": limits.LISTED_INCIDENTS // 10, "warning": limits.LISTED_INCIDENTS}


class OpenIncident(Struct, array_like=True, frozen=True, gc=False):
    """The fields are its alert's, but for the last two."""

    number: int  # which ends the alert's id
    kind: Kind
    arm: str | None
    direction: str
    before: float
    after: float
    ts: float
    change_ts: float
    metric: str | None
    severity: Severity
    verdict: str | None


class OpenIncidents(Struct, frozen=True, gc=False):
    """One experiment's."""

    listed: list[OpenIncident]  # the critical ones first, and then the oldest
    more: int  # past the limit


def open_incidents(log: IncidentLog) -> OpenIncidents | None:
    """None if there are none."""
    current, listed = log.paging(), []
    for severity, places in _PLACES.items():
        listed += [each for each in current if each.severity == severity][:places]
    return (
        OpenIncidents(list(map(_summary, listed)), len(current) - len(listed)) if listed else None
    )


def _summary(incident: Incident) -> OpenIncident:
    alert = incident.alert
    fields = (getattr(alert, name) for name in OpenIncident.__struct_fields__[1:-2])
    number = int(alert.id.rpartition("-")[2])
    return OpenIncident(number, *fields, incident.severity, incident.verdict)  # pyright: ignore

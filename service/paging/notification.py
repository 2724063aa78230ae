"""An incident as an alert of Alertmanager's."""

from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from msgspec import Struct, field

from ..status.incident_text import labels_of, summary_of
from ..status.open_incidents import OpenIncident


class Notification(Struct, gc=False):
    labels: dict[str, str]
    annotations: dict[str, str] = {}
    link: str = field(name="generatorURL", default="")


@dataclass(frozen=True)
class Sender:
    deployment: str
    external_url: str

    @property
    def labels(self) -> dict[str, str]:
        """Those that all its alerts have, and that no alert from another source has."""
        return {"alertname": "DriftarmIncident", "deployment": self.deployment}

    def notification(self, experiment: str, incident: OpenIncident) -> Notification:
        labels, since = self.labels | labels_of(experiment, incident), _time(incident.change_ts)
        query = urlencode({"experiment": experiment, "alert": labels["incident"]}, quote_via=quote)
        verdict = incident.verdict or "pending"
        annotations = {
            "summary": summary_of(experiment, incident),
            "description": f"It began at about {since}. Its verdict is {verdict}.",
            "before": f"{incident.before:.10g}",
            "after": f"{incident.after:.10g}",
            "since": since,
            "verdict": verdict,
        }
        return Notification(labels, annotations, f"{self.external_url}/?{query}")


def _time(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%d %H:%M:%S} UTC"

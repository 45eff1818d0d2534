"""How reports write a moment."""

from datetime import UTC, datetime


def time_text(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def time_json(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None

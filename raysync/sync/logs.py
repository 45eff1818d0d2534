"""Log lines on stderr, as text or JSON, each masked and on one line."""

import logging
import sys
import traceback
from datetime import UTC, datetime

from raysync import json_codec
from raysync.masking import mask_text
from raysync.text import one_line


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level, message = record.levelname.lower(), one_line(mask_text(record.getMessage()))
        cluster, workload = getattr(record, "cluster", ""), getattr(record, "workload", "")
        commit = getattr(record, "commit", "")
        trace = mask_text("".join(traceback.format_exception(*record.exc_info))) if record.exc_info else ""
        if self._as_json:
            entry = {"time": time, "level": level, "cluster": cluster, "workload": workload}
            entry |= {"commit": commit, "message": message, "trace": trace}
            return json_codec.encode({key: value for key, value in entry.items() if value}).decode()
        subject = cluster or workload
        if commit and commit[:7] not in message:
            message += f" (commit {commit[:7]})"
        return f"{time} {level:<7} {subject + ': ' if subject else ''}{message}\n{trace}".rstrip()


class CommitMarker(logging.Filter):
    """Gives each line that passes the commit that was read last."""

    commit = ""

    def filter(self, record: logging.LogRecord) -> bool:
        record.commit = self.commit
        return True


def configure(log_format: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("raysync").setLevel(logging.INFO)

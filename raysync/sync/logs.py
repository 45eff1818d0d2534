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
        trace = mask_text("".join(traceback.format_exception(*record.exc_info))) if record.exc_info else ""
        if self._as_json:
            entry = {"time": time, "level": level, "cluster": cluster, "workload": workload}
            entry |= {"message": message, "trace": trace}
            return json_codec.encode({key: value for key, value in entry.items() if value}).decode()
        subject = cluster or workload
        return f"{time} {level:<7} {subject + ': ' if subject else ''}{message}\n{trace}".rstrip()


def configure(log_format: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("raysync").setLevel(logging.INFO)

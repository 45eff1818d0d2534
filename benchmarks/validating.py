"""The peak resident memory of `validate` for one cluster beside 200 MB of JSON that is no manifest.

The data is lists of small records, split in four ways. Files within the size limit must each get a warning, and larger
ones must be refused. Memory hardly varies, so each split is run once.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.measure import RAYSYNC, peak_megabytes_and_output, row
from raysync import limits
from tests.support.manifests import as_yaml, cluster

TOTAL_BYTES = 200_000_000
FILE_COUNTS = (1, 13, 200, 5000)


def measure(_runs):
    peaks = [peak_beside(count) for count in FILE_COUNTS]
    counts = ", ".join(f"{count:,}" for count in FILE_COUNTS)
    work = f"peak memory of `validate` beside 200 MB of JSON that is no manifest, in {counts} files"
    row(work, ", ".join(f"{peak:.0f}" for peak in peaks) + " MB", "200 MB", max(peaks) <= 200)


def peak_beside(file_count):
    data = records(TOTAL_BYTES // file_count)
    is_refused = len(data) > limits.FILE_BYTES
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cluster.yaml").write_text(as_yaml(cluster()))
        for number in range(file_count):
            Path(folder, f"data-{number}.json").write_bytes(data)
        peak, output = peak_megabytes_and_output(RAYSYNC, "validate", folder, status=int(is_refused))
    assert ("is larger than" if is_refused else "is no Kubernetes object") in output, output[-3000:]
    return peak


def records(size):
    record = json.dumps({"id": 1234, "text": "a line of a data set", "scores": [0.25, 0.5, 0.75]}).encode()
    return b"[" + (record + b",\n") * (size // (len(record) + 2)) + record + b"]"

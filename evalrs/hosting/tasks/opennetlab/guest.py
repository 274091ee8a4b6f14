"""Runs inside the sandbox, where evalrs is absent: hands packets to the estimator, and returns its estimates.

Each request is a JSON line with the `stats` of new packets. Each reply is a JSON line: a number, or the
text of an error. The estimator can rewrite all of this, so the other side trusts none of it.
"""

import importlib
import json
import os
import random
import sys
import traceback


def serve(folder: str) -> None:
    """Load the estimator, and answer the simulator's calls line by line."""
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # what the estimator prints must not pass for a reply
        os.dup2(nowhere, descriptor)
    os.chdir(folder)
    sys.path.insert(0, folder)
    try:
        random.seed(0)
        module = importlib.import_module("BandwidthEstimator")
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(0)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(0)
        estimator = module.Estimator()
        for request in requests:
            for stats in json.loads(request):
                estimator.report_states(stats)
            print(json.dumps(as_number(estimator.get_estimated_bandwidth())), file=replies, flush=True)
    except BaseException as error:
        print(json.dumps(describe(error, folder)), file=replies, flush=True)


def as_number(value: object) -> float:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < float("inf"):
        raise ValueError(f"get_estimated_bandwidth() returned {value!r}, not a number of bit/s from 0 up")
    return float(value)


def describe(error: BaseException, folder: str) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(folder)
    ]
    place = f"{os.path.relpath(frames[-1].filename, folder)}, line {frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


if __name__ == "__main__":
    serve(sys.argv[1])

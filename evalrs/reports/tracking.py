"""A result in MLflow's tracking store."""

import json
import os
import re
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from evalrs.errors import InputError
from evalrs.extras import require
from evalrs.reports.page import write_report
from evalrs.results.intervals import shown_estimates
from evalrs.results.result import Result, ranked_among

_ENDS = {"value": "", "low": "_low", "high": "_high"}
_LONGEST_NAME = 230
_LONGEST_TAG = 5000  # MLflow takes names of 250 characters


def log_to_mlflow(result: Result, step: int, report: bool) -> str:
    """Log a result's values, settings and files to MLflow, and return the run's id."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # it is read on import, and at each call
    mlflow = require("mlflow", extra="mlflow")
    absent = {**dict.fromkeys(result.skipped, "skipped"), **dict.fromkeys(result.failed, "failed")}
    facts = {
        "model": result.model,
        "data": result.data.name + (" (synthetic)" if result.data.synthetic else ""),
        "data_hash": result.data.hash,
        "filters": ", ".join(result.data.filters),
        "split": json.dumps(result.split),
        "candidates": ranked_among(result),
        "seed": result.seed,
        "limit": result.limit or None,
        "absent": json.dumps(absent) if absent else None,
    }
    # As tags, since a run's parameters cannot change and one run may log a result at each step.
    tags = {
        f"evalrs.{name}": str(value)[:_LONGEST_TAG]
        for name, value in facts.items()
        if value not in (None, "")
    }
    try:
        active = mlflow.active_run()
        with (
            nullcontext(active) if active else mlflow.start_run(run_name=result.model[:_LONGEST_NAME]) as run
        ):
            mlflow.log_metrics(metrics_of(result), step=step)
            mlflow.set_tags(tags)
            if report:
                with TemporaryDirectory() as folder:
                    page = Path(folder, f"report-{step}.html" if step else "report.html")
                    mlflow.log_artifact(str(write_report([result], page, users=False)))
            return str(run.info.run_id)
    except mlflow.exceptions.MlflowException as error:
        raise InputError(
            f"MLflow did not take the result. Check MLFLOW_TRACKING_URI. It says: {error}"
        ) from error


def metrics_of(result: Result) -> dict[str, float]:
    """Return the values under names that MLflow takes. Names that would be alike there are numbered, so that none hides
    another.
    """
    metrics = dict[str, float]()
    taken = set[str]()
    for test, estimate in shown_estimates(result).both.items():
        name = stem = "_".join(re.findall(r"[\w-]+", test.replace("@", " at ")))[:_LONGEST_NAME] or "test"
        count = 1
        while taken & (keys := {(name + end).casefold() for end in _ENDS.values()}):
            name = f"{stem}_{(count := count + 1)}"
        taken |= keys
        figures = {name + end: getattr(estimate, field) for field, end in _ENDS.items()}
        metrics |= {key: figure for key, figure in figures.items() if figure is not None}
    return metrics

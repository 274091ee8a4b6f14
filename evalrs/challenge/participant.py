"""A participant's run: evaluate, save the file, upload it."""

import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evalrs.challenge.dataset import StandIn
from evalrs.challenge.suite import has_the_nine
from evalrs.challenge.upload_env import UploadSettings
from evalrs.data.dataset import Dataset
from evalrs.errors import EvalRSError, InputError
from evalrs.io.files import check_output, read_bytes, save_as_new
from evalrs.io.wording import escape_unprintable, number, show
from evalrs.models.model import Model
from evalrs.results.loading import MAX_FILE_BYTES, parse_result
from evalrs.results.result import Result, ranked_among
from evalrs.results.saving import encode_result
from evalrs.runs import evaluation

LEADERBOARD_FOLDS = 4

# A board has no use for the lists. A bucket gets the file as it is, as in 2022, unless they make it large.
MAX_BYTES_WITH_LISTS = 8 << 20


def submit(model: Model | Callable[[], Model], data: Dataset, **options: Any) -> Result:
    """Evaluate the model, save the result here, and upload it if `upload.env` says where. `options` are those of
    `evaluate`.

    A run on synthetic data, with a limit or candidates, with other than four folds or with another suite is
    never uploaded.

    Examples:
        >>> result = evalrs.submit(evalrs.models.Popular(), data, verbose=False)  # doctest: +ELLIPSIS
        <BLANKLINE>
        Saved result_...
        Not uploaded: the data is synthetic.
    """
    if StandIn.current:
        StandIn.current.take(model, options.get("train_options") or {})
    settings = UploadSettings.read()
    prepare(settings)
    return hand_in(model, data, settings, **options)


def prepare(settings: UploadSettings, *, saves: bool = True) -> None:
    """Find out before the training what would lose the result after it."""
    settings.check()
    escape_unprintable()
    if saves:
        check_output(None)


def hand_in(model: Any, data: Dataset, settings: UploadSettings, save: Any = None, **options: Any) -> Result:
    """Evaluate a model, then save and upload its result as the settings say."""
    stem = settings["EMAIL"].replace("@", "_") or "result"
    saved = []

    def save_here(result: Result) -> None:
        saved.append(save_as_new(Path(f"{stem}_{int(time.time() * 10000)}"), result.save))
        if save:
            save(result)

    result = evaluation.evaluate(model, data, save=save_here, **options)
    path = saved[0]
    show(f"\nSaved {path}. To see where the model fails: evalrs report {shlex.quote(str(path))}")
    if has_the_nine(result):
        show(f"LEADERBOARD SCORE : {result.phase_two_score}")
        show(
            "That is the phase-two score, with the official 2022 anchors. In phase one a board ranks by the mean "
            f"of the nine tests, here {number(result.phase_one_score)}. Each board's page names its rule."
        )
    if reason := _never_uploaded(result):
        show(f"Not uploaded: {reason}.")
    elif settings.upload:
        try:
            show(upload_file(path, settings))
        except EvalRSError as error:
            retry = f"evalrs upload {shlex.quote(str(path))}"
            raise EvalRSError(f"{error}\nThe result is safe in {path}. To try again: {retry}") from None
    return result


def upload_file(path: Path, settings: UploadSettings, *, label: str = "") -> str:
    """Send a saved file, and return the text to print."""
    settings.check()
    if label and not settings.over_http:
        raise InputError("A bucket takes no label. Leave out --label, and set it on the board's page Submit.")
    content = read_bytes(path, limit=MAX_FILE_BYTES)
    # A board may host a task whose submissions are not result files.
    if not settings.over_http or (path.suffix == ".json" and b"reclist_reports" in content):
        record = parse_result(content, name=str(path))
        if reason := _never_uploaded(record):
            raise InputError(
                f"{path} is not for a leaderboard: {reason}. Run the whole challenge on its data."
            )
        if record.catalogue is not None and (settings.over_http or len(content) > MAX_BYTES_WITH_LISTS):
            content = encode_result(record, lists=False)
    if settings.over_http:
        from evalrs.challenge.upload import upload_over_http

        return upload_over_http(
            content,
            file_name=path.name,
            url=settings["LEADERBOARD_URL"],
            team_id=settings["PARTICIPANT_ID"],
            token=settings["LEADERBOARD_TOKEN"],
            label=label,
        )
    from evalrs.challenge.upload import upload_to_s3

    return upload_to_s3(content, file_name=path.name, settings=settings)


def _never_uploaded(result: Result) -> str | None:
    if not has_the_nine(result):
        return f"its suite is {result.suite.name[:60]}, not challenge"
    if result.data.synthetic:
        return "the data is synthetic"
    if ranked_among(result):
        return "the run ranks among candidates, not all items"
    if result.limit:
        return "the run had a limit on test users"
    if len(result.folds) != LEADERBOARD_FOLDS:
        return f"the run has {len(result.folds)} folds, not {LEADERBOARD_FOLDS}"
    return None

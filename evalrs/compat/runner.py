"""The 2022 runner, as a front for `evaluate`."""

import os
import sys
from functools import partial
from typing import Any, ClassVar

from evalrs.challenge.dataset import StandIn
from evalrs.challenge.participant import hand_in, prepare
from evalrs.challenge.scores import OFFICIAL_ANCHORS
from evalrs.challenge.upload_env import UploadSettings, turned_off
from evalrs.compat.kit_model import KitModel
from evalrs.data.dataset import Dataset
from evalrs.results.result import Result
from evalrs.runs import evaluation


class PhaseOne:
    """The anchors of the phase-two score, which came from phase one."""

    HR_THRESHOLD = OFFICIAL_ANCHORS.gate
    baseline: ClassVar[dict[str, float]] = dict(OFFICIAL_ANCHORS.baseline)
    best: ClassVar[dict[str, float]] = dict(OFFICIAL_ANCHORS.best)


class EvalRSRunner:
    """Evaluates a model on the challenge, with the interface of the 2022 kit."""

    def __init__(
        self,
        dataset: Dataset,
        email: str | None = None,
        participant_id: str | None = None,
        aws_access_key_id: str | None = None,
        aws_secret_access_key: str | None = None,
        bucket_name: str | None = None,
    ) -> None:
        self.dataset = dataset
        self.email = email
        self.participant_id = participant_id
        self.aws_access_key_id = aws_access_key_id
        self.aws_secret_access_key = aws_secret_access_key
        self.bucket_name = bucket_name

    def evaluate(
        self,
        model: Any,
        seed: int | None = None,
        upload: bool = True,
        limit: int = 0,
        custom_RecList: type | None = None,
        debug: bool = True,
        **kwargs: Any,
    ) -> Result:
        """Run the challenge. `kwargs` go to the model's `train`. The folds are the dataset's, whatever `seed` is."""
        if StandIn.current:
            StandIn.current.take(model, kwargs)
        settings = s3_settings(
            email=self.email,
            participant_id=self.participant_id,
            access_key=self.aws_access_key_id,
            secret_key=self.aws_secret_access_key,
            bucket=self.bucket_name,
            upload=bool(upload)
            and not turned_off(os.environ.get("UPLOAD"))
            and not limit
            and getattr(self.dataset, "num_folds", 4) == 4,
        )
        saves = bool(self.email or settings.upload)
        prepare(settings, saves=saves)
        if seed and seed != getattr(self.dataset, "seed", seed):
            print(
                f"The folds follow the dataset's seed. To fix them: ChallengeDataset(seed={seed})",
                file=sys.stderr,
            )
        run: Any = partial(hand_in, settings=settings) if saves else evaluation.evaluate
        return run(
            KitModel(model, self.dataset),
            self.dataset,
            suite="challenge",
            tests=self._custom_tests(custom_RecList),
            limit=limit or 0,
            train_options=kwargs,
        )

    def _custom_tests(self, given: type | None) -> list[Any]:
        return [given] if given else []


def s3_settings(
    *, email: Any, participant_id: Any, access_key: Any, secret_key: Any, bucket: Any, upload: bool
) -> UploadSettings:
    values = {
        "EMAIL": email,
        "PARTICIPANT_ID": participant_id,
        "AWS_ACCESS_KEY": access_key,
        "AWS_SECRET_KEY": secret_key,
        "BUCKET_NAME": bucket,
        **{name: os.environ.get(name) for name in ("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION")},
    }
    return UploadSettings({name: str(value).strip() for name, value in values.items() if value}, upload)

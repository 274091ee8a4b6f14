"""The 2023 edition's `EvalRSReclist` module: the challenge's tests in a released `RecList`."""

from typing import Any

import numpy as np
import pandas as pd

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.compat.challenge_list import SliceHelpers, as_method
from evalrs.compat.dataset import ChallengeDataset
from evalrs.data.tables import USER
from evalrs.extras import require
from evalrs.ingest.lists.answers import align
from evalrs.io.files import plain
from evalrs.lists.truth import Truth
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.reclist import frames_of
from evalrs.metrics.rectest import RecTest

__all__ = ["EvalRSReclist", "EvalRSSimpleModel"]

released: Any = require("reclist.reclist", extra="reclist")


class EvalRSReclist(SliceHelpers, released.RecList):
    """Tests `predictions` on fold 0. A `similarity_model` that is `KeyedVectors` replaces the data's vectors."""

    def __init__(
        self,
        dataset: ChallengeDataset,
        predictions: pd.DataFrame,
        model_name: str,
        logger: Any = released.LOGGER.LOCAL,
        metadata_store: Any = released.METADATA_STORE.LOCAL,
        **kwargs: Any,
    ) -> None:
        super().__init__(model_name, logger, metadata_store, **kwargs)
        fold = dataset._fold(0)
        items = dataset.tables.item_ids
        test = fold.test()
        truth = Truth.of_targets(test[USER].to_numpy(), items.codes(test[dataset.columns.item].to_numpy()))
        frames = frames_of(MetricContext.of(fold, truth, align(predictions, truth.ids, items), dataset.seed))
        self.dataset = dataset
        self.rec_dataset = frames
        self.product_data = frames._catalog
        self._x_train = frames._x_train
        self._x_test = frames._x_test
        self._y_test = frames._y_test
        self._y_preds = frames._y_preds.iloc[:, : predictions.shape[1]]
        self.similarity_model = kwargs.get("similarity_model")
        if hasattr(self.similarity_model, "index_to_key"):
            self._dense_repr = self.similarity_model


def _released_method(test: RecTest) -> Any:
    measure = as_method(test)

    def method(self: EvalRSReclist) -> Any:
        return plain(measure(self))

    method.__name__ = measure.__name__
    method.__doc__ = measure.__doc__
    charts = released.CHART_TYPE
    chart = None if test.name == "stats" else charts.BARS if test.name.startswith("MRED") else charts.SCALAR
    return released.rec_test(test.name, display_type=chart)(method)


for _test in CHALLENGE_TESTS:
    if _test.name != "LATENT_DIVERSITY":
        setattr(EvalRSReclist, _test.info.method, _released_method(_test))


class EvalRSSimpleModel:
    """Picks tracks at random."""

    def __init__(self, items: pd.DataFrame, top_k: int = 10, **kwargs: Any) -> None:
        self.items = items
        self.top_k = top_k

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        users = pd.Index(user_ids[USER].unique(), name=USER)
        random = np.random.default_rng(np.random.randint(2**31))  # so that np.random.seed fixes it
        recommended = [random.choice(len(self.items), self.top_k, replace=False) for _ in users]
        tracks = self.items.index.to_numpy()[np.array(recommended, dtype=np.intp).reshape(-1, self.top_k)]
        return pd.DataFrame(tracks, index=users).rename(columns=str)

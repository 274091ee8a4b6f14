"""Tests as methods of a class, the way RecList has them."""

import inspect
import json
import shutil
import tempfile
import time
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from evalrs.data.keyed_vectors import write_keyed_vectors
from evalrs.errors import MissingInput
from evalrs.extras import require_wheel
from evalrs.io.files import plain, write_atomic
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.metric_context import MetricContext
from evalrs.metrics.view import FoldView


class RecDataset:
    """The frames that a `RecList` reads."""

    _x_train: Any = None
    _y_train: Any = None
    _x_test: Any = None
    _y_test: Any = None
    _catalog: Any = None
    _y_preds: Any = None  # lists that are already known spare a second call of predict
    _context: MetricContext | None = None

    def __init__(self, force_download: bool = False) -> None:
        self.force_download = force_download
        self.load()

    def load(self, **frames: Any) -> None:
        """Take `x_train`, `x_test`, `y_test`, `users` and `items`."""
        if frames:
            self._x_train, self._x_test, self._y_test = (
                frames.get(name) for name in ("x_train", "x_test", "y_test")
            )
            self._catalog = {"users": frames.get("users"), "items": frames.get("items")}

    x_train = property(lambda self: self._x_train)
    y_train = property(lambda self: self._y_train)
    x_test = property(lambda self: self._x_test)
    y_test = property(lambda self: self._y_test)
    catalog = property(lambda self: self._catalog)


class RecList:
    """Tests as methods. Subclass it, mark methods with `rec_test`, and pass the class among the `tests` of a run.

    A method reads `_x_train`, `_x_test`, `_y_test`, `_y_preds`, `rec_model`, `product_data` and `_dense_repr`.

    Examples:
        >>> class Mine(evalrs.RecList):
        ...     @evalrs.rec_test("WIDTH")
        ...     def width(self):
        ...         return self._y_preds.shape[1]
        >>> evalrs.evaluate(evalrs.models.Popular(), data, tests=[Mine], verbose=False)["WIDTH"]
        100.0
    """

    def __init__(self, model: Any, dataset: RecDataset, y_preds: pd.DataFrame | None = None) -> None:
        self.name = type(self).__name__
        self.rec_model = model
        self.rec_dataset = dataset
        self._x_train = dataset._x_train
        self._y_train = dataset._y_train
        self._x_test = dataset._x_test
        self._y_test = dataset._y_test
        self.product_data = dataset._catalog
        if y_preds is None:
            y_preds = model.predict(dataset._x_test) if dataset._y_preds is None else dataset._y_preds
        self._y_preds = y_preds
        self._test_results: list[dict[str, Any]] = []

    @cached_property
    def _dense_repr(self) -> Any:
        """The item vectors, as gensim `KeyedVectors`."""
        context = self.rec_dataset._context
        if context is None:
            raise MissingInput("it needs item vectors; call load_dense_repr(path) first")
        ids, matrix = _vectors_by_id(context)
        keyed = require_wheel("gensim.models", "_dense_repr").KeyedVectors(matrix.shape[1])
        keyed.add_vectors(ids.tolist(), matrix)
        return keyed

    def load_dense_repr(self, path_to_word_vectors: Any) -> None:
        """The file is a pickle: load only one that you trust."""
        self._dense_repr = require_wheel("gensim.models", "load_dense_repr").KeyedVectors.load(
            str(path_to_word_vectors)
        )

    def __call__(self, verbose: bool = True, *args: Any, **kwargs: Any) -> str:
        """Run the tests on their own. Returns a new folder that holds `results/report.json`."""
        methods = marked_methods(type(self))
        self._test_results = []
        for name, method in methods.items():
            entry = {"test_name": method.test_type, "description": getattr(method, "test_desc", "")}
            try:
                entry["test_result"] = plain(getattr(self, name)())
            except Exception as error:
                entry.update(test_result=None, error=f"{type(error).__name__}: {error}")
            self._test_results.append(entry)
            if verbose:
                print(f"{entry['test_name']}: {entry.get('error', entry['test_result'])}")
        metadata = {
            "run_time": int(time.time() * 1000),
            "model_name": type(self.rec_model).__name__,
            "reclist": type(self).__name__,
            "tests": list(methods),
        }
        folder = tempfile.mkdtemp(prefix="evalrs-reclist-")
        report = json.dumps({"metadata": metadata, "data": self._test_results}, indent=2)
        write_atomic(Path(folder, "results", "report.json"), report)
        return folder


def marked_methods(suite: type) -> dict[str, Any]:
    """The test methods of a class, in the order of their definition, those of its bases first."""
    names = dict.fromkeys(name for base in reversed(suite.__mro__) for name in vars(base))
    members = {name: getattr(suite, name, None) for name in names}
    return {name: member for name, member in members.items() if getattr(member, "is_test", False) is True}


def instance_for(suite: type, context: MetricContext) -> Any:
    """The fold's one instance of `suite`, on frames of its own."""
    if suite not in context.memo:
        dataset = frames_of(context)
        needs_lists = "y_preds" in inspect.signature(suite).parameters
        instance = suite(context.trained, dataset, **({"y_preds": dataset._y_preds} if needs_lists else {}))
        if isinstance(instance, RecList):
            vars(instance).setdefault("rec_dataset", dataset)  # its __init__ may not have called ours
            _offer_vectors(instance, context)
        context.memo[suite] = instance
    return context.memo[suite]


def _offer_vectors(instance: RecList, context: MetricContext) -> None:
    """A subclass may count on the runner to call `load_dense_repr`, its own or ours."""
    held = vars(instance).get("_dense_repr")
    if held is not None and not (isinstance(held, dict) and not held):
        return
    vars(instance).pop("_dense_repr", None)
    if type(instance).load_dense_repr is not RecList.load_dense_repr and context.dataset.shared_vectors:
        path = Path(tempfile.mkdtemp(prefix="evalrs-"), "song2vec.wv")
        weakref.finalize(
            instance, shutil.rmtree, path.parent, ignore_errors=True
        )  # it may open the file later
        write_keyed_vectors(*_vectors_by_id(context), path)
        instance.load_dense_repr(str(path))


def _vectors_by_id(context: MetricContext) -> tuple[Any, Any]:
    vectors = context.vectors
    present = vectors.rows >= 0
    return context.catalogue[present], vectors.matrix[vectors.rows[present]]


def frames_of(context: MetricContext) -> RecDataset:
    """Return a fold as the frames that a RecList suite takes."""
    view = FoldView(context)
    source = context.dataset
    dataset = RecDataset()
    dataset.load(
        x_train=view.train,
        x_test=context.queries.frame(source.tables),
        y_test=_wide_targets(view.targets, source.columns.item),
        users=source.users(),
        items=view.items,
    )
    padding = -1 if source.tables.item_ids.are_integers else None
    dataset._y_preds = view.picks.reindex(columns=range(DEFAULT_K), fill_value=padding).rename(columns=str)
    dataset._context = context
    return dataset


def _wide_targets(targets: pd.Series, name: str) -> pd.DataFrame:
    if targets.index.is_unique:
        return targets.to_frame(name)
    place = targets.groupby(level=0).cumcount().to_numpy()
    wide = targets.to_frame(name).assign(place=place).set_index("place", append=True)[name]
    return wide.unstack(fill_value=-1).rename(columns=lambda place: f"{name}_{place}" if place else name)

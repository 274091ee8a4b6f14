"""What the baselines share: ids, repeats, candidates, cold users and batches."""

import math
import numbers
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalrs.data.codes import ABSENT
from evalrs.errors import InputError
from evalrs.io.progress import query_counter
from evalrs.lists.outcomes import PAD, owners_of
from evalrs.models.blas import loaded_blas, thread_limit
from evalrs.models.history import History, best_stored, best_unseen, made_up, strongest
from evalrs.models.model import RecModel
from evalrs.models.query_batches import CodedQueries, QueryBatch
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_SCORES_PER_BATCH = 2**25  # 128 MiB of float32
_STORED_SCORES_PER_BATCH = 2**22
_USERS_PER_BATCH = 1024
_FEW_ITEMS = 2**13  # with more, a full batch is over 32 MiB, and malloc gets new pages for each
_MOST_THREADS = 8  # each holds a batch of scores
_USERS_ASKED_FOR_BARS = 256
_NEAREST_USERS = 10


@dataclass(kw_only=True, eq=False)
class Baseline(RecModel):
    """Subclass it with `fit` and `scores`. Seen items are left out, and cold users get popular items.

    A query that shows items is answered by `fold_in`, and one that shows none from its user's train rows. If the
    frame has `candidates`, only those are ranked. Ties go to the more popular item.

    A score of -inf bars an item: it is never in that user's list. A user whom the train rows lack gets none of the
    items that are barred for all others, going by up to 256 of them.

    Args:
        k: The length of a list. It is shorter only if the candidates are fewer, or nearly all items are seen or barred.
        seed: Fixes all that is random, so that the same rows give the same lists.
        repeats: Whether seen items are listed. A frame's `attrs["repeats"]`, as `NextItem` sets it, overrules this.

    Examples:
        >>> class Rarest(evalrs.models.Baseline):
        ...     def scores(self, users):
        ...         return np.tile(-self.history.listeners, (len(users), 1))
        >>> model = Rarest(k=1)
        >>> model.train(pd.DataFrame({"user_id": [1, 2, 2, 3, 3], "item_id": [5, 6, 7, 5, 6]}))
        >>> model.predict(pd.DataFrame({"user_id": [1]})).to_numpy().tolist()
        [[7]]
    """

    k: int = 100
    seed: int = 0
    repeats: bool = False

    def __post_init__(self) -> None:
        ours = type(self).__module__.startswith("evalrs.")  # other models' settings may have other ranges
        for setting in fields(self):
            if ours or setting.name in ("k", "seed"):
                default = setting.default if ours else getattr(Baseline, setting.name)
                _check(type(self).__name__, setting.name, getattr(self, setting.name), default)

    def extra_items(self) -> ArrayLike:
        """Return the ids of items to score beside those of the train rows, such as new ones. By default, none.

        `train` calls it before `fit`. Each gets its place in `self.history.items`, and so a column in `scores`.
        """
        return ()

    def fit(self, train_df: pd.DataFrame) -> None:
        """Learn from `self.history`, which holds `train_df` as a matrix."""

    def scores(self, users: np.ndarray) -> Any:
        """A new array or sparse matrix with a row for each user code and a column for each item. Higher is better."""
        raise NotImplementedError(f"{type(self).__name__} needs a scores(users) method.")

    def fold_in(self, shown: Sessions) -> Any:
        """Score all items as `scores` does, for queries that each show some items of `history`.

        `shown.strengths()` holds them as `history.liked` holds a user's, and `shown.last_items` has the last of each.
        By default, this is the mean of `scores` for the 10 train users nearest by cosine, weighted by that.
        """
        liked = self.history.liked.sign()
        alike = shown.counts().sign() @ liked.T
        alike.data /= np.sqrt(np.diff(liked.indptr))[alike.indices]
        alike = strongest(alike, _NEAREST_USERS)
        sums, weights = np.zeros((2, len(shown), shown.n_items), dtype=np.float32)
        for place in range(np.diff(alike.indptr).max()):
            rows = np.flatnonzero(np.diff(alike.indptr) > place)
            cells = alike.indptr[rows] + place
            scores = _dense(self._checked(self.scores(alike.indices[cells]), len(rows)))
            barred = np.isneginf(scores)  # for a stand-in, which says nothing of who asks
            scores[barred] = 0
            weight = alike.data[cells, None].astype(np.float32)
            sums[rows] += weight * scores
            weights[rows] += weight * ~barred
        return np.divide(sums, weights, out=np.full_like(sums, np.finfo(np.float32).min), where=weights > 0)

    def train(self, train_df: pd.DataFrame, **kwargs: Any) -> None:
        self.history = History.of(train_df, self.extra_items())
        blas = loaded_blas(search_again=True)
        self._threads = thread_limit(blas)  # for a neighbour search
        # How BLAS shares a product among threads changes its rounding, and so the lists.
        with blas.limit(limits=1):
            self.fit(train_df)

    def predict(self, user_ids: pd.DataFrame) -> pd.DataFrame:
        if not hasattr(self, "history"):
            raise InputError(f"This {type(self).__name__} is not trained. Call train(train_df) first.")
        questions = CodedQueries(user_ids, self.history, self.repeats is True, self.k)
        meanings = self.history.padded_ids
        dtype = meanings.dtype
        if dtype.kind == "i" and questions.candidates is not None:
            dtype = np.dtype(np.int64)  # a candidate that the train rows lack may need more bits
        recommended = np.empty((len(user_ids), questions.k), dtype=dtype)
        if self._has_own_scores or questions.candidates is not None:
            size = self._batch_size
        else:
            size = self._plain_batch_size if questions.plain else self._sparse_batch_size
        coding = threading.Lock()  # pandas builds an index's hash table at its first use
        count_queries = query_counter()

        def answer(model: Baseline, batch: slice) -> None:
            with coding:
                asked = questions[batch]
            if model._has_own_scores:  # the shortcuts of the baseline that it builds on would pass them by
                lists = Baseline._answer(model, asked)
            elif questions.plain:
                lists = model._lists(asked.ids, asked.shown.users, asked.barred)
            else:
                lists = model._answer(asked)
            recommended[batch] = meanings.take(lists)
            for row, unknown in questions.unknown_candidates(batch, asked):
                n_listed = int(np.count_nonzero(lists[row] != PAD))
                model._add_unknown(recommended[batch.start + row], n_listed, unknown, asked, row)
            count_queries(len(asked))

        self._for_each(answer, [slice(start, start + size) for start in range(0, len(recommended), size)])
        index = pd.Index(questions.ids, name=questions.key)
        columns = _column_names(questions.k).copy(deep=True)  # the caller may change it
        # With the dtype named, pandas keeps a pointer to each id and does not copy its text.
        return pd.DataFrame(recommended, index, columns, dtype=recommended.dtype, copy=False)

    def _add_unknown(
        self, listed: np.ndarray, n_listed: int, unknown: np.ndarray, asked: QueryBatch, row: int
    ) -> None:
        """Put the candidates that have no score after the `n_listed` ids in the list of the query at `row`."""
        last = unknown[: len(listed) - n_listed]
        listed[n_listed : n_listed + len(last)] = last

    def _for_each(self, answer: Callable[["Baseline", slice], None], batches: list[slice]) -> None:
        """The threads that BLAS would take get whole batches, so that their number changes no rounding."""
        blas = loaded_blas()
        threads = thread_limit(blas)
        own = threading.local()

        def start() -> None:
            blas.limit(limits=1)  # some builds keep a limit for each thread
            own.model = self._for_a_thread()

        with blas.limit(limits=1):
            if min(threads, len(batches)) > 1 and self._is_thread_safe:
                with ThreadPoolExecutor(min(threads, _MOST_THREADS), initializer=start) as pool:
                    list(pool.map(lambda batch: answer(own.model, batch), batches))
            else:
                for batch in batches:
                    answer(self, batch)

    @property
    def _is_thread_safe(self) -> bool:
        """A user's subclass never promised to be."""
        return type(self).__module__.startswith("evalrs.") and not self._has_own_scores

    def _for_a_thread(self) -> "Baseline":
        return self

    @property
    def _has_own_scores(self) -> bool:
        return not getattr(self.scores, "__module__", "").startswith("evalrs.")

    @property
    def _batch_size(self) -> int:
        width = len(self.history.items)
        size = _USERS_PER_BATCH if width <= _FEW_ITEMS else _USERS_PER_BATCH // 4
        return max(1, min(size, _SCORES_PER_BATCH // width))

    @property
    def _scores_per_query(self) -> float | None:
        """About how many cells a row of sparse scores stores. None if the scores are dense."""
        return None

    @property
    def _sparse_batch_size(self) -> int:
        """The size of a batch that needs no dense matrix. It does not shrink as the catalogue grows."""
        if self._scores_per_query is None:
            return self._batch_size
        cells = self.k + min(self._scores_per_query, len(self.history.items))
        return int(np.clip(_STORED_SCORES_PER_BATCH // cells, 1, 4 * _USERS_PER_BATCH))

    @property
    def _plain_batch_size(self) -> int:
        """Return how many users `_lists` takes at a time."""
        return self._sparse_batch_size

    def _lists(self, ids: np.ndarray, users: np.ndarray, seen: "csr_matrix") -> np.ndarray:
        """Users' unseen items, to which a model may know a quicker way."""
        return self._answer(QueryBatch.of_users(ids, users, seen, self.k))

    def _answer(self, asked: QueryBatch) -> np.ndarray:
        """Return the lists of one batch of queries."""
        from scipy.sparse import csr_matrix

        shows = asked.shown.lengths > 0
        warm = ~shows & self.history.like_any(asked.shown.users)
        lists = np.empty((len(asked), asked.k), dtype=np.int32)
        for rows in filter(np.any, (shows, warm, ~shows & ~warm)):
            some = asked if rows.all() else asked[rows]
            if rows is warm:
                scores = self._checked(self.scores(some.shown.users), len(some))
            elif rows is shows:
                scores = self._with_bars(self._checked(self.fold_in(some.shown), len(some)), some.shown.users)
            else:
                scores = self._with_bars(csr_matrix(some.barred.shape, dtype=np.float32), some.shown.users)
            lists[rows] = self._ranked(scores, some)
        return lists

    def _ranked(self, scores: Any, asked: QueryBatch) -> np.ndarray:
        if isinstance(scores, np.ndarray):
            if asked.candidates is not None:
                np.copyto(scores, -np.inf, where=~asked.allowed())
            return best_unseen(scores, asked.barred, self.history.popular_rank, asked.k)
        fill = None
        if asked.candidates is not None:
            scores.data *= asked.allowed()[owners_of(scores.indptr), scores.indices]
            fill = asked.popular_candidates()
        lists = best_stored(scores, asked.barred, self.history.popular_rank, asked.k)
        return made_up(lists, asked.barred, self.history, fill)

    def _with_bars(self, scores: Any, users: np.ndarray) -> Any:
        """Return `scores` that were not made for these users, with -inf where their own would have it."""
        if not self._has_own_scores:  # ours bar nothing
            return scores
        if not isinstance(scores, np.ndarray):  # as ranks, the zeros are no ties to sort
            scores = np.where((dense := scores.toarray()) > 0, dense, -self.history.popular_rank.astype("f4"))
        known = users != ABSENT
        if known.any():
            scores[known] = np.where(self._bars(users[known]), -np.inf, scores[known])
        warm = np.flatnonzero(np.diff(self.history.liked.indptr))
        if not known.all() and len(warm):
            asked = warm[:: -(-len(warm) // min(_USERS_ASKED_FOR_BARS, self._batch_size))]
            # A model may bar what each user has seen, which says nothing of a new user.
            seen_by = np.bincount(self.history.seen[asked].indices, minlength=scores.shape[1])
            scores[np.ix_(~known, self._bars(asked).all(axis=0) & (seen_by < len(asked)))] = -np.inf
        return scores

    def _bars(self, users: np.ndarray) -> np.ndarray:
        return np.isneginf(_dense(self._checked(self.scores(users), len(users))))

    def _checked(self, scores: Any, rows: int) -> Any:
        """Ours to overwrite. They stay sparse only if all are finite, and the zeros rank last."""
        from scipy.sparse import csr_matrix, issparse

        scores = scores if issparse(scores) else np.asarray(scores)
        shape = (rows, len(self.history.items))
        if scores.shape != shape:
            raise InputError(f"scores gave the shape {scores.shape}, but users by items is {shape}.")
        kind = np.result_type(scores.dtype, np.float32)
        if issparse(scores):
            scores = csr_matrix(scores, dtype=kind, copy=True)
            if ((scores.data >= 0) & (scores.data < np.inf)).all():
                return scores
        return np.require(_dense(scores), kind, ["C", "W", "O"])


@lru_cache(maxsize=16)
def _column_names(k: int) -> pd.Index:
    return pd.Index([str(place) for place in range(k)])


def _dense(scores: Any) -> np.ndarray:
    return scores if isinstance(scores, np.ndarray) else scores.toarray()


def _check(model: str, name: str, value: Any, default: Any) -> None:
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"{model}'s {name} is {value!r}. Give true or false.")
    if isinstance(default, bool) or not isinstance(default, int | float):
        return
    whole = isinstance(default, int)
    low = 1 if whole and name != "seed" else 0
    kind = numbers.Integral if whole else numbers.Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) < math.inf:
        raise InputError(
            f"{model}'s {name} is {value!r}. Give a {'whole ' if whole else ''}number of at least {low}."
        )

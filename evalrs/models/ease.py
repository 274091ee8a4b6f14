"""The embarrassingly shallow autoencoder (Steck, WWW 2019)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.io.memory import free_memory
from evalrs.models.baseline import Baseline
from evalrs.models.model import SearchSpace
from evalrs.models.session_items import Sessions

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_BLOCK = 256  # rows at a time, so that no second square matrix is ever held


@dataclass(kw_only=True, eq=False)
class EASE(Baseline):
    """Predicts each item from the user's other items, by ridge regression (Steck, WWW 2019).

    With X the binary matrix of users by items and P = (XᵀX + λI)⁻¹, item i adds −Pᵢⱼ / Pⱼⱼ to the score of each
    other item j. Where users are fewer than items, the Woodbury identity gives the same from (XXᵀ + λI)⁻¹.
    It holds 8n² bytes for the n of the smaller side, and `train` refuses at once if they are not free.

    Args:
        regularization: λ, above 0. More users need more.

    Examples:
        >>> model = evalrs.models.EASE(k=1, regularization=1.0)
        >>> model.train(pd.DataFrame({"user_id": [1, 1, 2, 3, 4], "item_id": list("abacc")}))
        >>> model.predict(pd.DataFrame({"user_id": [2]})).to_numpy().tolist()
        [['b']]
    """

    search_space: ClassVar[SearchSpace] = {"regularization": (1.0, 1e5, "log")}

    regularization: float = 500.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regularization == 0:
            raise InputError("EASE's regularization is 0. Give a number above 0.")

    def fit(self, train_df: pd.DataFrame) -> None:
        self.inverse = np.empty((0, 0))  # an earlier training's would count as memory in use
        users, items = self.history.liked.shape
        if (needed := 8 * min(users, items) ** 2) > (free := free_memory()):
            raise InputError(
                f"EASE needs {needed / 2**30:.1f} GiB for {users:,} users and {items:,} items, and "
                f"{free / 2**30:.1f} GiB are free. Keep at most {int((free / 8) ** 0.5):,} of either, as by "
                "Dataset.core(k), or use ItemKNN, RP3Beta or ALS."
            )
        liked = self.history.liked.sign().astype(np.float64)
        self.likers = liked.T.tocsr()
        self.by_users = users < items
        self.inverse = _ridge_inverse(liked if self.by_users else self.likers, self.regularization)
        if self.by_users:  # λP = I − Xᵀ inverse X
            blocks = (self.likers[start : start + _BLOCK] for start in range(0, items, _BLOCK))
            self.diagonal = 1 - np.concatenate(
                [block.multiply(block @ self.inverse).sum(axis=1).A1 for block in blocks]
            )
        else:
            self.diagonal = self.inverse.diagonal().copy()

    def scores(self, users: np.ndarray) -> np.ndarray:
        return self._scores(self.history.liked[users].sign())

    def fold_in(self, shown: Sessions) -> np.ndarray:
        return self._scores(shown.counts().sign())

    def _scores(self, rows: "csr_matrix") -> np.ndarray:
        """rows − rows P / diag(P), in which an item's weight for itself cancels."""
        cells = rows.nonzero()
        if self.by_users:
            scores = (self.likers @ ((rows @ self.likers).toarray() @ self.inverse).T).T
            scores[cells] -= 1
        else:
            scores = -rows @ self.inverse
        scores /= self.diagonal
        scores[cells] += 1
        return scores.astype(np.float32, order="C")  # equal items then tie, whatever the rounding


def _ridge_inverse(rows: "csr_matrix", ridge: float) -> np.ndarray:
    """(rows rowsᵀ + ridge I)⁻¹, made in place. Single precision would lose it where the ridge is small."""
    from scipy.linalg.lapack import dpotrf, dpotri

    size = rows.shape[0]
    columns = rows.T.tocsr()
    square = np.zeros((size, size))
    blocks = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
    for block in blocks:
        (rows[block] @ columns).toarray(out=square[block])
    square.flat[:: size + 1] += ridge
    factor, failed = dpotrf(square.T, overwrite_a=True)  # transposed, it is in Fortran's order
    if failed:
        raise InputError(f"EASE's regularization of {ridge!r} is too small to invert these rows. Raise it.")
    square = dpotri(factor, overwrite_c=True)[0].T  # only its lower triangle
    for block in blocks:
        square[block] += np.triu(square[:, block].T, block.start + 1)
    return square

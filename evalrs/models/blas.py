"""The BLAS libraries of this process, whose thread limit says how many threads a model may use."""

import sys
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def loaded_blas(*, search_again: bool = False) -> ThreadpoolController:
    """Return the BLAS libraries that are loaded.

    A search takes milliseconds, so it is repeated only after an import, which may have loaded another library.
    The result holds handles that cannot be pickled: never keep it on a model.
    """
    if search_again:
        _search.cache_clear()
    return _search(len(sys.modules))


def thread_limit(blas: ThreadpoolController) -> int:
    """Return how many threads a model may use now. Executors and users set that through BLAS's limit."""
    return min((library.get_num_threads() or 1 for library in blas.lib_controllers), default=1)


@lru_cache(maxsize=1)
def _search(n_modules: int) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")

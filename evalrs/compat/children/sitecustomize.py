"""Python runs this first in each interpreter that an entry starts, since this folder is then on PYTHONPATH."""

import os
import sys
from contextlib import suppress
from importlib import import_module

if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    with suppress(ImportError):  # another Python, without evalrs
        import_module("evalrs.compat.aliases").inherit()
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)  # the one that this file hides
    except ImportError:
        sys.modules[__name__] = ours

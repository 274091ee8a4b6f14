"""A deep copy whose lambdas and inner functions read the copy, and not the original."""

import copy
import gc
from types import CellType, FunctionType
from typing import Any


def deep_copy(model: Any, *, sharing: object) -> Any:
    """`deepcopy` shares functions, so in its copy `self.f = lambda: self.x` would read the untrained original."""
    copies: dict[int, Any] = {id(sharing): sharing}
    clone = copy.deepcopy(model, copies)
    del copies[id(sharing)]
    originals = copies.pop(id(copies), None)  # while they live, no other object has their ids
    for part in list(copies.values()):
        holder = part if isinstance(part, dict | list) else getattr(part, "__dict__", None)
        if isinstance(holder, dict | list):
            for key, value in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
                if isinstance(value, FunctionType) and value.__closure__:
                    holder[key] = _rebound(value, copies)
    del originals
    return clone


def _rebound(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    def cell_for(cell: CellType) -> CellType:
        held = gc.get_referents(cell)  # empty for a name that is not bound yet
        return CellType(copies[id(held[0])]) if held and id(held[0]) in copies else cell

    cells = tuple(map(cell_for, function.__closure__ or ()))
    if all(new is old for new, old in zip(cells, function.__closure__ or (), strict=True)):
        return function
    rebound = FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
    )
    rebound.__kwdefaults__ = function.__kwdefaults__
    vars(rebound).update(vars(function))
    return rebound

"""Arrays inside JSON: bytes grouped by significance, then zstd, then base64. Nothing in them is executed."""

import base64
import json
import math
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

Count = Annotated[int, Field(ge=0, lt=2**53)]
Dtype = Literal["<i4", "<i8", "<f8", "text"]

# JSON text costs far more memory once it is parsed.
_TEXT_COST = 16


class Block(BaseModel):
    """`dtype` "text" is a JSON list of strings."""

    dtype: Dtype
    shape: Annotated[list[Count], Field(min_length=1, max_length=2)]
    size: Count  # in bytes, unpacked
    zstd: str


def pack(array: np.ndarray) -> Block:
    dtype: Dtype
    if array.dtype.kind in "OU":
        dtype, raw = "text", json.dumps(array.tolist()).encode()
    else:
        dtype = "<f8" if array.dtype.kind == "f" else "<i4" if np.can_cast(array.dtype, np.int32) else "<i8"
        numbers = np.ascontiguousarray(array, dtype=dtype)
        raw = numbers.reshape(-1).view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()
    packed = pa.Codec("zstd", compression_level=1).compress(raw, asbytes=True)
    return Block(dtype=dtype, shape=list(array.shape), size=len(raw), zstd=base64.b64encode(packed).decode())


class Unpacker:
    """Unpacks the blocks of one file, within `limit` bytes in all. A fault is a ValueError."""

    def __init__(self, limit: int) -> None:
        self.limit = self.left = limit

    def __call__(self, block: Block) -> np.ndarray:
        self.left -= block.size * (_TEXT_COST if block.dtype == "text" else 1)
        if self.left < 0:
            raise ValueError(f"its tables unpack to more than the limit of {self.limit / 2**20:g} MiB")
        try:
            raw = pa.decompress(base64.b64decode(block.zstd), block.size, codec="zstd", asbytes=True)
        except (OSError, pa.ArrowException) as error:
            raise ValueError("a table in it cannot be unpacked") from error
        if block.dtype == "text":
            return _texts(raw, block.shape)
        width = np.dtype(block.dtype).itemsize
        if len(raw) != math.prod(block.shape) * width:
            raise ValueError("a table in it does not have the size that it states")
        planes = np.frombuffer(raw, dtype=np.uint8).reshape(width, -1)
        return planes.T.copy().view(block.dtype).reshape(block.shape)


def _texts(raw: bytes, shape: list[int]) -> np.ndarray:
    texts = json.loads(raw)
    if (
        not isinstance(texts, list)
        or [len(texts)] != shape
        or not all(isinstance(text, str) for text in texts)
    ):
        raise ValueError("a table of ids in it is not a list of text")
    return np.array(texts, dtype=object)

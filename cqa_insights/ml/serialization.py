"""Store a model as a safetensors file: its arrays as tensors, and all other fields as JSON."""

from collections.abc import Callable
from typing import Any, cast
from zlib import crc32

import msgspec
import numpy as np
from msgspec.structs import astuple
from safetensors.numpy import load, save

from cqa_insights.ml.arrays import Array


class FittedModel(msgspec.Struct, frozen=True, dict=True, eq=False):
    """A serializable model. Its fields are arrays, JSON values and other `FittedModel`s.

    Field names are stored, so a renamed field keeps its old one through `field(name=...)`.
    """


def map_components[M, C: FittedModel](
    model: M, component_type: type[C], transform: Callable[[C], C]
) -> M:
    """Return a copy of `model` with `transform` applied to each nested `component_type`."""
    result: Any = model
    if isinstance(model, component_type):
        result = transform(model)
    elif isinstance(model, FittedModel):
        fields = (map_components(v, component_type, transform) for v in astuple(model))
        result = type(model)(*fields)
    elif isinstance(model, dict):
        result = {key: map_components(v, component_type, transform) for key, v in model.items()}
    return cast(M, result)


def serialize_model(model: FittedModel) -> bytes:
    tensors: dict[str, Array] = {}

    def add_tensor(array: Array) -> str:
        key = str(len(tensors))
        tensors[key] = np.ascontiguousarray(array)
        return key

    tensors["json"] = np.frombuffer(msgspec.json.encode(model, enc_hook=add_tensor), np.uint8)
    return save(tensors, {"crc32": _compute_checksum(tensors)})


def parse_blob(blob: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the JSON values in `blob`, in which each array is a key, and the tensors by key."""
    tensors = load(blob)
    if f'"crc32":"{_compute_checksum(tensors)}"'.encode() not in blob[:64]:
        raise ValueError("checksum mismatch")
    return msgspec.json.decode(tensors["json"].tobytes()), tensors


def restore_model[M: FittedModel](
    model_type: type[M], values: dict[str, Any], tensors: dict[str, Array]
) -> M:
    """Build a `model_type` from the output of `parse_blob`."""
    return msgspec.convert(values, model_type, dec_hook=lambda _, key: tensors[key])


def _compute_checksum(tensors: dict[str, Array]) -> str:
    return str(crc32(b"".join(tensors[key].tobytes() for key in sorted(tensors))))

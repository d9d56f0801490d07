"""Reads the blobs of a .caffemodel file, using protobuf and a minimal subset of Caffe's schema."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from edge.core.errors import InputError

_SCHEMA = {  # message: {field: (number, type)}; every field is read as repeated
    "Shape": {"dim": (1, "int64")},
    "Blob": {
        **{name: (number, "int32") for number, name in enumerate(("num", "channels", "height", "width"), 1)},
        "data": (5, "float"),
        "shape": (7, "Shape"),
        "double_data": (8, "double"),
    },
    "Layer": {"name": (1, "string"), "blobs": (7, "Blob")},
    "Net": {"layer": (100, "Layer")},
}


def read_blobs(path: Path) -> dict[str, list[torch.Tensor]]:
    """Return the blobs of every layer that has any, by layer name."""
    error_message = (
        f"{path} is corrupt, or is not a safetensors, PyTorch or Caffe checkpoint. Copy or download it again."
    )
    try:
        net = _create_net_class().FromString(path.read_bytes())
        layers = {layer.name[0]: [_to_tensor(blob) for blob in layer.blobs] for layer in net.layer if layer.blobs}
    except (DecodeError, ValueError, IndexError) as error:
        raise InputError(error_message) from error
    if not layers:
        raise InputError(error_message)
    return layers


def _to_tensor(blob: Any) -> torch.Tensor:
    values = np.array(blob.data or blob.double_data, np.float32)
    if blob.shape:
        return torch.from_numpy(values.reshape(tuple(blob.shape[0].dim)))
    return torch.from_numpy(values.reshape(*blob.num, *blob.channels, *blob.height, *blob.width))


@functools.cache
def _create_net_class() -> Any:
    schema = descriptor_pb2.FileDescriptorProto(name="caffe.proto")
    for message_name, fields in _SCHEMA.items():
        message = schema.message_type.add(name=message_name)
        for name, (number, field_type) in fields.items():
            type_field = {"type_name": field_type} if field_type in _SCHEMA else {"type": f"TYPE_{field_type.upper()}"}
            message.field.add(name=name, number=number, label="LABEL_REPEATED", **type_field)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))

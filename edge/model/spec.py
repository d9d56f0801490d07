"""The model specification that drives export, calibration, inference and reports."""

from dataclasses import dataclass

from edge.core.errors import InputError
from edge.core.serialization import dump_document, from_json_object, parse_document, to_json_object
from edge.core.types import PathLike, Size

METADATA_KEY = "edge-saliency"
OPSET = 19
MAX_BATCH_SIZE = 64
INPUT_NAME = "frames"  # uint8 BGR [batch, height, width, 3]
OUTPUT_NAME = "masks"  # float32 in 0..1 [batch, 1, height, width]
_FORMAT_VERSION = 2
_STORED_KEYS = {"color": "colour", "license": "licence"}


@dataclass(frozen=True)
class ModelSpec:
    """Stored in the metadata of checkpoints and ONNX files, and in an engine's build record."""

    name: str
    backbone: str
    input_size: Size
    color: str = "rgb"  # the channel order used in training; frames are always BGR
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # of pixels in 0..1, in that channel order
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    license: str = "not stated"
    weights_hash: str = ""
    trained: bool = True

    def format_label(self, name: str) -> str:
        return name if self.trained else f"{name} (untrained weights, for timing only)"

    def to_json(self) -> str:
        return dump_document("model", _FORMAT_VERSION, to_json_object(self, _STORED_KEYS), indent=None)

    @classmethod
    def from_json(cls, text: str, origin: PathLike) -> "ModelSpec":
        body = parse_document(text, "model", _FORMAT_VERSION, origin)
        if "size" in body:  # version 1 had square inputs
            body["input_size"] = [body.pop("size")] * 2
        try:
            if not {"mean", "std"} <= body.keys():  # the defaults could silently give wrong masks
                raise ValueError("mean or std is missing")
            return from_json_object(body, cls, _STORED_KEYS, forbid_unknown_keys=True)
        except ValueError as error:
            raise InputError(f"The model specification in {origin} is corrupt ({error}). Create it again.") from error

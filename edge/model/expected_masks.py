"""A model's FP32 masks for the sample images. They are stored with the model, so any conversion can be validated."""

from dataclasses import dataclass

import cv2
import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.serialization import dump_document, from_json_object, parse_document, to_json_object
from edge.core.types import Floats, PathLike, Size

_FORMAT_VERSION = 1
_SUBSAMPLING_STRIDE = 3  # coprime with the networks' strides, so the samples cover every phase of a feature map cell
_UINT16_MAX = 65535


@dataclass(frozen=True)
class MaskDifference:
    """The mean absolute difference between masks in 0..1: over all images, and on the worst image."""

    mean: float
    worst: float | None  # None if it was not measured, or has no tolerance

    @classmethod
    def measure(cls, masks: Floats, reference: Floats) -> "MaskDifference":
        image_differences = np.abs(masks - reference).mean((1, 2))
        return cls(float(image_differences.mean()), float(image_differences.max()))


def subsample_masks(masks: Floats) -> Floats:
    """Return the pixels that are stored and compared."""
    return masks[:, ::_SUBSAMPLING_STRIDE, ::_SUBSAMPLING_STRIDE]


class _StoredMasks(msgspec.Struct, kw_only=True):
    input_size: Size
    fits_fp16: bool
    int8_difference: MaskDifference | None = None
    image_count: int = msgspec.field(name="pictures")
    png: bytes = msgspec.field(name="masks")  # 16-bit, with the masks stacked vertically


@dataclass(frozen=True, eq=False)
class ExpectedMasks:
    input_size: Size
    masks: Floats  # subsampled
    fits_fp16: bool = False  # every tensor is known to stay within FP16's range
    int8_difference: MaskDifference | None = None  # the quantization error that calibration measured on these masks

    @classmethod
    def from_masks(cls, masks: Floats, fits_fp16: bool = False) -> "ExpectedMasks":
        return cls(Size.from_shape(masks.shape[1:]), subsample_masks(masks), fits_fp16)

    def to_json(self) -> str:
        stacked_masks = np.rint(np.vstack(list(self.masks)) * _UINT16_MAX).astype(np.uint16)
        stored = _StoredMasks(
            input_size=self.input_size,
            fits_fp16=self.fits_fp16,
            int8_difference=self.int8_difference,
            image_count=len(self.masks),
            png=cv2.imencode(".png", stacked_masks, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].tobytes(),
        )
        return dump_document("expected", _FORMAT_VERSION, to_json_object(stored), indent=None)

    @classmethod
    def from_json(cls, text: str | bytes, origin: PathLike) -> "ExpectedMasks":
        body = parse_document(text, "expected", _FORMAT_VERSION, origin)
        try:
            stored = from_json_object(body, _StoredMasks)
            stacked_masks = cv2.imdecode(np.frombuffer(stored.png, np.uint8), cv2.IMREAD_UNCHANGED)
            masks = np.stack(np.vsplit(np.asarray(stacked_masks, np.float32), stored.image_count)) / _UINT16_MAX
        except (ValueError, ZeroDivisionError, cv2.error) as error:
            raise InputError(f"The expected masks in {origin} are corrupt. Create the file again.") from error
        return cls(stored.input_size, masks, stored.fits_fp16, stored.int8_difference)

"""Exports a user's PyTorch module to ONNX, as the first step of importing it."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from convert.exporting.tracing import suppress_exporter_warnings
from edge.core.errors import InputError
from edge.core.types import Floats, Size
from edge.model.spec import OPSET


class MaskOutputSelector(nn.Module):
    """Returns only the mask output of `network`, which it moves to the CPU, FP32 and evaluation mode in place."""

    def __init__(self, network: nn.Module, output_index: int) -> None:
        super().__init__()
        self.network = network
        self.output_index = output_index
        self.cpu().float().eval()

    def forward(self, image: Tensor) -> Tensor:
        outputs = self.network(image)
        mask = outputs[self.output_index] if isinstance(outputs, list | tuple) else outputs
        if not isinstance(mask, Tensor):
            raise InputError(
                f"module returns a {type(mask).__name__}. Wrap it in a module that returns the mask tensor."
            )
        return mask

    def predict(self, images: Floats) -> Floats:
        with torch.inference_mode():
            return np.stack([self(image).numpy() for image in torch.from_numpy(images).split(1)])

    def export_onnx(self, path: Path, size: Size) -> None:
        example = torch.zeros(1, 3, *size.shape)
        self.predict(example.numpy())  # raises the module's own errors without the exporter's wrapping
        try:
            with suppress_exporter_warnings():
                torch.onnx.export(self, (example,), path, opset_version=OPSET, optimize=False, verbose=False)
        except torch.onnx.OnnxExporterError as error:
            raise InputError(
                f"PyTorch cannot export module: {error.__cause__ or error} Export it yourself, and use import_onnx."
            ) from error

"""The PyTorch runners, and the unmodified `torch.onnx.export` for the baseline export."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from benchmarks.speed.runners import OpenCvRunner
from convert.networks import Network, compute_masks, create_network
from convert.training.cpu import supports_cpu_bf16
from edge.core.errors import BackendError
from edge.core.types import Floats, Pixels, Size
from edge.model.files import read_checkpoint_spec
from edge.views.overlay import Overlay

Forward = Callable[[Tensor], Tensor]
_TRIAL_CALL_COUNT = 10  # the first calls compile and capture; the fastest call counts


class BaselineModule(nn.Module):
    """The unmodified network, with float32 input and output in any compute precision."""

    def __init__(self, weights: Path, input_size: Size | None) -> None:
        super().__init__()
        spec = read_checkpoint_spec(weights)
        self.network: Network = create_network(replace(spec, input_size=input_size or spec.input_size))
        self.network.load_state_dict(safetensors.torch.load_file(weights))
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> Tensor:
        return compute_masks(self.network(image.to(self.network.mean.dtype))[-1], self.network.spec.input_size)


class EagerTorchRunner(OpenCvRunner):
    def __init__(self, weights: Path, input_size: Size | None, is_gpu: bool) -> None:
        if is_gpu and not torch.cuda.is_available():
            raise BackendError("torch.cuda.is_available() is False. For this row, install a CUDA build of PyTorch.")
        self._device = "cuda" if is_gpu else "cpu"
        self._module = BaselineModule(weights, input_size).to(self._device)
        self._forward: Forward = self._module
        self.detail = "eager, FP32"
        self.input_size = self._module.network.spec.input_size
        self._input = torch.zeros(1, 3, *self.input_size.shape, device=self._device)

    def run_network(self) -> None:
        with torch.inference_mode():
            self._forward(self._input)
        if self._device == "cuda":
            torch.cuda.synchronize()

    def compute_probabilities(self, blob: Floats) -> Floats:
        self._input.copy_(torch.from_numpy(blob))
        with torch.inference_mode():
            return self._forward(self._input)[0].cpu().numpy()


class OptimizedTorchRunner(EagerTorchRunner):
    """The fastest of several variants, all channels-last. A variant that fails is named in `detail` and skipped."""

    def __init__(self, weights: Path, input_size: Size | None, is_gpu: bool, use_compile: bool) -> None:
        super().__init__(weights, input_size, is_gpu)
        self._module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._input = self._input.contiguous(memory_format=torch.channels_last)
        variants = _list_gpu_variants(self._module) if is_gpu else _list_cpu_variants(self._module)
        seconds_by_variant = {}
        failures = []
        for variant in variants:
            options = variant.compile_options
            if options and not use_compile:
                continue
            try:
                self._forward = torch.compile(variant.forward, options=options) if options else variant.forward
                seconds = min(timeit.repeat(self.run_network, number=1, repeat=_TRIAL_CALL_COUNT))
            except Exception as error:  # torch.compile raises many types, for example if there is no C++ compiler
                failures.append(f"{variant.name} failed with {type(error).__name__}")
                continue
            seconds_by_variant[replace(variant, forward=self._forward)] = seconds
        if not seconds_by_variant:
            raise BackendError(f"Every PyTorch variant failed: {'; '.join(failures)}.")
        fastest = min(seconds_by_variant, key=seconds_by_variant.__getitem__)
        self._forward = fastest.forward
        self.detail = "; ".join([f"channels-last, {fastest.name}", *failures])


class GpuPipelineRunner(OptimizedTorchRunner):
    """Uploads the BGR frame, and resizes and blends it on the GPU too."""

    def __init__(self, weights: Path, input_size: Size | None, use_compile: bool, is_gpu: bool = True) -> None:
        super().__init__(weights, input_size, is_gpu, use_compile)
        self._tint = torch.tensor(Overlay.tint, dtype=torch.float32, device=self._device)

    @torch.inference_mode()
    def compute_coarse_mask(self, frame: Pixels) -> Pixels:
        return _download_image(255 * self._predict(self._upload(frame))[0, 0])

    @torch.inference_mode()
    def compute_mask(self, frame: Pixels) -> Pixels:
        return _download_image(255 * self._predict_at_frame_size(self._upload(frame)))

    @torch.inference_mode()
    def render_overlay(self, frame: Pixels) -> Pixels:
        pixels = self._upload(frame)
        weights = Overlay.opacity * self._predict_at_frame_size(pixels)
        return _download_image(torch.lerp(pixels, self._tint, weights[..., None]))

    def _upload(self, frame: Pixels) -> Tensor:
        return torch.from_numpy(frame).to(self._device).float()

    def _predict(self, pixels: Tensor) -> Tensor:
        resized = interpolate(pixels.permute(2, 0, 1)[None], self.input_size.shape, mode="bilinear")
        torch.div(resized.flip(1), 255, out=self._input)
        return self._forward(self._input)[None].float()

    def _predict_at_frame_size(self, pixels: Tensor) -> Tensor:
        return interpolate(self._predict(pixels), pixels.shape[:2], mode="bilinear")[0, 0]


def _download_image(values: Tensor) -> Pixels:
    return values.round_().to(torch.uint8).cpu().numpy()


@dataclass(frozen=True, eq=False)
class _Variant:
    name: str
    forward: Forward
    compile_options: dict[str, Any] | None = None  # None runs it eagerly


def _list_cpu_variants(model: BaselineModule) -> list[_Variant]:
    variants = [_Variant("FP32", model)]
    if supports_cpu_bf16():
        variants.append(_Variant("BF16", torch.autocast("cpu", torch.bfloat16)(model.forward)))
    lowest_precision = variants[-1]
    compile_options = {"freezing": True, "cpp_wrapper": True}
    return [*variants, _Variant(f"{lowest_precision.name}, compiled", lowest_precision.forward, compile_options)]


def _list_gpu_variants(model: BaselineModule) -> list[_Variant]:
    torch.backends.cudnn.benchmark = True
    model = model.half()
    compile_options = {"freezing": True, "triton.cudagraphs": True}
    return [_Variant("FP16", model), _Variant("FP16, compiled with CUDA graphs", model, compile_options)]


def export_baseline(weights: Path, input_size: Size | None, path: Path, is_gpu: bool) -> None:
    from convert.exporting.tracing import suppress_exporter_warnings

    module = BaselineModule(weights, input_size)
    image = torch.zeros(1, 3, *module.network.spec.input_size.shape)
    with suppress_exporter_warnings():
        torch.onnx.export(module.half() if is_gpu else module, (image,), path, external_data=False, verbose=False)

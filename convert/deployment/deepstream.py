"""A configuration for DeepStream's nvinfer element, which builds the engine on its first run."""

import hashlib
from pathlib import Path

from convert.deployment.runtime import Deployment, ExportedModel, Runtime
from edge.model.interface import MAX_PIXEL_VALUE, Layout

_FP32_NETWORK_MODE = 0
_FP16_NETWORK_MODE = 2
_CONFIG_TEMPLATE = """\
[property]
gie-unique-id=1
onnx-file={onnx_name}
model-engine-file={onnx_name}_b{batch_size}_gpu0_{precision}.engine
batch-size={batch_size}
# 0 is FP32, and 2 is FP16.
network-mode={network_mode}

# The whole frame, stretched bilinearly, as planar RGB in 0..1. The normalization is inside the model.
process-mode=1
maintain-aspect-ratio=0
scaling-filter=1
model-color-format=0
net-scale-factor={scale_factor}

# Segmentation with one class: class_map is 0 where a pixel is salient, and -1 elsewhere.
network-type=2
num-detected-classes=1
segmentation-threshold=0.5
"""


class DeepStream(Runtime):
    title = "DeepStream"
    layouts = (Layout.NCHW,)
    default_max_batch_size = 1

    def create_deployment(self, model: ExportedModel, directory: Path) -> Deployment:
        # nvinfer names its engine after the ONNX file, and reuses it even if that file has changed.
        onnx_name = f"{model.identifier}-{hashlib.sha256(model.onnx).hexdigest()[:8]}.onnx"
        config = _CONFIG_TEMPLATE.format(
            onnx_name=onnx_name,
            batch_size=model.max_batch_size,
            precision="fp16" if model.fits_fp16 else "fp32",
            network_mode=_FP16_NETWORK_MODE if model.fits_fp16 else _FP32_NETWORK_MODE,
            scale_factor=1 / MAX_PIXEL_VALUE,
        )
        return Deployment(directory / onnx_name, directory / f"config_infer_{model.identifier}.txt", config)

"""The registry of network architectures."""

from dataclasses import dataclass, replace

from edge.core.errors import InputError
from edge.core.types import Size
from edge.model.spec import ModelSpec

INPUT_SIZE_MULTIPLE = 32  # the networks' largest stride
MIN_INPUT_SIDE = 64
MAX_INPUT_SIDE = 2048


@dataclass(frozen=True)
class Architecture:
    spec: ModelSpec
    network_class: str  # "module:Class", which the exporter resolves in its package of PyTorch networks
    bundled: bool = False  # the package includes its weights, and it accepts any compact backbone
    fixed_size_reason: str = ""  # empty if the input size can change

    def resize_spec(self, spec: ModelSpec, size: Size | None) -> ModelSpec:
        """Return `spec` with the input size `size`. Raise InputError if this architecture does not support it."""
        if size is None or size == spec.input_size:
            return spec
        if self.fixed_size_reason:
            raise InputError(
                f"input_size is {size}, but {spec.name} takes only {spec.input_size}, because "
                f"{self.fixed_size_reason}. Omit input_size, or use {DEFAULT_MODEL}."
            )
        nearest_size = Size(*map(_round_input_side, size))
        if size != nearest_size:
            raise InputError(
                f"input_size is {size}, but its sides must be multiples of {INPUT_SIZE_MULTIPLE} from "
                f"{MIN_INPUT_SIDE} to {MAX_INPUT_SIDE}. The nearest is {nearest_size}."
            )
        return replace(spec, input_size=size)


def _round_input_side(length: int) -> int:
    rounded_length = round(length / INPUT_SIZE_MULTIPLE) * INPUT_SIZE_MULTIPLE
    return min(max(rounded_length, MIN_INPUT_SIDE), MAX_INPUT_SIDE)


_SIZE_320 = Size(320, 320)
_SIZE_224 = Size(224, 224)
_FIXED_GRID = "its global attention has one learned weight for each position of a fixed grid"
_REGISTRY = (
    Architecture(ModelSpec("ras-fast", "efficientnet_lite0", _SIZE_320), "ras:RasFast", bundled=True),
    Architecture(ModelSpec("ras", "efficientnet_b0", _SIZE_320), "ras:RasLite", bundled=True),
    Architecture(
        ModelSpec("picanet", "efficientnet_b0", _SIZE_320),
        "picanet:PicanetLite",
        bundled=True,
        fixed_size_reason=_FIXED_GRID,
    ),
    Architecture(ModelSpec("ras-vgg16", "vgg16", _SIZE_320), "ras:RasVgg16"),
    Architecture(ModelSpec("picanet-vgg16", "vgg16", _SIZE_224), "picanet:PicanetVgg16", fixed_size_reason=_FIXED_GRID),
    Architecture(
        ModelSpec("picanet-resnet50", "resnet50", _SIZE_224), "picanet:PicanetResnet50", fixed_size_reason=_FIXED_GRID
    ),
    Architecture(
        ModelSpec("picanet-ugness", "vgg16", _SIZE_224, mean=(0.0, 0.0, 0.0), std=(1.0, 1.0, 1.0)),
        "ugness:PicanetUgness",
        fixed_size_reason=_FIXED_GRID,
    ),
)
ARCHITECTURES = {architecture.spec.name: architecture for architecture in _REGISTRY}
BUNDLED_MODELS = tuple(name for name, architecture in ARCHITECTURES.items() if architecture.bundled)
DEFAULT_MODEL = BUNDLED_MODELS[0]


def get_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"There is no model {name!r}. Choose one of: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]

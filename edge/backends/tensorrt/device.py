"""Finds the GPU that an engine is built for, local or not, and the TensorRT library that builds it."""

from contextlib import closing

from edge.backends.base import Device
from edge.backends.cuda import Cuda, describe_gpu, open_cuda
from edge.backends.tensorrt.library import Library
from edge.core.errors import InputError

DEFAULT_RTX_TARGET = "the RTX 30, 40 and 50 series"  # TensorRT-RTX omits Turing unless it is named
_JETSON_NAMES = {"sm72": "Xavier", "sm87": "Orin", "sm101": "Thor", "sm110": "Thor"}


def find_local_gpu(library_description: str = "") -> Device:
    """Prefer the library that `library_description` names, and otherwise classic TensorRT."""
    library = Library.find_installed(*dict.fromkeys([Library.from_description(library_description), *Library]))
    description = library.describe()
    with closing(open_cuda()) as cuda:
        return Device(description, describe_gpu(cuda), problems=_list_incompatibilities(library, cuda))


def find_target_gpu(target: str) -> Device:
    """Only TensorRT-RTX can build without a GPU."""
    name = target if target == DEFAULT_RTX_TARGET else target.lower().replace("_", "")
    if name in _JETSON_NAMES:
        raise InputError(
            f"--target {target} is a Jetson {_JETSON_NAMES[name]}, whose engines can be built only on the board. "
            "Build for any other target, such as --target sm86, copy the resulting .onnx file to the Jetson, "
            "and run there: edge-saliency build --model FILE.onnx"
        )
    library = Library.find_installed(Library.RTX)
    targets = _list_rtx_targets()
    if name not in (DEFAULT_RTX_TARGET, *targets):
        raise InputError(f"TensorRT-RTX has no target {target!r}. Choose one of: {', '.join(targets)}.")
    return Device(library.describe(), name, is_present=False)


def _list_rtx_targets() -> list[str]:
    return [name.lower() for name in Library.RTX.load().ComputeCapability.__members__ if name.startswith("SM")]


def _list_incompatibilities(library: Library, cuda: Cuda) -> tuple[str, ...]:
    problems = []
    required_version = library.get_cuda_major_version()
    if required_version and required_version > cuda.driver_version.major:
        problems.append(
            f"The installed TensorRT is for CUDA {required_version}, and the driver has CUDA {cuda.driver_version}. "
            f'Update the driver, or in a new environment run: pip install ".[{library.extra}-cu12]"'
        )
    if library is Library.RTX and cuda.architecture not in _list_rtx_targets():
        problems.append(
            f"TensorRT-RTX supports {', '.join(_list_rtx_targets())}, and this GPU is {cuda.architecture}. "
            'Use classic TensorRT: pip install ".[tensorrt]"'
        )
    return tuple(problems)

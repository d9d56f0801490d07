"""The runtimes that `export --for` writes a model and a configuration for."""

from convert.deployment.deepstream import DeepStream
from convert.deployment.runtime import Runtime
from convert.deployment.triton import Triton

RUNTIMES: dict[str, Runtime] = {"triton": Triton(), "deepstream": DeepStream()}

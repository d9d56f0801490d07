"""The session interface: a model that is loaded on a backend, with its own input and output buffers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from edge.core.images import resize_to_network_input
from edge.core.types import Floats, Pixels, Size


class Session(ABC):
    """Not thread-safe, except for `clone`."""

    inputs: Pixels  # [batch, height, width, 3], allocated once
    capture_failure: str | None = None  # why a GPU session runs without a CUDA graph

    @property
    def batch_size(self) -> int:
        return len(self.inputs)

    @property
    def input_size(self) -> Size:
        return Size.from_shape(self.inputs.shape[1:])

    @abstractmethod
    def forward(self) -> Floats:
        """Return the probabilities for `inputs`, as [batch, height, width]. The next call overwrites them."""

    @abstractmethod
    def clone(self) -> "Session":
        """Return a session that can run concurrently with this one. It shares the weights if the runtime can."""

    @abstractmethod
    def close(self) -> None: ...

    def forward_on_device(self) -> None:
        """Run the network without host transfers, for timing."""
        self.forward()

    def infer(self, frames: Sequence[Pixels] | Pixels) -> Floats:
        """Return the probabilities, at `input_size`, for any number of BGR frames of any sizes."""
        probabilities = np.empty((len(frames), *self.input_size.shape), np.float32)
        for start in range(0, len(frames), self.batch_size):
            batch = frames[start : start + self.batch_size]
            for frame, slot in zip(batch, self.inputs, strict=False):
                resize_to_network_input(frame, self.input_size, slot)
            probabilities[start : start + len(batch)] = self.forward()[: len(batch)]
        return probabilities

    def count_layer_precisions(self) -> dict[str, int]:
        """Return the number of compiled layers by input type, if the runtime reports it."""
        return {}

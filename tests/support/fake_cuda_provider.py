"""ONNX Runtime's CUDA provider for the fake GPU. The CPU provider computes, on the fake GPU's memory and streams."""

from unittest.mock import create_autospec

import numpy as np
import onnxruntime

from edge.backends import onnxruntime_cuda
from edge.backends.onnxruntime_cuda import PROVIDER


class FakeCudaProvider:
    """Its attributes inject faults."""

    def __init__(self, gpu, monkeypatch):
        self.gpu = gpu
        self.has_cpu_nodes = False
        self.can_load_libraries = True
        self.transform_masks = lambda masks: masks
        self._monkeypatch = monkeypatch
        self._session_class = onnxruntime.InferenceSession
        monkeypatch.setattr(onnxruntime, "InferenceSession", self._create_session)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [PROVIDER, "CPUExecutionProvider"])
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)

    def simulate_overwritten_files(self):
        """Simulate installing onnxruntime after onnxruntime-gpu, which removes the provider."""
        self._monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
        self._monkeypatch.setattr(onnxruntime_cuda, "is_gpu_package_installed", lambda: True)

    def _create_session(self, model, options, providers, **keywords):
        if providers[0][0] != PROVIDER:
            return self._session_class(model, options, providers, **keywords)
        if self.has_cpu_nodes and options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1":
            raise RuntimeError("This session contains graph nodes that are assigned to the default CPU EP")
        cpu_session = self._session_class(model, providers=["CPUExecutionProvider"])
        stream = int(providers[0][1].get("user_compute_stream", 0))
        tensors = {}

        def bind(name, device_type, device_id, element_type, shape, buffer_ptr):
            byte_count = np.prod(shape) * np.dtype(element_type).itemsize
            tensors[name] = self.gpu.get_view(buffer_ptr, byte_count).view(element_type).reshape(shape)

        def compute():
            tensors["masks"][:] = self.transform_masks(cpu_session.run(None, {"frames": tensors["frames"]})[0])

        def run(binding, run_options):
            self.gpu.submit(stream, compute)
            if run_options.get_run_config_entry("disable_synchronize_execution_providers") != "1":
                self.gpu.synchronize(stream)

        binding = create_autospec(onnxruntime.IOBinding, instance=True)
        binding.bind_input.side_effect = binding.bind_output.side_effect = bind
        session = create_autospec(self._session_class, instance=True)
        session.get_providers.return_value = [PROVIDER] if self.can_load_libraries else ["CPUExecutionProvider"]
        session.get_inputs.side_effect = cpu_session.get_inputs
        session.run.side_effect = cpu_session.run
        session.io_binding.return_value = binding
        session.run_with_iobinding.side_effect = run
        return session

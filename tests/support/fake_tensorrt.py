"""A fake TensorRT for the fake GPU. A plan contains the ONNX graph, which ONNX Runtime runs on the fake GPU's memory.

Every object is autospecced from the installed bindings' class, and every call is checked against their signature.
"""

import json
import re
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import onnx

from edge.backends.onnxruntime import fix_fp16_quantize_rounding, open_cpu_session
from edge.backends.tensorrt.library import Library
from edge.core.errors import MissingLibraryError
from edge.graph.layers import list_convolutions

_NUMPY_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}
_TENSOR_FORMATS = {"int8": "Int8", "fp16": "Channel major FP16", "fp32": "Float"}
_BUILTIN_TYPES = {"int": int, "SupportsInt": int, "SupportsIndex": int, "str": str, "bool": bool, "Buffer": bytes}


def matches_signature(trt, method, arguments):
    """pybind11 states signatures only in docstrings, one line for each overload."""

    def matches_type(argument, annotation):
        name = annotation.split(" = ")[0].split(".")[-1]
        expected_type = _BUILTIN_TYPES.get(name) or (bytes if name == "buffer" else getattr(trt, name, object))
        return isinstance(argument, expected_type)

    for signature in re.findall(rf"{method.__name__}\(self: [\w.]+(.*)\) -> ", method.__doc__):
        parameters = re.split(r", \w+: ", signature)[1:]
        required = [parameter for parameter in parameters if " = " not in parameter]
        if len(required) <= len(arguments) <= len(parameters) and all(map(matches_type, arguments, parameters)):
            return True
    return False


def resolve_shape(tensor, batch_size):
    """Return the shape of an ONNX Runtime tensor, with `batch_size` in place of a dynamic dimension."""
    return [length if isinstance(length, int) else batch_size for length in tensor.shape]


def describe_layers(graph):
    """Return the inspector's JSON: a layer that reads the uint8 frames, and one for each convolution of `graph`."""
    convolutions = list_convolutions(onnx.load_model_from_string(graph))
    formats = ["UInt8", *(_TENSOR_FORMATS[layer.precision] for layer in convolutions)]
    return json.dumps({"Layers": [{"Inputs": [{"Format/Datatype": name}]} for name in formats]})


class FakeTensorRt:
    """Its attributes inject faults, and record builds and deserializations."""

    def __init__(self, gpu, trt, monkeypatch):
        self.gpu = gpu
        self.module = trt
        self.is_rtx = trt.__name__ == "tensorrt_rtx"
        self.version = b"version 1"
        self.builds = []
        self.modify_graph = lambda model: None  # changes a graph as it is compiled
        self.should_reject = lambda build: False
        self.load_error = None
        self.should_fail_runs = False
        self.should_fail_capture = False
        self.deserialization_count = 0
        self._classes = dict(vars(trt))
        for name, factory in (
            ("Runtime", self._create_runtime),
            ("Builder", self._create_builder),
            ("OnnxParser", self._create_parser),
        ):
            monkeypatch.setattr(trt, name, self._wrap_with_signature_check(getattr(trt, name).__init__, factory))

    def create_plan(self, graph, is_capturable=True):
        return b"|".join([self.version, b"capturable" if is_capturable else b"", graph])

    def _wrap_with_signature_check(self, method, implementation):
        def call(*arguments):
            assert matches_signature(self.module, method, arguments), f"{arguments} do not match {method.__doc__}"
            return implementation(*arguments)

        return call

    def _create_mock(self, class_name, **members):
        real_class = self._classes[class_name]
        mock = create_autospec(real_class, spec_set=True, instance=True)
        for name, member in members.items():
            if callable(member):
                setattr(mock, name, self._wrap_with_signature_check(getattr(real_class, name), member))
            else:
                setattr(mock, name, member)
        return mock

    def _create_builder(self, logger):
        build = SimpleNamespace(flags={"TF32"}, model=None, target=None, timing_cache=None, profile=None)

        def create_network(flags):
            strongly_typed_flag = 1 << int(self.module.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
            assert flags in (0, strongly_typed_flag)
            build.is_strongly_typed = flags == strongly_typed_flag
            return self._create_mock("INetworkDefinition", name=build, get_input=get_input)

        def get_input(index):
            dims = build.model.graph.input[index].type.tensor_type.shape.dim
            return self._create_mock("ITensor", shape=self.module.Dims([dim.dim_value or -1 for dim in dims]))

        def create_profile():
            def set_shape(name, *shapes):
                profile.extra_memory_target = [tuple(shape) for shape in shapes]  # any attribute can carry them

            profile = self._create_mock("IOptimizationProfile", set_shape=set_shape)
            return profile

        def create_timing_cache(data):
            build.timing_cache = data
            return self._create_mock("ITimingCache", serialize=lambda: data + b"timed;")

        def build_plan(network, config):
            assert not (build.is_strongly_typed and build.flags & {"FP16", "INT8"}), (
                "a strongly typed network takes no precision flags"
            )
            assert (get_input(0).shape[0] == -1) == bool(build.profile), "a dynamic input needs a profile"
            self.builds.append(build)
            if self.should_reject(build):
                logger.log(self.module.ILogger.Severity.ERROR, "Could not find any implementation for a node.")
                return None
            self.modify_graph(build.model)
            return self.create_plan(
                build.model.SerializeToString(), not self.is_rtx or "REQUIRE_USER_ALLOCATION" in build.flags
            )

        library_methods = (
            {"set_compute_capability": lambda target, index: setattr(build, "target", target.name)}
            if self.is_rtx
            else {"create_timing_cache": create_timing_cache, "set_timing_cache": lambda cache, ignore_mismatch: True}
        )
        config = self._create_mock(
            "IBuilderConfig",
            set_flag=lambda flag: build.flags.add(flag.name),
            clear_flag=lambda flag: build.flags.discard(flag.name),
            add_optimization_profile=lambda profile: setattr(build, "profile", profile.extra_memory_target),
            **library_methods,
        )
        return self._create_mock(
            "Builder",
            create_network=create_network,
            create_optimization_profile=create_profile,
            create_builder_config=lambda: config,
            build_serialized_network=build_plan,
        )

    def _create_parser(self, network, logger):
        def parse(model):
            network.name.model = onnx.load_model_from_string(model)
            return True

        return self._create_mock("OnnxParser", parse=parse)

    def _create_runtime(self, logger):
        def deserialize(plan):
            version, is_capturable, graph = [*plan.split(b"|", 2), b"", b""][:3]
            if version == self.version and not self.load_error:
                self.deserialization_count += 1
                return self._create_engine(graph, bool(is_capturable))
            message = self.load_error or "Serialization assertion failed: version tag does not match."
            logger.log(self.module.ILogger.Severity.ERROR, message)
            return None

        return self._create_mock("Runtime", deserialize_cuda_engine=deserialize)

    def _create_engine(self, graph, is_capturable):
        session = open_cpu_session(fix_fp16_quantize_rounding(graph), 1)
        trt = self.module
        inputs = [tensor.name for tensor in session.get_inputs()]
        tensors = {tensor.name: tensor for tensor in (*session.get_inputs(), *session.get_outputs())}
        types = {"tensor(uint8)": trt.DataType.UINT8, "tensor(float)": trt.DataType.FLOAT}
        inspector = self._create_mock("EngineInspector", get_engine_information=lambda _: describe_layers(graph))
        return self._create_mock(
            "ICudaEngine",
            num_io_tensors=len(tensors),
            get_tensor_name=list(tensors).__getitem__,
            get_tensor_shape=lambda name: trt.Dims(resolve_shape(tensors[name], -1)),
            get_tensor_profile_shape=lambda name, index: [trt.Dims(resolve_shape(tensors[name], 1))] * 3,
            get_tensor_dtype=lambda name: types[tensors[name].type],
            get_tensor_mode=lambda name: trt.TensorIOMode.INPUT if name in inputs else trt.TensorIOMode.OUTPUT,
            create_execution_context=lambda *config: self._create_context(session, tensors, is_capturable),
            create_engine_inspector=lambda: inspector,
            **({"create_runtime_config": self._create_runtime_config} if self.is_rtx else {}),
        )

    def _create_runtime_config(self):
        kernels = self._create_mock("IRuntimeCache", serialize=lambda: b"kernels", deserialize=lambda data: True)
        return self._create_mock(
            "IRuntimeConfig", create_runtime_cache=lambda: kernels, set_runtime_cache=lambda _: True
        )

    def _create_context(self, session, tensors, is_capturable):
        addresses = {}
        state = SimpleNamespace(batch_size=-1)

        def get_array(name):
            tensor = tensors[name]
            dtype = np.dtype(_NUMPY_TYPES[tensor.type])
            shape = resolve_shape(tensor, state.batch_size)
            block = self.gpu.get_view(addresses[name], int(np.prod(shape)) * dtype.itemsize)
            return block.view(dtype).reshape(shape)

        def run_network():
            results = session.run(None, {tensor.name: get_array(tensor.name) for tensor in session.get_inputs()})
            for tensor, result in zip(session.get_outputs(), results, strict=True):
                get_array(tensor.name)[:] = result

        def execute(stream):
            if self.should_fail_runs or (
                stream in self.gpu.recordings and (self.should_fail_capture or not is_capturable)
            ):
                return False
            self.gpu.submit(stream, run_network)
            return True

        def set_address(name, address):
            addresses[name] = address
            return name in tensors

        return self._create_mock(
            "IExecutionContext",
            set_tensor_address=set_address,
            execute_async_v3=execute,
            set_input_shape=lambda name, shape: setattr(state, "batch_size", shape[0]),
            get_tensor_shape=lambda name: self.module.Dims(resolve_shape(tensors[name], state.batch_size)),
        )


def replace_sigmoid_with_tanh(model):
    """A value for `modify_graph` that makes an engine's masks wrong."""
    for node in model.graph.node:
        if node.op_type == "Sigmoid":
            node.op_type = "Tanh"


def simulate_missing_tensorrt(monkeypatch):
    def raise_missing_library(*libraries):
        raise MissingLibraryError('TensorRT is not installed. Run: pip install ".[tensorrt]"')

    monkeypatch.setattr(Library, "find_installed", raise_missing_library)

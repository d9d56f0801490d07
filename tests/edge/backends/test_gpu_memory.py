import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import InputError
from edge.backends.cuda import LEGACY_STREAM, dlpack, memory
from edge.backends.cuda.arrays import ArrayLayout
from edge.backends.cuda.interop import import_gpu_frame
from edge.backends.cuda.memory import GpuMemory
from tests.support.gpu_fixtures import all_fake_gpus, fake_and_real_gpus, one_fake_gpu, real_gpus
from tests.support.images import load_photo


@given(steps=st.tuples(*[st.sampled_from([-2, -1, 1, 3])] * 3), axes=st.permutations([0, 1, 2]))
def test_byte_range_spans_exactly_the_elements(steps, axes):
    offsets = np.arange(5 * 7 * 3, dtype=np.uint8).reshape(5, 7, 3)
    view = offsets[tuple(slice(None, None, step) for step in steps)].transpose(axes)
    start, length = ArrayLayout(int(view[0, 0, 0]), view.shape, view.strides).byte_range
    assert (start, start + length - 1) == (view.min(), view.max())


def test_a_capsule_describes_a_strided_array():
    array = np.zeros((6, 8, 3), np.float32)[1:, ::2]
    interface = dlpack.read_capsule(array.__dlpack__())
    assert all(interface[key] == array.__array_interface__[key] for key in ("shape", "typestr", "data", "strides"))


def test_an_exported_capsule_keeps_its_owner_alive():
    array = np.zeros((4, 4), np.uint8)
    reference = weakref.ref(array)
    capsule = dlpack.create_capsule(array.__array_interface__, array)
    del array
    assert reference() is not None
    del capsule
    assert reference() is None


@fake_and_real_gpus
def test_a_padded_plane_round_trips_through_a_device_copy(gpu):
    pool = GpuMemory()
    plane = load_photo()[:, :150]
    assert np.array_equal(pool.copy(pool.upload(plane)).download(), plane)


@fake_and_real_gpus
def test_a_block_is_reused_only_after_its_last_view_is_dropped(gpu):
    pool = GpuMemory()
    view = pool.allocate((100, 100)).create_view((10,), (1,))
    address = view.layout.address
    other_array = pool.allocate((100, 100))
    assert other_array.layout.address != address
    del view
    assert pool.allocate((100, 100)).layout.address == address


@one_fake_gpu
def test_an_exported_block_is_not_overwritten_before_the_callers_queued_read(gpu):
    pool = GpuMemory()
    array = pool.upload(np.full(100, 7, np.uint8))
    pool.synchronize()
    address = array.__cuda_array_interface__["data"][0]
    values_read = []
    gpu.enqueue(LEGACY_STREAM, lambda: values_read.append(gpu.get_view(address, 100).max()))
    del array
    assert pool.upload(np.full(100, 9, np.uint8)).download().max() == 9
    assert values_read == [7]


@one_fake_gpu
def test_free_blocks_of_many_sizes_do_not_accumulate(gpu, monkeypatch):
    monkeypatch.setattr(memory, "MAX_FREE_BYTES", 1 << 20)
    pool = GpuMemory()
    for block_count in range(1, 17):
        pool.allocate((block_count * memory.BLOCK_ALIGNMENT,))
    assert sum(map(len, gpu.memory.values())) <= 2 << 20


@all_fake_gpus
def test_everything_is_freed_with_the_last_array(gpu):
    array = GpuMemory().upload(load_photo())
    gc.collect()
    assert np.array_equal(array.download(), load_photo())
    del array
    assert not gpu.has_leaks


@all_fake_gpus
@pytest.mark.parametrize("protocol", ["dlpack", "named stream", "default stream"])
def test_import_waits_for_the_stream_that_writes_the_frame(gpu, protocol):
    assert np.array_equal(
        import_gpu_frame(gpu.create_frame(load_photo(), protocol), GpuMemory()).download(), load_photo()
    )


@one_fake_gpu
@pytest.mark.parametrize("protocol", ["dlpack", "named stream"])
def test_import_does_not_wait_for_unrelated_streams(gpu, protocol):
    unrelated_stream = gpu.create_stream()
    gpu.enqueue(unrelated_stream, lambda: None)
    import_gpu_frame(gpu.create_frame(load_photo(), protocol), GpuMemory())
    assert gpu.queues[unrelated_stream]


@one_fake_gpu
@pytest.mark.parametrize("array", [np.zeros((4, 4, 3), np.float32), np.zeros((3, 8, 8), np.uint8)])
def test_import_names_a_wrong_dtype_or_shape(gpu, array):
    with pytest.raises(InputError, match=f"dtype={array.dtype} and shape=.{array.shape[0]}, "):
        import_gpu_frame(gpu.create_frame(array, "dlpack"), GpuMemory())


@real_gpus
def test_a_pytorch_tensor_is_read_after_the_tasks_on_its_side_stream(gpu):
    torch = pytest.importorskip("torch")
    pool = GpuMemory()
    source = torch.from_numpy(load_photo()).cuda()
    frame = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        frame.copy_(source)
        array = import_gpu_frame(frame[:, ::2], pool)
    assert np.array_equal(array.download(), load_photo()[:, ::2])


@real_gpus
def test_a_cupy_array_with_negative_strides_is_read(gpu):
    cupy = pytest.importorskip("cupy")
    frame = cupy.asarray(load_photo())[..., ::-1]
    assert np.array_equal(import_gpu_frame(frame, GpuMemory()).download(), load_photo()[..., ::-1])


@real_gpus
@pytest.mark.parametrize("consumer", ["torch.as_tensor", "torch.from_dlpack", "cupy.asarray", "cupy.from_dlpack"])
def test_other_libraries_read_a_device_array(gpu, consumer):
    package, function = consumer.split(".")
    convert = getattr(pytest.importorskip(package), function)
    pool = GpuMemory()
    array = pool.upload(load_photo())
    pool.synchronize()
    converted = convert(array, device="cuda") if consumer == "torch.as_tensor" else convert(array)
    assert converted.tolist() == load_photo().tolist()

import sys
from unittest.mock import MagicMock

from benchmarks import meters
from tests.support.gpu_fixtures import one_fake_gpu

INA3221 = "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1"
INA238 = "sys/bus/i2c/drivers/ina238/2-0044/hwmon/hwmon2"


def make_rail_files(channel, label, millivolts, milliamps):
    return {
        f"{INA3221}/in{channel}_label": label,
        f"{INA3221}/in{channel}_input": str(millivolts),
        f"{INA3221}/curr{channel}_input": str(milliamps),
    }


def test_jetson_power_is_that_of_the_input_rail(write_system_files):
    write_system_files(make_rail_files(1, "VDD_IN", 5000, 2000) | make_rail_files(2, "VDD_SOC", 5000, 2000))
    with meters.PowerMeter() as meter:
        pass
    assert meter.watts == 10


def test_thor_power_is_read_from_its_ina238(write_system_files):
    write_system_files(make_rail_files(1, "VDD_GPU", 12000, 1000) | {f"{INA238}/power1_input": "41500000"})
    assert meters.read_board_watts(is_gpu=True) == 41.5


@one_fake_gpu
def test_nvml_meters_read_the_gpu_in_use(gpu, monkeypatch):
    nvml = MagicMock(NVMLError=KeyError)
    nvml.nvmlDeviceGetHandleByPciBusId = {"0000:65:00.0": "second GPU"}.__getitem__
    nvml.nvmlDeviceGetPowerUsage = {"second GPU": 120_000}.__getitem__
    nvml.nvmlDeviceGetMemoryInfo = {"second GPU": MagicMock(used=3e8)}.__getitem__
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setattr(meters, "_get_pci_bus_id", meters._get_pci_bus_id.__wrapped__)
    assert meters.read_gpu_mb() == 300
    assert meters.read_board_watts(is_gpu=True) == 120
    assert meters.read_board_watts(is_gpu=False) is None

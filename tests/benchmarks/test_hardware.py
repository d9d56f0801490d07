import pytest

from benchmarks.hardware import describe_machine

JETSON_FILES = {
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3,",
    "var/lib/nvpmodel/status": "pmode:0002",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >",
    "sys/class/devfreq/17000000.gpu/min_freq": "1020000000",
    "sys/class/devfreq/17000000.gpu/max_freq": "1020000000",
}


@pytest.mark.parametrize(("key", "expected"), [("Power mode", "MAXN_SUPER"), ("GPU clock", "fixed at 1020 MHz")])
def test_jetson_setting_is_read_from_system_files(write_system_files, key, expected):
    write_system_files(JETSON_FILES)
    assert describe_machine()[key] == expected

import pytest

from edge.core import system_info


@pytest.mark.parametrize(
    ("cgroup_files", "expected_count"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 8),
        ({"a/cpu.max": "100000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_cgroup_quota_limits_usable_cores(monkeypatch, tmp_path, cgroup_files, expected_count):
    monkeypatch.setattr(system_info, "ROOT", tmp_path)
    monkeypatch.setattr(system_info, "_count_affinity_cores", lambda: 8)
    for name, text in {"../../../proc/self/cgroup": "0::/a/b", **cgroup_files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert system_info.count_usable_cores() == expected_count

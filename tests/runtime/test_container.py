import math
import os

import pytest

from tallygram.runtime import container, workers

VERSION_1 = "4:cpu,cpuacct:/pod/job\n3:cpuset:/\n2:memory:/pod/job\n"
VERSION_2 = "0::/pod/job\n"


def machine(root, listing, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": listing, **named}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def version_1_quota(group, microseconds):
    return {
        f"cpu/{group}/cpu.cfs_quota_us": f"{microseconds}\n",
        f"cpu/{group}/cpu.cfs_period_us": "100000\n",
    }


@pytest.mark.parametrize(
    ("listing", "files", "cores"),
    [
        (VERSION_2, {"pod/job/cpu.max": "150000 100000\n"}, 1.5),
        (VERSION_2, {"pod/job/cpu.max": "max 100000\n"}, math.inf),
        (VERSION_2, {"pod/job/cpu.max": "400000 100000\n", "pod/cpu.max": "25000 50000\n"}, 0.5),
        (VERSION_1, version_1_quota("pod/job", -1), math.inf),
        (VERSION_1, version_1_quota("pod/job", -1) | version_1_quota("pod", 200000), 2),
        # Docker lists the host's name for the group, and mounts the group as the root.
        (VERSION_1, version_1_quota(".", 300000), 3),
    ],
)
def test_the_tightest_cpu_quota_above_the_process_binds(tmp_path, listing, files, cores):
    assert container.cpu_quota(machine(tmp_path, listing, files)) == cores


def test_a_system_without_control_groups_has_no_limits(tmp_path):
    assert container.cpu_quota(tmp_path) == container.free_memory(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "threads"), [(0.1, 1), (2.5, 3), (100, 64), (math.inf, 64)])
def test_threads_follow_the_quota_unless_their_number_is_given(monkeypatch, quota, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(workers, "_cpu_quota", lambda: quota)
    assert workers.Workers.choose().count == threads
    assert workers.Workers.choose(8).count == 8

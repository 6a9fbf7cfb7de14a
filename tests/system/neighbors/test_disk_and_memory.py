"""Real processes that share a disk or memory. bench/scenes plays many more such scenes."""
import re
from pathlib import Path

import pytest

from helpers.harness import cgperf, run, value
from helpers.scenes import DISK_CULPRITS, DISK_VICTIMS, scene_of

pytestmark = pytest.mark.root
SCAN = ["size=256", "make", "block=256", "say", "scan"]
WITHOUT_WRITEBACK_TRACEPOINTS = r"""
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    const char *name = number == SYS_bpf && (int)a == BPF_RAW_TRACEPOINT_OPEN
                           ? (char *)((union bpf_attr *)b)->raw_tracepoint.name : 0;
    return name && strstr(name, "writeback_") ? errno = ENOENT, -1 : real(number, a, b, c, d, e, f);
}
"""


@pytest.fixture
def scene(cgroup, spawn):
    with scene_of(cgroup, spawn) as made:
        yield made


def about_victim(found):
    return {key[1:] for key in found if key[0] == "victim"}


@pytest.mark.parametrize("victim, culprit", [("reader", "readers"), ("log", "writers"),
                                             ("log", "dirtier")])
def test_who_holds_a_victim_up_on_a_disk_is_named_and_no_bystander(scene, victim, culprit):
    scene.start("victim", DISK_VICTIMS[victim])
    scene.add_bystanders(count=2)
    scene.start("culprit", DISK_CULPRITS[culprit])
    found = scene.findings()
    assert about_victim(found) == {("culprit", "disk")}
    assert f"the disk {scene.disk.name}:" in found["victim", "culprit", "disk"]["evidence"]


def test_a_victims_own_limit_on_the_disk_is_nobodys_fault(scene):
    scene.start("victim", ["size=16", "make", "block=64", "say", "read-direct"])
    scene.limit_reads("victim", 2000000)
    scene.add_bystanders(count=2)
    found = scene.findings(4)
    assert about_victim(found) == {("victim", "own-disk-limit")}
    own = found["victim", "victim", "own-disk-limit"]
    assert f"set on {own['victim']}: " in own["evidence"]
    assert "The limit is 2.00MB a second." in own["evidence"]


@pytest.mark.parametrize("reads", [["block=16384", "read-direct"], ["block=64", "read-uring"]],
                         ids=["longer than the run", "asynchronous"])
def test_a_limit_holds_reads_for_as_long_as_the_kernel_says(scene, reads):
    scene.start("victim", ["size=32", "make", "say", *reads])
    scene.limit_reads("victim", 1000000)
    causes, truth = scene.why_and_kernel(2)
    scene.limit_reads("victim", 10**10)
    assert float(causes["own-disk-limit", ""]["share"]) == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("direct", [True, False], ids=["direct", "cached"])
def test_a_limit_below_a_loop_device_is_found_and_its_bytes_count_once(scene, spawn, direct):
    with scene.loop_folder(direct) as folder:
        scene.limit_reads("victim", 4000000)
        scene.start("victim", ["size=64", "make", "block=64", "say", "read-direct"], folder)
        run("dd", f"if={scene.folder}/image", "iflag=nocache", "count=0")
        process_io = Path(f"/proc/{scene.processes['victim'].pid}/io")

        def read_by_task():
            return int(re.search(r"^read_bytes: (\d+)", process_io.read_text(), re.M)[1])
        finish = spawn.stat("-e", "disk-read-bytes", "-G", scene.top.child("victim"))
        before = read_by_task()
        causes, truth = scene.why_and_kernel(2)
        read = read_by_task() - before
        counted = value(finish(), "disk-read-bytes")
        scene.limit_reads("victim", 10**10)
    assert counted == pytest.approx(read, rel=0.05)
    assert float(causes["own-disk-limit", ""]["share"]) == pytest.approx(truth, abs=0.05)


@pytest.mark.parametrize("member", ["victim", "culprit"])
def test_a_loop_device_hides_nobody_from_the_disk_below(scene, member):
    with scene.loop_folder(direct=True) as folder:
        scene.start("victim", DISK_VICTIMS["reader"], folder if member == "victim" else None)
        scene.start("culprit", DISK_CULPRITS["readers"], folder if member == "culprit" else None)
        found = scene.findings(4)
    assert about_victim(found) == {("culprit", "disk")}
    assert f"the disk {scene.disk.name}:" in found["victim", "culprit", "disk"]["evidence"]


@pytest.mark.parametrize("culprit", [SCAN, ["size=76", "pause=1000", "say", "heap"]],
                         ids=["cache", "heap"])
def test_who_pushes_a_victims_pages_out_is_named_and_not_the_disk(scene, culprit):
    scene.limit_memory(128)
    scene.mapper(76)
    scene.add_bystanders(count=2)
    scene.start("culprit", culprit)
    found = scene.findings()
    assert about_victim(found) == {("culprit", "memory")}
    assert f"B on {scene.top.path}." in found["victim", "culprit", "memory"]["evidence"]


def test_memory_is_judged_where_the_disks_programs_do_not_load(scene, tmp_path, monkeypatch):
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-o", tmp_path / "old.so", "-",
        input=WITHOUT_WRITEBACK_TRACEPOINTS)
    scene.limit_memory(128)
    scene.mapper(76)
    scene.start("culprit", ["size=76", "pause=1000", "say", "heap"])
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "old.so"))
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    causes = scene.why(seconds=2)
    assert causes["disk", ""]["status"] != "ok"
    assert {culprit for (cause, culprit), row in causes.items()
            if "memory" in cause and float(row["share"]) > 0.01} == {"culprit"}


def test_thrashing_under_ones_own_limit_is_nobodys_fault(scene):
    scene.limit_memory(32, "victim")
    scene.mapper(96)
    scene.add_bystanders(count=2)
    assert about_victim(scene.findings(4)) == {("victim", "own-memory-limit")}


@pytest.mark.parametrize("access", ["map", "scan"])
def test_the_memory_that_is_said_to_be_enough_ends_the_thrashing(scene, access):
    scene.limit_memory(16, "victim")
    scene.start("victim", ["size=48", "make", "say", access])
    evidence = scene.findings(4)["victim", "victim", "own-memory-limit"]["evidence"]
    enough = float(re.search(r"About ([\d.]+)MiB would be enough", evidence)[1])
    assert 48 < enough < 3 * 48
    scene.limit_memory(round(enough), "victim")
    scene.run("victim", "cat", "victim")
    assert not about_victim(scene.findings(2))


def test_why_divides_all_of_the_victims_time(scene):
    scene.start("victim", DISK_VICTIMS["reader"])
    scene.start("culprit", DISK_CULPRITS["readers"])
    causes, truth = scene.why_and_kernel(3)
    shares = {key: float(row["share"]) for key, row in causes.items() if row["status"] == "ok"}
    on_disk = sum(share for (cause, _), share in shares.items() if cause == "disk")
    assert on_disk == pytest.approx(truth, abs=0.05)
    assert max(shares, key=shares.get) == ("disk", "culprit") and shares["running", ""] > 0
    screen = cgperf("why", scene.path("victim"), "--duration", "3s").stdout
    assert f"behind {scene.path('culprit')}" in screen and len(screen.splitlines()) <= 24
    assert f"Next: cgperf guard --protect {scene.path('victim')}" in screen


def test_guard_limits_the_culprits_disk_and_restores_it(scene, tmp_path):
    scene.start("victim", DISK_VICTIMS["reader"])
    scene.start("culprit", DISK_CULPRITS["readers"])
    guard = scene.guard(tmp_path)
    tried, kept = guard.until("try"), guard.until("keep")
    assert (kept["culprit"], kept["resource"]) == (scene.path("culprit"), "disk")
    assert kept["before"] == tried["before"] > kept["after"]
    assert scene.read_limit("culprit").read_text().startswith(scene.device)
    assert guard.end() == 0 and scene.read_limit("culprit").read_text() == ""

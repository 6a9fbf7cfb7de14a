"""Whose requests they are, and which limit holds them, whatever is stacked on the disk."""
import contextlib
import functools
import re

import pytest

from helpers import storage
from helpers.harness import run, value
from helpers.scenes import MIB, scene_of

pytestmark = pytest.mark.machines("debian-6.12")
XFS = functools.partial(storage.mounted, kind="xfs")
STACKS = {"ext4 on dm-linear on dm-crypt": [storage.encrypted, storage.linear, storage.mounted],
          "XFS": [XFS],
          "ext4 on multipath NVMe": [storage.multipath_nvme, storage.mounted],
          "ext4 on RAID 5": [storage.raid5, storage.mounted],
          "ext4 on LVM's RAID 5": [storage.lvm_raid5, storage.mounted],
          "ext4 on dm-crypt without a UUID": [functools.partial(storage.encrypted, kind=None),
                                              storage.mounted]}


@pytest.fixture
def scene_on(cgroup, spawn):
    with contextlib.ExitStack() as stack:
        def make(*layers, request_us=100):
            folder = stack.enter_context(storage.stacked(*layers, request_us=request_us))
            return stack.enter_context(scene_of(cgroup, spawn, folder))
        yield make


def io_stat(scene, key):
    """The kernel's count for the whole scene, on the device that the file system is on."""
    text = (scene.top.dir / "io.stat").read_text()
    return sum(map(int, re.findall(rf"^{scene.device} .*\b{key}=(\d+)", text, re.M)))


@pytest.mark.parametrize("stack", STACKS)
def test_bytes_are_their_owners_without_the_io_controller(scene_on, spawn, stack):
    scene = scene_on(*STACKS[stack])
    (scene.top.dir / "cgroup.subtree_control").write_text("-io -memory")
    run("dd", "if=/dev/zero", f"of={scene.folder}/data", "bs=1M", "count=2", "conv=fsync")
    names = {name: scene.top.child(name).name for name in ("reader", "direct", "cached")}
    finish = spawn.stat("-e", "disk-read-bytes,disk-write-bytes",
                        "--for-each-cgroup", ",".join(names.values()))
    scene.run("reader", "dd", "if=data", "bs=64k", "iflag=direct")
    scene.run("direct", "dd", "if=/dev/zero", "of=new", "bs=1M", "count=3", "oflag=direct")
    # On XFS this begins in the middle of a large folio.
    scene.run("cached", "dd", "if=/dev/zero", "of=data", "bs=512k", "count=2", "seek=4096",
              "oflag=seek_bytes", "conv=notrunc")
    run("sync", scene.folder / "data")
    readings = finish()
    read, direct, cached = (value(readings, f"disk-{way}-bytes", cgroup=names[name])
                            for way, name in zip(("read", "write", "write"), names))
    assert read == 2 * MIB == pytest.approx(io_stat(scene, "rbytes"), rel=0.05)
    parity = 1.5 if "RAID" in stack else 1
    assert (direct, cached) == pytest.approx((3 * MIB * parity, MIB * parity), rel=0.1)
    assert io_stat(scene, "wbytes") >= 3 * MIB


@pytest.mark.parametrize("layer", [storage.linear, storage.multipath_nvme])
def test_a_limit_above_the_requests_is_found(scene_on, layer):
    scene = scene_on(layer, storage.mounted)
    scene.start("victim", ["size=2", "make", "say", "read-direct"])
    scene.read_limit("victim").write_text(f"{scene.device} riops=20")
    causes, truth = scene.why_and_kernel(2)
    held = causes["own-disk-limit", ""]
    assert float(held["share"]) == pytest.approx(truth, abs=0.05)
    assert f"the disk {scene.disk.name}, set on {scene.path('victim')}:" in held["evidence"]


def test_a_writer_behind_dm_crypt_is_named_with_the_device_that_can_limit_it(scene_on):
    scene = scene_on(storage.encrypted, storage.mounted, request_us=5000)
    scene.start("victim", ["size=1", "make", "pause=1000", "say", "read-direct"])
    scene.start("culprit", ["size=1", "make", "block=16", "say", "jobs=8", "write-direct"])
    found = scene.findings(3)
    assert {key[1:] for key in found if key[0] == "victim"} == {("culprit", "disk")}
    assert f"the disk {scene.disk.name}:" in found["victim", "culprit", "disk"]["evidence"]

"""Disks and what is stacked on them, for the lab's debian-6.12 machine.

Each function is a context manager that takes the path of a device and gives the next layer's. The
disk lives in the guest's memory and runs by the guest's clock, so the host cannot slow it.
"""
import contextlib
import itertools
import os
import tempfile
from pathlib import Path

from helpers.harness import run, wait_until

CONFIGFS = Path("/sys/kernel/config")
_numbers = itertools.count()


def _load(*modules):
    run("modprobe", "--all", *modules)
    if not os.path.ismount(CONFIGFS):
        run("mount", "-t", "configfs", "none", CONFIGFS)


@contextlib.contextmanager
def _configured(folder, **settings):
    folder.mkdir()
    try:
        for name, setting in settings.items():
            (folder / name).write_text(str(setting))
        yield folder
    finally:
        folder.rmdir()


@contextlib.contextmanager
def disk(mib=320, request_us=1000, depth=1):
    """It serves `depth` requests at a time. The default size is the least that XFS takes."""
    run("modprobe", "null_blk", "nr_devices=0")
    _load("configfs")
    name = f"disk{next(_numbers)}"
    with _configured(CONFIGFS / "nullb" / name, size=mib, memory_backed=1, irqmode=2,
                     completion_nsec=request_us * 1000, hw_queue_depth=depth, submit_queues=1,
                     power=1):
        yield Path("/dev") / name


@contextlib.contextmanager
def _mapped(device, target, kind, sectors=None):
    """`kind` begins the UUID, and may be None for no UUID."""
    name = f"mapped{next(_numbers)}"
    sectors = sectors or (Path("/sys/class/block") / device.name / "size").read_text().strip()
    run("dmsetup", "--noudevsync", "create", name, *(["--uuid", f"{kind}-{name}"] if kind else []),
        "--table", f"0 {sectors} {target}")
    try:
        minor = run("dmsetup", "info", "-c", "--noheadings", "-o", "minor", name).stdout.strip()
        yield Path(f"/dev/dm-{minor}")
    finally:
        run("dmsetup", "--noudevsync", "remove", "--retry", name)


def linear(device):
    """What LVM makes of a plain logical volume."""
    _load("dm-mod")
    return _mapped(device, f"linear {device} 0", "LVM")


def encrypted(device, kind="CRYPT"):
    """What cryptsetup makes."""
    _load("dm-crypt", "aesni-intel")
    return _mapped(device, f"crypt aes-xts-plain64 {bytes(range(32)).hex()} 0 {device} 0", kind)


@contextlib.contextmanager
def lvm_raid5(device):
    """What LVM makes of a RAID 5 volume on that disk and two more, without its metadata."""
    _load("dm-raid")
    with contextlib.ExitStack() as stack:
        disks = [device, *(stack.enter_context(disk(request_us=100)) for _ in range(2))]
        images = " ".join(f"- {stack.enter_context(linear(member))}" for member in disks)
        yield stack.enter_context(_mapped(device, f"raid raid5_ls 2 128 nosync 3 {images}", "LVM",
                                          sectors=128 << 10))


@contextlib.contextmanager
def raid5(device):
    """An array of that disk and two more."""
    _load("raid456")
    name = f"md{next(_numbers)}"
    Path("/sys/module/md_mod/parameters/new_array").write_text(name)
    array = Path("/sys/block") / name / "md"
    settings = {"metadata_version": "none", "level": "raid5", "raid_disks": 3, "layout": 2,
                "chunk_size": 64 << 10, "component_size": 32 << 10, "resync_start": "none"}
    with disk(request_us=100) as second, disk(request_us=100) as third:
        for key, setting in settings.items():
            (array / key).write_text(str(setting))
        for slot, member in enumerate((device, second, third)):
            (array / "new_dev").write_text(Path(f"/sys/block/{member.name}/dev").read_text())
            (array / f"dev-{member.name}/slot").write_text(str(slot))
        (array / "array_state").write_text("active")
        try:
            yield Path("/dev") / name
        finally:
            (array / "array_state").write_text("clear")


@contextlib.contextmanager
def multipath_nvme(device, paths=2):
    """An NVMe namespace whose requests go to hidden disks, one for each path."""
    _load("nvme-loop")
    name, target = f"nvme{next(_numbers)}", CONFIGFS / "nvmet"
    with contextlib.ExitStack() as stack:
        subsystem = stack.enter_context(_configured(target / "subsystems" / name,
                                                    attr_allow_any_host=1))
        # Unbuffered, the target would submit the host side's own pages again, on this machine.
        stack.enter_context(_configured(subsystem / "namespaces/1", device_path=device,
                                        buffered_io=1, enable=1))
        port = stack.enter_context(_configured(target / "ports" / str(next(_numbers)),
                                               addr_trtype="loop"))
        (port / "subsystems" / name).symlink_to(subsystem)
        stack.callback((port / "subsystems" / name).unlink)
        for _ in range(paths):
            with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
                fabrics.write(f"transport=loop,nqn={name},duplicate_connect".encode())
                instance = fabrics.read(100).decode().partition(",")[0].removeprefix("instance=")
            controller = Path(f"/sys/class/nvme/nvme{instance}")
            stack.callback((controller / "delete_controller").write_text, "1")
            wait_until(lambda: list(controller.glob("nvme*c*n1")))
        host_side, = Path("/sys/class/nvme-subsystem").glob(f"*/{controller.name}")
        visible, = wait_until(lambda: list(host_side.parent.glob("nvme*n1")))
        wait_until((Path("/dev") / visible.name).exists)
        yield Path("/dev") / visible.name


@contextlib.contextmanager
def mounted(device, kind="ext4", options="defaults"):
    """Gives the folder of a new file system, "ext4" or "xfs", with the defaults of a large disk."""
    making = {"ext4": ["-T", "default", "-E", "lazy_itable_init=0,lazy_journal_init=1"], "xfs": []}
    run(f"mkfs.{kind}", "-q", *making[kind], device)
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        run("mount", "-t", kind, "-o", options, device, folder)
        try:
            yield Path(folder)
        finally:
            run("umount", folder)


@contextlib.contextmanager
def swap(device):
    run("mkswap", device)
    run("swapon", device)
    try:
        yield device
    finally:
        run("swapoff", device)


@contextlib.contextmanager
def stacked(*layers, **disk_options):
    """stacked(encrypted, linear, mounted) gives a folder on a new disk, through those layers."""
    with contextlib.ExitStack() as stack:
        top = stack.enter_context(disk(**disk_options))
        for layer in layers:
            top = stack.enter_context(layer(top))
        yield top

"""cgperf noise with NMIs, which the guest's kernel sends when it is asked for backtraces."""
from pathlib import Path

from helpers.harness import cgperf, rows


def nmis(cpu):
    lines = Path("/proc/interrupts").read_text().splitlines()
    return next(int(line.split()[1 + cpu]) for line in lines if line.split()[0] == "NMI:")


def test_nmis_are_counted_as_the_kernel_counts_them():
    """The CPU that asks for the backtraces gets no NMI, so the shell is kept off CPU 2."""
    before = nmis(2)
    found = rows(cgperf("noise", "-C", 2, "--format", "csv", "--", "taskset", "-c", 0, "sh", "-c",
                        "for i in 1 2 3; do echo l >/proc/sysrq-trigger; done").stdout)
    (nmi,) = [row for row in found if row["source"] == "nmi_cpu_backtrace_handler"]
    assert nmi["kind"] == "nmi" and int(nmi["count"]) == nmis(2) - before == 3
    assert 0 < float(nmi["max"]) < float(nmi["total"])

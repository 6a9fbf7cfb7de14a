"""Counts per cgroup against the kernel's own accounting, on both engines."""
import os
import signal
import statistics
import time
from pathlib import Path

import pytest

from helpers.harness import (CGPERF, CPUS, ENGINES, WORK, cgperf, leeway, rows, run, stat, value,
                             wait_until)

pytestmark = pytest.mark.root
both = pytest.mark.parametrize("engine", ENGINES)
PAGES = 20000


def each(*cgroups):
    return ["--for-each-cgroup", ",".join(map(str, cgroups))]


def about(faults, *readings):
    """Within 1%, and within what the readings' coverage says is estimated."""
    return pytest.approx(faults, abs=0.01 * faults + sum(
        leeway(max(faults, float(row["value"])), row["coverage"]) for row in readings))


def stolen_ms():
    """perf's clocks run on while a hypervisor has the CPU; cpu.stat does not."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return (ticks + 1) * 1000 / os.sysconf("SC_CLK_TCK")


def agrees(counted, truth, stolen):
    return truth * 0.97 <= counted <= truth * 1.03 + stolen


@both
def test_fresh_pages_are_page_faults(engine, cgroup, spawn):
    toucher, other = cgroup.child("toucher"), cgroup.child("other")
    finish = spawn.stat("--engine", engine, "-e", "page-faults", *each(toucher, other))
    run(WORK, toucher.join, f"touch={PAGES}")
    run(WORK, other.join, "touch=0")
    readings = finish()
    extra = value(readings, "page-faults", cgroup=toucher) - value(readings, "page-faults",
                                                                   cgroup=other)
    assert extra == about(PAGES, *readings)


@both
def test_time_and_switches_agree_with_the_kernel(engine, cgroup, spawn):
    worker = spawn.work(cgroup.join, "say", "wait", "spin=600", "naps=200", "say", "wait")

    def switches():
        status = Path(f"/proc/{worker.pid}/status").read_text()
        return sum(int(line.split()[1]) for line in status.splitlines() if "ctxt_switches" in line)
    wait_until(lambda: Path(f"/proc/{worker.pid}/stat").read_text().split()[2] == "S")
    finish = spawn.stat("--engine", engine, "-e", "cpu-clock,task-clock,cs", "-G", cgroup)
    before, switched, stolen = cgroup.cpu_ms(), switches(), stolen_ms()
    print(file=worker.stdin, flush=True)
    worker.stdout.readline()
    readings = finish()
    for clock in ("cpu-clock", "task-clock"):
        assert agrees(value(readings, clock), cgroup.cpu_ms() - before, stolen_ms() - stolen + 10)
    assert value(readings, "cs") == pytest.approx(switches() - switched, abs=2)


@both
@pytest.mark.parametrize("mover", ["itself", "another"])
def test_what_ran_before_a_move_stays_with_the_old_cgroup(engine, mover, cgroup, spawn):
    old, new = cgroup.child("old"), cgroup.child("new")
    stolen = stolen_ms()
    finish = spawn.stat("--engine", engine, "-e", "cpu-clock", *each(old, new))
    move = [new.join] if mover == "itself" else []
    worker = spawn.work(f"cpu={CPUS[-1]}", old.join, "spin=500", "say", *move, "spin=700")
    if mover == "another":
        new.add(worker.pid)
    worker.wait()
    readings = finish()
    for place in (old, new):
        assert agrees(value(readings, "cpu-clock", cgroup=place), place.cpu_ms(),
                      stolen_ms() - stolen + 10)


def test_counts_that_are_divided_by_estimate_say_so(cgroup, spawn):
    """A task that is moved as it runs is divided as at a switch that the kernel left untraced."""
    old, new = cgroup.child("old"), cgroup.child("new")
    finish = spawn.stat("--engine", "bpf", "-e", "page-faults,cpu-clock", *each(cgroup, old, new))
    finish.process.send_signal(signal.SIGSTOP)
    os.sched_setaffinity(0, [CPUS[0]])
    try:
        worker = spawn.work(f"cpu={CPUS[-1]}", old.join, "say", "churn=300")
        time.sleep(0.1)
        new.add(worker.pid)
        worker.wait()
    finally:
        os.sched_setaffinity(0, CPUS)
    finish.process.send_signal(signal.SIGCONT)
    coverage = {(row["cgroup"], row["event"]): float(row["coverage"]) for row in finish()}
    for side in (old, new):
        assert 0 < coverage[side.name, "page-faults"] < coverage[side.name, "cpu-clock"] == 1
        assert coverage[side.name, "page-faults"] < coverage[cgroup.name, "page-faults"]
    assert coverage[cgroup.name, "page-faults"] == pytest.approx(1, abs=0.01)


def test_a_move_is_dated_even_if_cgperf_hears_of_it_late(cgroup, spawn):
    old, new = cgroup.child("old"), cgroup.child("new")
    stolen = stolen_ms()
    finish = spawn.stat("--engine", "bpf", "-e", "cpu-clock", *each(old, new))
    finish.process.send_signal(signal.SIGSTOP)
    worker = spawn.work(f"cpu={CPUS[-1]}", old.join, "spin=400", "say", "spin=600")
    new.add(worker.pid)
    worker.wait()
    finish.process.send_signal(signal.SIGCONT)
    readings = finish()
    for place in (old, new):
        assert agrees(value(readings, "cpu-clock", cgroup=place), place.cpu_ms(),
                      stolen_ms() - stolen + 10)


@both
def test_every_event_of_an_idle_cgroup_is_an_ok_zero(engine, cgroup, spawn):
    spawn.work("say", "busy=2000")
    readings = stat("--engine", engine, "-e", "cpu-clock,page-faults,cs", "-G", cgroup,
                    "--duration", "200ms")
    assert [(r["cgroup"], r["value"], r["status"], r["coverage"]) for r in readings] == \
        [(cgroup.name, "0", "ok", "1")] * 3


@both
def test_a_parent_is_its_children_plus_its_own_tasks(engine, cgroup, spawn):
    one, deep = cgroup.child("one"), cgroup.child("two/deep")
    finish = spawn.stat("--engine", engine, "-e", "page-faults",
                        *each(cgroup, one, f"{cgroup}/two"))
    for place, pages in ((cgroup, 4000), (one, 8000), (deep, 16000)):
        run(WORK, place.join, f"touch={pages}")
    readings = finish()
    parent, first, second = (float(row["value"]) for row in readings)
    assert (first, second) == (about(8000, readings[1]), about(16000, readings[2]))
    assert parent - first - second == about(4000, *readings)


@both
def test_the_root_leaves_out_idle_time_as_its_cpu_stat_does(engine, spawn):
    def busy_ms():
        ticks = [int(n) for n in Path("/proc/stat").read_text().split()[1:9]]
        return time.monotonic() * 1000 * os.cpu_count() - sum(ticks[3:5]) * 10
    finish = spawn.stat("--engine", engine, "-e", "cpu-clock", "-G", "/")
    before = busy_ms()
    run(WORK, "spin=500", "sleep=500")
    busy = busy_ms() - before
    assert value(finish(), "cpu-clock") == pytest.approx(busy, rel=0.1, abs=30 * os.cpu_count())


def test_counts_beside_hogs_are_as_right_as_their_coverage_says(cgroup, spawn):
    """With no idle CPU, a task that the kernel does not trace must take one from the workload."""
    for cpu in CPUS:
        spawn.work(f"cpu={cpu}", "say", "busy=60000")
    places = [cgroup.child(f"c{i}") for i in range(16)]
    finish = spawn.stat("--engine", "bpf", "-e", "page-faults", *each(*places))
    for place in places:
        run(WORK, place.join, f"touch={PAGES}")
    readings = finish()
    assert [float(row["value"]) for row in readings] == [about(PAGES, row) for row in readings]
    assert statistics.median(float(row["coverage"]) for row in readings) == 1


def test_short_lived_cgroups_all_appear(cgroup, spawn):
    """Some kernels leave a switch untraced now and then. A count is exact, or says it is not."""
    finish = spawn.stat("--engine", "bpf", "-e", "page-faults,cpu-clock", "--all-cgroups")
    for i in range(200):
        brief = cgroup.child(f"brief{i}")
        run(WORK, brief.join, "touch=500", "sleep=18")
        brief.dir.rmdir()
    readings = finish()
    faults = [value(readings, "page-faults", cgroup=f"{cgroup.path}/brief{i}") for i in range(200)]
    coverage = {row["cgroup"]: float(row["coverage"]) for row in readings
                if row["event"] == "page-faults"}
    exact = [count for i, count in enumerate(faults) if coverage[f"{cgroup.path}/brief{i}"] == 1]
    assert len(exact) >= 180 and 500 <= min(exact) and max(exact) < 550
    assert value(readings, "page-faults", cgroup=cgroup.path) == pytest.approx(sum(faults), abs=20)


@both
def test_later_cgroups_join_and_a_reused_path_is_a_new_cgroup(engine, cgroup, spawn):
    process = spawn(CGPERF, "stat", "--engine", engine, "-e", "page-faults", "-I", "50",
                    "--summary", "--format", "csv", "--for-each-cgroup", f"^{cgroup}(/.*)?$")
    lines = [process.stdout.readline()]

    def next_interval():
        """The cgroups of the next interval. Each begins with the parent."""
        names = []
        while True:
            lines.append(process.stdout.readline())
            if lines[-1].split(",")[2] == cgroup.path:
                return names
            names.append(lines[-1].split(",")[2])
    for pages in (3000, 5000):
        again = cgroup.child("again")
        wait_until(lambda: again.path in next_interval())
        run(WORK, again.join, f"touch={pages}")
        again.dir.rmdir()
        wait_until(lambda: again.path not in next_interval())
    process.terminate()
    totals = [row for row in rows("".join(lines) + process.stdout.read()) if not row["time"]]
    assert [row["cgroup"] for row in totals] == [cgroup.path, again.path, again.path]
    assert [float(row["value"]) for row in totals] == list(map(about, [8000, 3000, 5000], totals))


@both
def test_the_run_ends_with_totals_when_the_last_named_cgroup_is_gone(engine, cgroup, spawn):
    doomed = cgroup.child("doomed")
    process = spawn(CGPERF, "stat", "--engine", engine, "-e", "page-faults", "-G", doomed, "-I",
                    "20", "--summary", "--format", "csv")
    header = process.stdout.readline()
    run(WORK, doomed.join, "touch=3000")
    doomed.dir.rmdir()
    readings = rows(header + process.stdout.read())
    assert process.wait() == 0
    assert value(readings, "page-faults", time="") == about(3000, readings[-1])


@both
def test_a_split_adds_up_and_follows_the_cpu(engine, cgroup, spawn):
    split = spawn.stat("--engine", engine, "-e", "page-faults", "-G", cgroup, "-A")
    only = spawn.stat("--engine", engine, "-e", "page-faults", "-G", cgroup, "-C", CPUS[0])
    run(WORK, f"cpu={CPUS[0]}", cgroup.join, "touch=3000", f"cpu={CPUS[-1]}", "touch=9000")
    readings = split()
    assert value(readings, "page-faults", scope=f"CPU{CPUS[0]}") == pytest.approx(3000, rel=0.01)
    assert value(readings, "page-faults", scope=f"CPU{CPUS[-1]}") == pytest.approx(9000, rel=0.01)
    assert value(only(), "page-faults") == pytest.approx(3000, rel=0.01)


def test_the_engines_agree_on_tracepoints_and_other_pmus(cgroup, spawn):
    events = "syscalls:sys_enter_clock_nanosleep,msr/tsc/,cgroup-switches,minor-faults"
    runs = [spawn.stat("--engine", engine, "-e", events, "-G", cgroup) for engine in ENGINES]
    run(WORK, cgroup.join, "naps=50", "spin=300", "touch=5000")
    bpf, kernel = (finish() for finish in runs)
    assert value(bpf, "syscalls:sys_enter_clock_nanosleep") == 50
    for event in events.split(","):
        assert value(bpf, event) == pytest.approx(value(kernel, event), rel=0.03, abs=3), event


def test_descriptors_do_not_grow_with_the_cgroups(cgroup):
    for i in range(1000):
        cgroup.child(f"c{i}")
    done = cgperf("stat", "--engine", "bpf", "--for-each-cgroup", f"^{cgroup}/", "-x,", "--",
                  "sh", "-c", "ls /proc/$PPID/fd | wc -l")
    assert int(done.stdout) <= 64
    assert done.stderr.count(",page-faults,") == 1000


def test_the_kernel_engine_states_the_descriptors_it_needs(cgroup):
    names = each(*(cgroup.child(f"c{i}") for i in range(100)))
    command = [CGPERF, "stat", "--engine", "kernel", "-e", "cs,faults", *names, "true"]
    needed = 100 * 2 * os.cpu_count() + 32
    refusal = run("prlimit", "--nofile=100:100", *command, status=1).stderr
    assert refusal.count("\n") == 1 and f"ulimit -n {needed}" in refusal
    run("prlimit", f"--nofile=100:{needed}", *command)


def test_more_cgroups_than_a_table_holds_lose_nothing(cgroup, spawn):
    """64 counters leave a table so few slots that it overflows."""
    count = 6000
    events = ",".join(["page-faults"] + [f"software/config=9,config1={i}/" for i in range(63)])
    places = [cgroup.child(f"c{i}") for i in range(count)]
    finish = spawn.stat("--engine", "bpf", "-e", events, *each(cgroup, places[0], places[-1]))
    for first in range(0, count, 2000):
        run(WORK, f"cpu={CPUS[0]}",
            *(step for place in places[first:first + 2000] for step in (place.join, "touch=10")))
    readings = finish()
    assert "dropped" not in finish.notes
    assert value(readings, "page-faults", cgroup=cgroup) == pytest.approx(10 * count, rel=0.01)


def test_cgroups_past_the_depth_limit_get_no_rows(cgroup):
    cgroup.child("/".join(["d"] * 130))
    done = cgperf("stat", "-e", "cs", "--for-each-cgroup", f"^{cgroup}", "--format", "csv",
                  "--duration", "10ms")
    assert "get no rows" in done.stderr and "128 levels" in done.stderr
    assert len(rows(done.stdout)) == 128


@both
@pytest.mark.parametrize("made", ["before", "meanwhile"])
@pytest.mark.parametrize("names", [["d"] * 130, ["n" * 250] * 20], ids=["deep", "long"])
def test_a_cgroup_past_the_limits_counts_in_its_ancestors(engine, made, names, cgroup, spawn):
    """Each step is relative, as no path may be that long."""
    def descend(last):
        run("bash", "-ec", f'for name; do mkdir -p $name; cd -P $name; done; {last}', "-", *names,
            cwd=cgroup.dir)
    try:
        if made == "before":
            descend(":")
        finish = spawn.stat("--engine", engine, "-e", "page-faults", "-G", cgroup)
        descend(f"exec {WORK} join=. touch={PAGES}")
        readings = finish()
        assert value(readings, "page-faults") == about(PAGES, *readings)
    finally:
        run("find", cgroup.dir, "-mindepth", 1, "-depth", "-type", "d", "-delete")


def test_cgroups_that_come_and_go_unheard_count_in_their_ancestors(cgroup, spawn):
    app, churn = cgroup.child("app"), cgroup.child("churn")
    finish = spawn.stat("--engine", "bpf", "-e", "page-faults", *each(app, churn))
    finish.process.send_signal(signal.SIGSTOP)
    for _ in range(4000):  # more than the ring holds
        churn.child("x" * 250).dir.rmdir()
    job = app.child("job" * 80)
    run(WORK, job.join, f"touch={PAGES}")
    job.dir.rmdir()
    finish.process.send_signal(signal.SIGCONT)
    readings = finish()
    assert "missed" in finish.notes
    assert value(readings, "page-faults", cgroup=app) == about(PAGES, readings[0])
    # The slice in which the job moved itself found no room either, and may be anybody's.
    assert (readings[1]["status"], readings[1]["coverage"]) == ("not-counted", "0")


def test_totals_of_ended_cgroups_do_not_pile_up(cgroup, spawn, tmp_path):
    log = tmp_path / "log.csv"
    process = spawn(CGPERF, "stat", "-e", "cs", "-I", "20", "--summary", "--format", "csv", "-o",
                    log, "--engine", "bpf", "--for-each-cgroup", f"^{cgroup}(/.*)?$")
    wait_until(lambda: log.exists() and log.stat().st_size)

    def totals():
        return [row["cgroup"] for row in rows(log.read_text()) if not row["time"]]
    for i in range(2500):
        cgroup.child(f"c{i}").dir.rmdir()
    wait_until(lambda: len(totals()) > 2500 - 1024)
    process.terminate()
    assert process.wait() == 0
    assert sorted(totals()) == sorted([cgroup.path, *(f"{cgroup.path}/c{i}" for i in range(2500))])

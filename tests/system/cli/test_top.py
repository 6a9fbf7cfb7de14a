"""cgperf top: its figures in batches, and its screen in tmux."""
import itertools
import json
import os
import re
import signal
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest

from helpers.cgroup_files import controlled
from helpers.harness import CGPERF, CPUS, ENGINES, WORK, cgperf, rows, run, wait_until
from helpers.podman import Containers
from helpers.tmux import Terminal

QUICK = ["-I", "100"]


@pytest.fixture
def terminal(tmp_path):
    opened = Terminal(tmp_path / "tmux")
    yield opened
    opened.close()


@pytest.fixture
def zoo(cgroup, spawn):
    """The options that select three cgroups: one spins, one faults, and one is idle."""
    spawn.work(cgroup.child("spins").join, f"cpu={CPUS[0]}", "say", "busy=60000")
    spawn.work(cgroup.child("faults").join, f"cpu={CPUS[-1]}", "say",
               *["touch=500", "sleep=20"] * 2000)
    spawn.work(cgroup.child("idle").join, "say", "wait")
    return ["--for-each-cgroup", f"^{cgroup}(/|$)", *QUICK]


def names(screen):
    """The last steps of the names in the table."""
    lines = itertools.takewhile(str.strip, screen.splitlines()[3:-2])
    return [re.split("[/─]", line[2:].split()[0])[-1] for line in lines if line[2:].strip()]


def order(*expected):
    return lambda screen: [name for name in names(screen) if name in expected] == list(expected)


def selected(name):
    return lambda screen: screen.splitlines()[-2].endswith(name)


def stolen_ms():
    """What the hypervisor took: perf's clock runs on meanwhile, and cpu.stat does not."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 / os.sysconf("SC_CLK_TCK")


def sums(records, key):
    """A rate, added up over the intervals."""
    times = [0] + [record["time"] for record in records]
    return sum(record[key] * (record["time"] - start) for record, start in zip(records, times))


@pytest.mark.parametrize("source", [*ENGINES, "files"])
def test_figures_agree_with_the_kernel(cgroup, spawn, unprivileged, source):
    work = spawn.work(cgroup.join, "say", "wait", "touch=20000", "spin=300", "say", "wait")
    command = [*unprivileged, "top"] if source == "files" else [CGPERF, "top", "--engine", source]
    top = spawn(*command, "-G", cgroup, "--format", "json", "-I", "200")
    first = top.stdout.readline()
    before, stolen = cgroup.cpu_ms(), stolen_ms()
    print(file=work.stdin, flush=True)
    work.stdout.readline()
    top.send_signal(signal.SIGINT)
    records = [json.loads(line) for line in [first, *top.stdout]]
    assert top.wait(30) == 0
    used = cgroup.cpu_ms() - before
    assert 0.95 * used < 1000 * sums(records, "cpu") < 1.05 * used + stolen_ms() - stolen
    if source == "files":
        assert "CAP_PERFMON" in top.stderr.read()
        assert all(record["switches"] is None and record["ipc"] is None for record in records)
    else:
        assert sums(records, "faults") == pytest.approx(20000, rel=0.05)


@pytest.mark.parametrize("root", [True, False])
def test_throttling_pressure_and_memory_are_shown_to_everyone(cgroup, spawn, unprivileged, root):
    with controlled(cgroup) as limited:
        limited.limit_cpu()
        began = datetime.now(timezone.utc)
        top = spawn(*([CGPERF] if root else unprivileged), "top", "-G", cgroup, "--format", "json",
                    *QUICK)
        first = top.stdout.readline()
        run(WORK, *limited.joins, f"cpu={CPUS[0]}", "touch=2000", "threads=2", "spin=40")
        top.send_signal(signal.SIGINT)
        records = [json.loads(line) for line in [first, *top.stdout]]
        truth = limited.events()
    for key in ("system", "throttled", "pressure"):
        # `time` has three decimals.
        assert 1000 * sums(records, key) == pytest.approx(truth[f"cpu-{key}"], rel=0.1, abs=10)
    assert records[-1]["memory"] == pytest.approx(truth["memory-usage"], abs=1 << 20)
    assert began < datetime.fromisoformat(records[0]["timestamp"]) < datetime.now(timezone.utc)


def test_batch_sorts_filters_and_draws_a_tree(cgroup, zoo):
    def paths(*options):
        output = cgperf("top", *zoo, "-n", "1", "-I", "500", "--format", "csv", *options).stdout
        return [row["cgroup"].removeprefix(cgroup.path) for row in rows(output)]

    assert paths("--filter", f"{cgroup}/") == ["/spins", "/faults", "/idle"]
    assert paths("--sort", "name", "--reverse") == ["/spins", "/idle", "/faults", ""]
    assert paths("--filter", "IDLE", "--tree") == ["", "/idle"]
    table = cgperf("top", *zoo, "-n", "2", "--tree", "--sort", "name").stdout
    assert "\033" not in table and table.count("NAME") == 2
    assert re.findall(r"^\S-\w+", table, re.M) == ["|-faults", "|-idle", "`-spins"] * 2


@pytest.mark.parametrize("source", ["monitor", "files"])
def test_it_ends_when_the_named_target_is_gone(cgroup, spawn, unprivileged, source):
    child = cgroup.child("brief")
    top = spawn(*(unprivileged if source == "files" else [CGPERF]), "top", "-G", child, *QUICK)
    assert top.stdout.readline()
    child.remove()
    top.communicate(timeout=30)
    assert top.returncode == 0


def test_failures_are_one_line(cgroup, unprivileged):
    assert "choose name, " in cgperf("top", "--sort", "colour", status=2).stderr
    assert "no cgroup" in run(*unprivileged, "top", "-G", f"{cgroup}/x", status=1).stderr
    assert "CAP_PERFMON" in run(*unprivileged, "top", "--engine", "bpf", status=1).stderr
    full = cgperf("top", "-G", cgroup, *QUICK, "-o", "/dev/full", status=1).stderr
    assert full.splitlines()[-1] == "cgperf: cannot write to /dev/full: No space left on device"
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([CGPERF, "top", "-G", cgroup.name, *QUICK], stdout=writer,
                          stderr=subprocess.DEVNULL, timeout=30).returncode == 1
    os.close(writer)


def test_sort_filter_tree_pause_and_help(terminal, zoo, cgroup):
    terminal.start(CGPERF, "top", *zoo)
    terminal.wait_for(order("spins", "faults", "idle"))
    terminal.wait_for(re.compile(r"NAME +CPU% .*CSW/s .*FLT/s .*HISTORY").search)
    terminal.wait_for(re.compile(r"spins .*[▂-█]{5}").search)

    terminal.press("Left")
    terminal.wait_for("by name", order("faults", "idle", "spins"))
    terminal.press("r")
    terminal.wait_for(order("spins", "idle", "faults"))
    terminal.press("r", "Left")
    while "by FLT/s" not in (screen := terminal.wait_for(lambda now: "by name" not in now)):
        title = re.search(r" by \S+", screen)[0]
        terminal.press("Left")
        assert "by name" not in terminal.wait_for(lambda now: title not in now)
    terminal.wait_for("by FLT/s", order("faults", "spins"))

    terminal.press("/", "qidlx", "BSpace", "C-u", "idl", "Enter")
    terminal.wait_for(lambda screen: names(screen) == ["idle"])
    terminal.press("t")
    terminal.wait_for("└─idle", lambda screen: names(screen) == [cgroup.name, "idle"])
    terminal.press("Escape")
    terminal.wait_for("├─faults")

    terminal.press("Space")
    paused = terminal.wait_for("PAUSED", "go on")
    cgroup.child("later")
    cgperf("top", *zoo, "-n", "3")
    assert terminal.screen() == paused
    terminal.press("p")
    terminal.wait_for("later")

    terminal.press("?")
    terminal.wait_for("context switches a second")
    terminal.press("q")
    terminal.wait_for("NAME")
    terminal.press("q")
    terminal.wait_for("status 0 restored")


def test_the_top_down_view_comes_and_goes(terminal, zoo, unprivileged):
    terminal.start(CGPERF, "top", *zoo)
    terminal.wait_for("CSW/s", order("spins", "idle"))
    terminal.press("d")
    terminal.wait_for(lambda screen: "CSW/s" not in screen, order("spins", "idle"))
    terminal.press("d")
    terminal.wait_for("CSW/s", order("spins", "idle"))
    terminal.press("q")
    terminal.wait_for("status 0")

    terminal.start(*unprivileged, "top", *zoo)
    terminal.wait_for("reading the cgroup files", order("spins", "idle"))
    terminal.press("d")
    terminal.wait_for("no permission", order("spins", "idle"))


def test_a_quiet_cgroups_files_are_read_as_soon_as_it_is_busy(terminal, cgroup, spawn):
    worker = spawn.work(cgroup.join, "say", "wait", "churn=60000")

    def figures(screen):
        lines = [line.split() for line in screen.splitlines()[2:4]]
        return dict(zip(*lines)) if len(lines) == 2 else {}
    terminal.resize(160, 24)
    terminal.start(CGPERF, "top", "-G", cgroup, "-I", "300")
    terminal.wait_for(lambda screen: figures(screen).get("SYS%") == "0.0")
    print(file=worker.stdin, flush=True)
    first = figures(terminal.wait_for(lambda screen: float(figures(screen).get("CPU%", 0)) > 20))
    assert float(first["SYS%"]) > float(first["CPU%"]) / 3


def test_scrolling_and_resizing(terminal, cgroup):
    for i in range(60):
        cgroup.child(f"c{i}")
    terminal.start(CGPERF, "top", "--for-each-cgroup", f"^{cgroup}/", *QUICK)
    terminal.wait_for("60 cgroups", lambda screen: names(screen) == [f"c{i}" for i in range(19)])
    terminal.press("End", "Up")
    terminal.wait_for(selected("/c58"))
    cgroup.child("a-first")
    terminal.wait_for("61 cgroups", selected("/c58"))

    for width, height in ((1, 1), (20, 5), (3, 40), (40, 10)):
        terminal.resize(width, height)
        terminal.press("?", "Down", "x")
    terminal.wait_for(lambda screen: "CPU%" in screen and screen.splitlines()[9].startswith("? he"))
    terminal.resize(150, 70)
    terminal.wait_for("MIG/s", lambda screen: len(names(screen)) == 61)


@pytest.mark.parametrize("root", [True, False])
def test_containers_cgroups_and_processes(terminal, cgroup, unprivileged, root):
    with Containers() as containers:
        web = containers.start("web", "sh", "-c", "sleep 600 & yes >/dev/null")
        name = web.name if root else web.id[:12]
        terminal.resize(160, 24)
        terminal.start(*([CGPERF] if root else [*unprivileged, "top", *QUICK]))
        assert cgroup.name not in terminal.wait_for(name, web.image if root else "MEMORY")

        terminal.press("/", name, "Enter", "Enter")
        terminal.wait_for(re.compile(r"yes +\d+ +[1-9]").search)
        pids = (web.dir / "cgroup.procs").read_text().split()
        terminal.wait_for(f"{len(pids)} processes", *(f" {pid} " for pid in pids))
        terminal.press("Escape")
        terminal.wait_for("filter: " + name)
        terminal.press("C-?", "c", "/", cgroup.name, "Enter")
        terminal.wait_for(lambda screen: names(screen) == [cgroup.name])
        terminal.press("c")
        terminal.wait_for("0 containers")


def test_without_containers_it_shows_cgroups_until_one_starts(terminal, cgroup):
    cgroup.child("plain")
    # In there, the test's cgroup is the only one.
    alone = ["sh", "-c", f'echo $$ >{cgroup.dir}/cgroup.procs; exec "$@"', "sh",
             "unshare", "--cgroup", "--mount", "sh", "-ec",
             'umount -lR /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; exec "$@"', "sh"]
    terminal.start(*alone, CGPERF, "top", *QUICK)
    terminal.wait_for("no containers", "/plain")
    container = cgroup.child(f"docker-{'ab' * 32}.scope")
    terminal.wait_for("1 container ", lambda screen: names(screen) == ["ab" * 6])
    container.remove()
    terminal.wait_for("/plain")


def test_victims_and_culprits_are_marked(terminal, cgroup, spawn):
    spawn.work(cgroup.child("victim").join, f"cpu={CPUS[0]}", "say",
               *["spin=2", "sleep=4"] * 5000)
    spawn.work(cgroup.child("hog").join, f"cpu={CPUS[0]}", "say", "threads=8", "busy=40000")
    terminal.start(CGPERF, "top", "--for-each-cgroup", f"^{cgroup}/", "-I", "500")
    terminal.wait_for(re.compile(r"^C .*/hog .*\nV .*/victim ", re.M).search,
                      lambda screen: "/victim" in "".join(screen.splitlines()[-4:]))


@pytest.mark.parametrize("number, status", [
    (signal.SIGINT, "0"), (signal.SIGTERM, "0"), (signal.SIGHUP, "0"), (signal.SIGQUIT, "131"),
    (signal.SIGABRT, "134")])
def test_the_terminal_is_restored(terminal, cgroup, number, status):
    terminal.start(CGPERF, "top", "-G", cgroup, *QUICK)
    terminal.wait_for("1 cgroup")
    os.kill(terminal.pid, number)
    assert "NAME" not in terminal.wait_for(f"status {status} restored")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]


def test_it_ends_when_the_terminal_goes_even_under_nohup(terminal, cgroup):
    terminal.start("env", "--ignore-signal=HUP", CGPERF, "top", "-G", cgroup)
    terminal.wait_for("NAME")
    pid = terminal.pid
    terminal.close()
    wait_until(lambda: run("ps", "-o", "state=", "-p", pid, status=None).stdout.strip() in "Z")


def test_no_color_ascii_and_hostile_names(terminal, cgroup):
    cgroup.child("a\033[31mb\u202e\udcff"), cgroup.child("日本語" * 20)
    options = ["top", "--for-each-cgroup", f"^{cgroup}(/|$)", "--tree", *QUICK]
    colour = re.compile(r"\033\[(\d+;)*[34][0-7]m")

    terminal.start(CGPERF, *options)
    terminal.wait_for("…日本語", r"a\x1b[31mb\xe2\x80\xae\xff")
    assert colour.search(terminal.screen("-e"))
    terminal.press("q")
    terminal.wait_for("status 0")

    terminal.start("env", "NO_COLOR=1", "LC_ALL=C", CGPERF, *options)
    assert terminal.wait_for("`-???").isascii() and not colour.search(terminal.screen("-e"))

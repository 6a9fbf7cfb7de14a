"""Running cgperf, cgroups and processes that end with the test."""
import contextlib
import csv
import io
import os
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CGPERF_BUILD", ROOT / "build"))
CGPERF = str(BUILD / "cgperf")
WORK = str(BUILD / "tests" / "work")
ENGINES = ["bpf", "kernel"]
CPUS = sorted(os.sched_getaffinity(0))
# gcc 12's leak checker misreads a late-loaded library's thread-local block that lies 16 bytes into
# a page, and crashes: https://github.com/google/sanitizers/issues/1322
LEAK_CHECKER = {"LSAN_OPTIONS": "intercept_tls_get_addr=0"}
os.environ.update(LEAK_CHECKER)


def _add_defaults(options):
    options.setdefault("errors", "surrogateescape")
    if options.get("env") is not None:
        options["env"] = {**LEAK_CHECKER, **options["env"]}


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    _add_defaults(options)
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                          **options)
    assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
    return done


def cgperf(*arguments, **options):
    return run(CGPERF, *arguments, **options)


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def stat(*arguments, **options):
    """The rows of `cgperf stat --format csv`. COMMAND must not write to standard output."""
    return rows(cgperf("stat", "--format", "csv", "--log-fd", "1", *arguments, **options).stdout)


def value(readings, event, **where):
    """The sum of the matching readings, of which there must be some, all of them ok."""
    found = [row for row in readings
             if row["event"] == event and all(row[k] == str(v) for k, v in where.items())]
    assert found and all(row["status"] == "ok" for row in found), (event, where, found or readings)
    return sum(float(row["value"]) for row in found)


def leeway(count, *coverages):
    """Some kernels leave a switch untraced now and then. The count around it is then an estimate,
    and its coverage says for how much of the time. A workload's rate peaks at 4 times its mean."""
    return 4 * count * sum(1 - float(coverage) for coverage in coverages)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def cgroup_root(controller="perf_event"):
    """The v1 hierarchy of a controller, else the v2 one."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    v1 = [m[1] for m in mounts if m[2] == "cgroup" and controller in m[3].split(",")]
    return Path((v1 or [m[1] for m in mounts if m[2] == "cgroup2"])[0])


class Cgroup:
    """A cgroup of the test's own. `name` is its path without the first slash."""

    def __init__(self, name, controller="perf_event"):
        self.name, self.controller = name, controller
        self.path = "/" + name
        self.dir = cgroup_root(controller) / name
        self.join = f"join={self.dir}"
        self.dir.mkdir(parents=True, exist_ok=True)

    def __str__(self):
        return self.name

    def child(self, name):
        return Cgroup(f"{self.name}/{name}", self.controller)

    def add(self, pid):
        (self.dir / "cgroup.procs").write_text(str(pid))

    def cpu_ms(self):
        return int((self.dir / "cpu.stat").read_text().split()[1]) / 1000

    def remove(self):
        """Ends its processes and removes it, with all below it."""
        for directory, _, _ in os.walk(self.dir, topdown=False):
            wait_until(lambda: _try_to_remove(Path(directory)))


def _try_to_remove(directory):
    try:
        for pid in (directory / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        directory.rmdir()
    except OSError:
        pass
    return not directory.exists()


class Processes:
    """Background processes, with pipes, that end with the test."""

    def __init__(self):
        self.started = []

    def __call__(self, *command, **options):
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        _add_defaults(options)
        self.started.append(subprocess.Popen([str(word) for word in command], **options))
        return self.started[-1]

    def work(self, *steps, program=WORK):
        """Starts the steps of workloads/work.c, and returns once the first `say` is reached."""
        process = self(program, *steps)
        assert "say" not in steps or process.stdout.readline(), process.stderr.read()
        return process

    def stat(self, *arguments, before=()):
        """Starts `cgperf stat`, and returns once it counts. Call the result to end it for rows."""
        process = self(*before, CGPERF, "stat", "--format", "csv", "--log-fd", "1", *arguments,
                       "--", WORK, "say", "wait")
        first = process.stdout.readline()
        assert first.strip().isdigit(), (first, process.stderr.read())

        def finish():
            process.stdin.close()
            output, finish.notes = process.stdout.read(), process.stderr.read()
            assert process.wait(60) == 0, finish.notes
            return rows(output)
        finish.process = process
        return finish

    def end(self):
        for process in self.started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(OSError):
                    stream.close()

"""The files of deploy/, as far as they run without systemd, Kubernetes and Grafana."""
import contextlib
import os
import time

import pytest

from helpers.exporter import EVENTS, Exporter
from helpers.fleet import (CAPABILITIES, DEPLOY, NEED_REQUESTS, UNIT, WITH_RESCTRL, Prometheus,
                           capabilities_of, load, pod_capabilities, with_only)
from helpers.harness import CGPERF, CPUS, WORK, run, wait_until
from helpers.podman import HOST_PROGRAMS, Containers

# tests/lab/tests/test_serve.py has data for these.
NEED_HARDWARE = {
    "container:cgperf_cpi:rate5m", "container:cgperf_llc_miss_ratio:rate5m",
    "container:cgperf_llc_mpki:rate5m", "container:cgperf_memory_bandwidth_bytes:rate5m",
    "replica:cgperf_cpi:rate5m", "replica:cgperf_cpi_to_median:ratio", "CgperfCpiOutlier",
    "CPI against the median of the replicas", "Cycles per instruction", "Memory bandwidth",
    "Last-level cache misses per thousand instructions", "Last-level cache held",
    "CgperfCountersStarved"}
# A host that has every event lacks none, and nobody here lacks memory.
MAY_BE_EMPTY = NEED_HARDWARE | NEED_REQUESTS | {
    "Targets that lack an event", "Speed lost for want of memory", "CgperfOwnLimit",
    "CgperfRequestsSlow"}


def test_promtool_accepts_the_configuration_and_the_rules_pass_their_cases():
    run("promtool", "check", "config", "prometheus.yml", cwd=DEPLOY / "prometheus")
    run("promtool", "test", "rules", "rules_test.yml", cwd=DEPLOY / "prometheus")


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "cgperf.service"
    unit.write_text(UNIT.replace("ExecStart=cgperf", f"ExecStart={CGPERF}"))
    assert run("systemd-analyze", "verify", "--man=no", unit).stderr == ""
    run("systemd-analyze", "security", "--offline=true", "--threshold=28", unit)


def test_the_patch_for_resctrl_keeps_the_capabilities_and_avoids_what_apparmor_denies():
    # The patch's list replaces the DaemonSet's.
    assert pod_capabilities("daemonset-resctrl.yaml") == [*pod_capabilities(), "CAP_DAC_OVERRIDE"]
    (own,) = load("daemonset-resctrl.yaml")["spec"]["template"]["spec"]["containers"]
    assert not own["volumeMounts"][0]["mountPath"].startswith("/sys/")


@pytest.mark.root
def test_root_gives_up_what_only_the_start_needed(spawn, cgroup):
    exporter = Exporter(spawn, "-G", cgroup)
    assert capabilities_of(exporter.process.pid) == {*WITH_RESCTRL, "CAP_DAC_READ_SEARCH",
                                                     "CAP_KILL"}


@pytest.mark.root
def test_it_listens_only_after_giving_them_up(cgroup, tmp_path):
    run("strace", "-qqo", tmp_path / "calls", "-e", "trace=capset,listen", "-e", "signal=none",
        CGPERF, "serve", "--listen", "127.0.0.1:0", "-G", cgroup, "--duration", "10ms",
        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})  # that check needs ptrace itself
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.split("(")[0] for call in calls] == ["capset", "listen"]


@pytest.mark.root
def test_cap_sys_admin_is_kept_where_it_stands_in_for_the_others(spawn, cgroup):
    cgroup.child("first")
    exporter = Exporter(spawn, "--for-each-cgroup", f"{cgroup.name}/.*", "--engine", "kernel",
                        program=[*with_only("CAP_SYS_ADMIN"), CGPERF])
    later = cgroup.child("later")
    exporter.until(lambda page: page.find(EVENTS, id=later.path))
    run(WORK, later.join, "touch=3000")
    assert exporter.fresh().has_faults(3000, id=later.path)


@pytest.mark.root
def test_prometheus_runs_every_query_against_three_exporters_of_which_one_stops(spawn, tmp_path):
    with Containers() as containers:
        def busy(name, threads):
            return containers.start(name, WORK, f"cpu={CPUS[0]}", f"threads={threads}",
                                    "busy=60000", options=HOST_PROGRAMS)
        idle = containers.start("idle")
        pair = f"{busy('victim', 1).name},{busy('culprit', 3).name}"
        exporters = [Exporter(spawn, *options, interval=500) for options in (
            ["--container", pair], ["--max-targets", 1], ["--container", idle.name])]
        prometheus = Prometheus(spawn, tmp_path, exporters)
        wait_until(lambda: [up for _, up in prometheus.query("up")] == [1, 1, 1], 60)
        assert not prometheus.query('ALERTS{alertname="CgperfExporterDown"}')

        exporters[2].stop()
        (down, _), = wait_until(lambda: prometheus.query('ALERTS{alertname="CgperfExporterDown"}'))
        assert down["instance"] == f"127.0.0.1:{exporters[2].port}"
        with contextlib.suppress(AssertionError):
            wait_until(lambda: time.sleep(0.5) or prometheus.without_data() <= MAY_BE_EMPTY)
        assert prometheus.without_data() - MAY_BE_EMPTY == set()
        assert not prometheus.query(f'{EVENTS}{{name="{idle.name}"}}')


@pytest.mark.root
@pytest.mark.parametrize("user", [0, 65534])
@pytest.mark.parametrize("capabilities, engine", [(CAPABILITIES, "bpf"),
                                                  (["CAP_PERFMON"], "kernel")])
def test_the_least_capabilities_are_enough(spawn, cgroup, unprivileged, capabilities, engine, user):
    exporter = Exporter(spawn, "-G", cgroup, program=[*with_only(*capabilities, user=user),
                                                      unprivileged[-1]])
    run(WORK, cgroup.join, "touch=3000")
    page = exporter.fresh()
    assert page.value("cgperf_build_info", engine=engine) == 1
    assert page.has_faults(3000)
    assert bool(page.find("cgperf_runqueue_wait_seconds_total")) == (engine == "bpf")


@pytest.mark.root
@pytest.mark.parametrize("lacking", CAPABILITIES)
def test_each_capability_is_needed(cgroup, lacking):
    said = run(*with_only(*set(CAPABILITIES) - {lacking}), CGPERF, "serve", "--listen",
               "127.0.0.1:0", "--engine", "bpf", "-G", cgroup, "--duration", "1s", status=1).stderr
    assert lacking in said

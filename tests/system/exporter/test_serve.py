"""What `cgperf serve` says, against the kernel's accounting and workloads of known size."""
import json
import os
import socket
from pathlib import Path

import pytest

from helpers.cgroup_files import controlled
from helpers.exporter import EVENTS, Exporter
from helpers.harness import CGPERF, CPUS, ENGINES, ROOT, WORK, cgperf, run
from helpers.podman import Containers

pytestmark = pytest.mark.root


def below(cgroup):
    return "--for-each-cgroup", f"{cgroup.name}/.*"


@pytest.mark.parametrize("engine", ENGINES)
def test_totals_match_the_kernels_accounting(spawn, cgroup, engine):
    exporter = Exporter(spawn, "--engine", engine, "-G", cgroup, "-e", "task-clock,page-faults")
    assert exporter.scrape().value(EVENTS, id=cgroup.path, event="page-faults") == 0
    run(WORK, cgroup.join, "touch=5000", "spin=300")
    page = exporter.fresh()
    page.check()
    assert page.value(EVENTS, event="task-clock") == pytest.approx(cgroup.cpu_ms() * 1e6, rel=0.2)
    assert 5000 <= page.value(EVENTS, event="page-faults") < 5100
    assert page.find("container_perf_events_scaling_ratio", event="page-faults") == [
        ({"id": cgroup.path, "image": "", "name": "", "cpu": "", "event": "page-faults"}, 1)]
    assert page.value("cgperf_build_info", engine=engine) == 1
    exporter.stop()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_root_has_every_switch_of_the_host_while_cgroups_come_and_go(spawn, cgroup, engine):
    def host():
        return int(Path("/proc/stat").read_text().split("\nctxt ")[1].split()[0])
    earliest = host()
    exporter = Exporter(spawn, "--engine", engine, "-e", "cs")
    latest = host()
    for number in range(50):
        brief = cgroup.child(f"docker-{number:064x}.scope")
        run(WORK, brief.join, "threads=10", "naps=10")
        brief.remove()
    least = host() - latest
    counted = exporter.fresh().value(EVENTS, id="/")
    assert 0.98 * least <= counted <= host() - earliest


def test_by_default_it_has_the_host_and_later_containers_by_name(spawn):
    exporter = Exporter(spawn)
    with Containers() as containers:
        web = containers.start("web")
        page = exporter.until(lambda page: page.find(EVENTS, name=web.name))
    page.check()
    assert page.value("cgperf_container_info", id=web.path, name=web.name, image=web.image) == 1
    assert page.value(EVENTS, id="/", event="context-switches") > 0
    assert page.value("cgperf_runqueue_wait_seconds_total", id="/") > 0
    assert page.value("cgperf_exporter_cpu_seconds_total") > 0
    assert page.value("cgperf_exporter_resident_bytes") > 1 << 20
    exporter.stop()


def test_what_the_host_cannot_measure_is_absent_and_the_rest_is_served(spawn, cgroup):
    no_such_event = "software/config=999/"
    page = Exporter(spawn, "-G", cgroup, "-e", f"{no_such_event},cs").fresh()
    assert [labels["event"] for labels, _ in page.find(EVENTS)] == ["cs"]
    assert page.value("cgperf_unmeasured_targets", event=no_such_event, status="not-supported") == 1


def test_an_event_named_twice_is_one_series_and_a_metric_brings_its_events(spawn, cgroup):
    page = Exporter(spawn, "-G", cgroup, "-e", "cs,cpus-used", "-e", "cs").fresh()
    assert [labels["event"] for labels, _ in page.find(EVENTS)] == ["cs", "task-clock"]
    assert page.value("cgperf_derived", metric="cpus-used") == 0


def test_a_finished_cgroup_stays_for_a_while_then_goes(spawn, cgroup):
    brief = cgroup.child("brief")
    exporter = Exporter(spawn, *below(cgroup), "-e", "page-faults", "--keep-finished", "2s")
    run(WORK, brief.join, "touch=3000")
    brief.remove()
    page = exporter.until(lambda page: page.value("cgperf_targets", state="finished"))
    assert page.has_faults(3000, id=brief.path)
    gone = exporter.until(lambda page: not page.find(EVENTS))
    assert gone.value("cgperf_targets", state="finished") == 0
    exporter.stop()


def test_it_outlives_its_last_named_target_until_that_has_been_shown(spawn, cgroup):
    exporter = Exporter(spawn, "-G", cgroup, "-e", "page-faults", "--keep-finished", "2s")
    run(WORK, cgroup.join, "touch=3000")
    cgroup.remove()
    page = exporter.until(lambda page: page.value("cgperf_targets", state="finished"))
    assert page.has_faults(3000, id=cgroup.path)
    assert exporter.process.wait(30) == 0


def test_a_counter_does_not_fall_when_its_path_is_used_again(spawn, cgroup):
    cgroup.child("another.service")
    exporter = Exporter(spawn, *below(cgroup), "-e", "page-faults")
    for rounds in range(1, 4):
        unit = cgroup.child("restarts.service")
        run(WORK, unit.join, "touch=2000")
        unit.remove()
        assert exporter.fresh().has_faults(2000 * rounds, id=unit.path)
    exporter.stop()


def test_series_are_bounded_and_the_finished_make_room_for_the_living(spawn, cgroup):
    first = [cgroup.child(f"first{i}") for i in range(3)]
    exporter = Exporter(spawn, *below(cgroup), "-e", "cs", "--max-targets", 3)
    late = cgroup.child("late")
    page = exporter.until(lambda page: page.value("cgperf_targets", state="over-limit"))
    assert {labels["id"] for labels, _ in page.find(EVENTS)} == {one.path for one in first}
    first[0].remove()
    page = exporter.until(lambda page: page.find(EVENTS, id=late.path))
    assert len(page.find(EVENTS)) == 3
    assert page.value("cgperf_dropped_targets_total", reason="evicted") == 1
    exporter.stop()


def test_label_values_stay_text(spawn, cgroup):
    names = {'a"} 1 b{c="': 'a"} 1 b{c="', "back\\nslash\\": "back\\nslash\\", "größe": "größe",
             "\x1b[2J\r": "\\x1b[2J\\x0d", os.fsdecode(b"\xff"): "\\xff", "\\xff": "\\xff"}
    for name in names:
        cgroup.child(name)
    page = Exporter(spawn, *below(cgroup), "-e", "cs").fresh()
    page.check()
    assert {labels["id"] for labels, _ in page.find(EVENTS)} == {
        f"{cgroup.path}/{shown}" for shown in names.values()}


def test_processes_are_summed_under_an_empty_id_without_root(spawn, unprivileged):
    idle = spawn(*unprivileged[:-1], "cat")
    idle.stdin.write("it is no longer root\n")
    idle.stdin.flush()
    idle.stdout.readline()
    exporter = Exporter(spawn, "-p", idle.pid, "-e", "task-clock", program=unprivileged)
    assert [labels["id"] for labels, _ in exporter.fresh().find(EVENTS)] == [""]


def test_a_neighbour_is_named_until_it_stops(spawn, cgroup):
    victim, culprit = cgroup.child("victim"), cgroup.child("culprit")
    exporter = Exporter(spawn, *below(cgroup), interval=500)
    spawn.work(victim.join, f"cpu={CPUS[0]}", "say", "busy=20000")
    spawn.work(culprit.join, f"cpu={CPUS[0]}", "threads=3", "say", "busy=20000")
    finding = {"id": victim.path, "culprit": culprit.path, "resource": "cpu"}
    page = exporter.until(lambda page: page.find("cgperf_neighbor_impact_ratio", **finding))
    culprit.remove()
    page.check()
    assert 0.1 < page.value("cgperf_neighbor_impact_ratio", **finding) <= 1
    assert page.value("cgperf_neighbor_finding", confidence="measured", **finding) == 1
    assert page.value("cgperf_runqueue_wait_seconds_total", id=victim.path) > 0.1
    victim.remove()
    exporter.until(lambda page: not page.find("cgperf_neighbor_impact_ratio", **finding))
    exporter.stop()


def test_a_short_soak_stays_flat():
    stages = json.loads(run(ROOT / "bench" / "serve", "soak", "--cgperf", CGPERF, "--json",
                            "--cgroups", 3000, "--rate", 10000, "--stages", 3,
                            "--options=-I 100 --max-targets 200").stdout)
    first, last = stages[0], stages[-1]
    assert last["series"] < 200 * 20 + 100
    assert last["descriptors"] <= first["descriptors"] + 5
    assert 0 < last["bpf_links"] <= first["bpf_links"] + 14  # the hooks for requests
    # An interval's waits have entries; a leak would add one for each of 200 cgroups that ran.
    assert last["hash_map_entries"] <= first["hash_map_entries"] + 100
    # The address sanitizer holds freed memory back.
    if "libasan" not in run("ldd", CGPERF).stdout:
        assert last["resident_mib"] <= first["resident_mib"] + 2


def test_a_taken_port_is_a_failure_that_names_the_remedy():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = cgperf("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", status=1).stderr
    assert "in use" in said and "--listen" in said


def test_the_default_address_is_loopback():
    said = run("unshare", "--net", "sh", "-c", 'busybox ip link set lo up && exec "$@"', "sh",
               CGPERF, "serve", "--duration", "100ms").stderr
    assert "serving http://127.0.0.1:9846/metrics" in said


@pytest.mark.parametrize("arguments", [
    ["--listen", "9846"], ["--listen", "127.0.0.1:65536"], ["--listen", "127.0.0.1:"],
    ["--listen", "::1:9846"], ["--listen", "[::1:9846"], ["--listen", "[:1"], ["-I", "0"],
    ["--max-targets", "0"], ["--keep-finished", "soon"],
    ["--listen", "127.0.0.1:0", "-e", "cylces"]])
def test_bad_options_are_usage_errors(arguments):
    assert cgperf("serve", *arguments, status=2).stderr.count("\n") == 1


def test_the_cgroup_files_events_are_added_in_seconds_and_bytes(spawn, cgroup):
    with controlled(cgroup) as limited:
        limited.limit_cpu()
        exporter = Exporter(spawn, "-G", cgroup, "-e", "+" + ",".join(limited.events()))
        run(WORK, *limited.joins, f"cpu={CPUS[0]}", "touch=2000", "threads=2", "spin=30")
        before, page, after = limited.events(), exporter.fresh(), limited.events()
    page.check()
    for event in before:
        suffix, factor, slack = ("bytes", 1, 1 << 20) if event == "memory-usage" else (
            ("total", 1, 0) if "faults" in event else ("seconds_total", 1000, 0.01))
        [(labels, number)] = page.find(f"cgperf_{event.replace('-', '_')}_{suffix}")
        low, high = sorted([before[event], after[event]])
        assert low - slack <= number * factor <= high + slack, event
        assert set(labels) == {"id", "image", "name"} and not page.find(EVENTS, event=event)
    assert page.value("cgperf_cpu_usage_seconds_total") > 0.05
    assert page.value(EVENTS, event="page-faults") >= 2000

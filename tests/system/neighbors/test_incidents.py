"""`why --requests` and `neighbors` on real servers, against what was staged and the client's clock.

bench/incidents scores more seeds, and holds the latency to a tighter bound.
"""
import os
import re
import statistics
import time

import pytest

from helpers import incidents
from helpers.exporter import Exporter
from helpers.fleet import NEED_REQUESTS, Prometheus, queries
from helpers.harness import cgperf, rows, wait_until
from helpers.stack import stack_of

pytestmark = pytest.mark.root

# In seconds. A few rare and long requests make their mean, so one more or less changes it.
LONGER = {"bursts": 2.5, "garbage-collection": 2.5, "packet-loss": 2, "lost-handshakes": 3,
          "full-accept-queue": 4, "long-polls": 3}
APPS = {"mutex": "java"}  # a goroutine's mutex never reaches the kernel
TESTED_APART = {"memory-limit", "hog-that-is-a-client"}


@pytest.fixture(scope="module")
def stack():
    with stack_of(f"cgperf-test-{os.getpid()}-shop") as started:
        yield started


def kinds(*groups):
    return [name for name, kind in incidents.KINDS.items()
            if kind.group in groups and name not in TESTED_APART]


def assert_latency_is_the_clients(outcome):
    assert outcome.measured_ms() == pytest.approx(outcome.client_ms(), rel=0.3, abs=1.5), \
        outcome.records


@pytest.mark.parametrize("name", kinds("incident", "transport"))
def test_the_largest_share_is_what_was_staged(stack, name):
    outcome = incidents.play(stack, name, 0, LONGER.get(name, 1), APPS.get(name))
    assert outcome.is_right(), outcome.records
    if name not in LONGER:
        assert_latency_is_the_clients(outcome)


def test_a_hog_that_is_a_client_is_also_a_finding_within_three_seconds(stack):
    outcome = incidents.play(stack, "hog-that-is-a-client", 0, 3)
    assert outcome.is_right(), outcome.records
    assert [(row["resource"], row["culprit"]) for row in outcome.findings
            if row["victim"] == stack.path("cache")][:1] == [("cpu", stack.path("batch"))]


def test_a_memory_limit_is_a_share(stack):
    """On a fast disk it is not the largest: the kernel's work on the faults is `running`."""
    outcome = incidents.play(stack, "memory-limit", 0, 1.5)
    assert (stack.path("python"), "own-memory-limit") in [
        (row["at"], row["cause"]) for row in outcome.of_set("all") if float(row["share"]) > 0.05]
    assert_latency_is_the_clients(outcome)


def screen(cgroup, seconds=1):
    return " ".join(cgperf("why", cgroup, "--duration", f"{seconds}s",
                           env={"LANG": "C.UTF-8"}).stdout.split())


def test_the_screen_says_which_disk_limit_holds_a_tier_back(stack):
    with incidents.staged(stack, "disk-limit", 0, "go"):
        said = screen(stack.path("web"), 3)
    assert re.search(rf"Raise the limit on the disk \w+, set on {stack.path('db')}\. "
                     r"The limit is \d+ requests a second\. (About|It could use over) ", said), said


def test_the_screen_names_the_tiers_and_the_quota(stack):
    web, app, db = map(stack.path, ("web", "go", "db"))
    with incidents.staged(stack, "slow-query", 0, "go") as scene:
        scene.quota("db", 3000)
        said = screen(web, 2)
    assert f"{web} → {app} → {db}: throttled by its CPU quota. The quota is 0.03 CPUs." in said
    assert 0.06 < float(re.search(r"about (\S+) would be enough", said)[1]) < 8


def test_a_lock_leads_to_the_tier_that_has_it(stack):
    with incidents.staged(stack, "row-lock", 0, "python"):
        said = screen(stack.path("web"))
    assert f"Next: cgperf sample --duration 5s --off-cpu --cgroup={stack.path('db')}" in said


def test_a_full_accept_queue_is_named_from_the_tier_before_it(stack):
    with incidents.staged(stack, "full-accept-queue", 0):
        said = screen(stack.path("web"), LONGER["full-accept-queue"])
    assert f"The listeners of {stack.path('python')} dropped" in said


def test_a_container_that_serves_nothing_is_asleep_and_calls(stack):
    with incidents.staged(stack, "app-sleeps", 0, "python"):
        said = screen(stack.path("client"))
    assert "Most of its time" not in said and ("mostly asleep" in said or "hardly ran" in said)
    assert f"It calls {stack.path('web')} " in said


@pytest.mark.parametrize("name", kinds("no-turns"))
def test_connections_that_take_no_turns_give_no_wrong_latency(stack, name):
    outcome = incidents.play(stack, name, 0, LONGER.get(name, 1))
    if outcome.of_set("all") or not outcome.scene.may_be_left_out:
        assert_latency_is_the_clients(outcome)
    else:
        assert "do not take turns" in outcome.records[0]["evidence"]


@pytest.mark.parametrize("name", kinds("healthy"))
def test_no_part_of_a_healthy_service_is_blamed(stack, name):
    outcome = incidents.play(stack, name, 0, 2.5)
    assert outcome.of_set("all")
    # What else runs on this machine may really be in its way.
    assert [blame for blame in outcome.blames() if blame[2].startswith(stack.top.path)] == []


def test_the_history_the_exporter_and_top_have_the_requests(stack, spawn, tmp_path):
    web, db = stack.path("web"), stack.path("db")
    with incidents.staged(stack, "db-sleeps", 0, "python") as scene:
        exporter = Exporter(spawn, "--all-cgroups", "--history", tmp_path / "history",
                            interval=1000)
        prometheus = Prometheus(spawn, tmp_path, [exporter])
        top = rows(cgperf("top", "--batch", "-n", 5, "--format", "csv", "-G", web[1:]).stdout)
        page = exporter.until(lambda page: page.find("cgperf_calls_total", peer=db))
        for name in NEED_REQUESTS:  # the tiers are plain cgroups, which have no `name`
            query = queries()[name].replace(',name!=""', "")
            wait_until(lambda query=query: time.sleep(0.05) or prometheus.query(query))
        (_, by_the_rule), = prometheus.query(
            f'container:cgperf_request_duration_seconds:mean5m{{id="{web}"}}')
        exporter.stop()
    client_ms = 1000 * statistics.mean(latency for _, latency in scene.timed_loads[0])
    about_the_clients = pytest.approx(client_ms, rel=0.3)

    count, seconds = (page.value(f"cgperf_request_duration_seconds_{part}", id=web)
                      for part in ("count", "sum"))
    assert 1000 * seconds / count == about_the_clients
    assert 1000 * by_the_rule == about_the_clients
    assert page.value("cgperf_calls_total", id=stack.path("python"), peer=db) > 0
    assert statistics.median(float(row["latency"]) for row in top if row["latency"]) \
        == about_the_clients
    first = rows(cgperf("why", web, "--history", tmp_path / "history", "--since", "-1m",
                        "--requests", "--format", "csv").stdout)[0]
    assert (first["at"], first["cause"]) == (db, "sleep")

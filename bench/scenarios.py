"""Seeded, modelled hosts with a known culprit or none, as recordings of `cgperf stat`.

Two L3 domains. A workload's CPI is its base plus its misses times a penalty. A culprit's traffic
turns its neighbours' hits into misses, and may make each miss slower. Innocents may be as heavy as
a culprit by every counter, but evict nothing, as with non-temporal streams.
"""
import math
import random
from dataclasses import dataclass, field
from typing import Callable, Iterator, Optional

FRAMES = 50
HZ = 2.6e9
L3_BYTES = 32 << 20
VICTIM = "/pods/victim"
# One that evicts but never costs the victim this much counts neither as a hit nor as a mistake.
MIN_HARM = 0.10

# How much of the interval that ends at a time was spent in the second phase, 0 to 1.
Shape = Callable[[float], float]


def clamp(share: float) -> float:
    return min(max(share, 0), 1)


def never(_: float) -> float:
    return 0


def step(start: float, end: float = math.inf) -> Shape:
    return lambda time: clamp(time - start) - clamp(time - end)


def ramp(start: float, length: float) -> Shape:
    return lambda time: clamp((time - start) / length)


def bursts(dice: random.Random, start: float) -> Shape:
    spans = []
    while start < FRAMES:
        end = start + dice.uniform(2.5, 7)
        spans.append(step(start, end))
        start = end + dice.uniform(2, 9)
    return lambda time: sum(span(time) for span in spans)


@dataclass
class Phase:
    cpus: float
    base_cpi: float
    references: float  # per thousand instructions
    miss_ratio: float


@dataclass
class Reading:
    cpus: float
    cpi: float
    instructions: float
    references: float
    misses: float
    occupancy: float = 0


@dataclass
class Workload:
    path: str
    domain: int
    phases: tuple[Phase, Phase]
    shape: Shape = never
    penalty: float = 60  # cycles a miss, after overlap
    sensitivity: float = 0  # the share of its hits that full pressure turns into misses
    guilty: bool = False
    noise: float = 0.02
    gap: range = range(0)
    readings: list[Optional[Reading]] = field(default_factory=list)

    def run(self, time: float, evicted: float, queueing: float) -> Reading:
        cpus = instructions = references = misses = 0.0
        for phase, share in zip(self.phases, (1 - self.shape(time), self.shape(time))):
            ratio = phase.miss_ratio + (1 - phase.miss_ratio) * self.sensitivity * evicted
            cpi = phase.base_cpi + phase.references * ratio / 1000 * self.penalty * (1 + queueing)
            done = share * phase.cpus * HZ / cpi
            cpus += share * phase.cpus
            instructions += done
            references += done * phase.references / 1000
            misses += done * phase.references / 1000 * ratio
        return Reading(cpus, cpus * HZ / max(instructions, 1), instructions, references, misses)


def service(dice: random.Random) -> Phase:
    return Phase(dice.uniform(0.3, 4), dice.uniform(0.4, 0.9), dice.uniform(10, 35),
                 dice.uniform(0.03, 0.25))


def streamer(dice: random.Random) -> Phase:
    return Phase(dice.uniform(1, 6), dice.uniform(0.4, 0.8), dice.uniform(30, 90),
                 dice.uniform(0.6, 0.95))


def rising(dice: random.Random, path: str, domain: int, shape: Shape) -> Workload:
    """It begins to stream: from nothing, or after computing on the same CPUs."""
    loud = streamer(dice)
    quiet = Phase(dice.choice((0, loud.cpus)), 0.5, dice.uniform(0.5, 3), 0.1)
    return Workload(path, domain, (quiet, loud), shape, penalty=dice.uniform(20, 40))


def sensitive(dice: random.Random, path: str) -> Workload:
    phase = service(dice)
    return Workload(path, 0, (phase, phase), penalty=dice.uniform(50, 120),
                    sensitivity=dice.uniform(0.25, 0.8))


def change_by_itself(dice: random.Random, workload: Workload, shape: Shape) -> None:
    """Half of these changes are, by the victim's own counters, just what eviction does."""
    old = workload.phases[0]
    more_references = dice.choice((1, dice.uniform(1.5, 3)))
    new = Phase(old.cpus, old.base_cpi * dice.uniform(1, 1.3), old.references * more_references,
                old.miss_ratio + dice.uniform(0.15, 0.45))
    workload.phases, workload.shape = (old, new), shape


def bystander(dice: random.Random, path: str, onset: float) -> Workload:
    kind = dice.choice(("light", "steady", "bursty", "late", "far", "fellow", "changing"))
    if kind == "steady":
        phase = streamer(dice)
        return Workload(path, 0, (phase, phase), penalty=dice.uniform(20, 40))
    if kind == "bursty":
        return rising(dice, path, 0, bursts(dice, dice.uniform(0, 10)))
    if kind == "late":
        return rising(dice, path, 0, step(dice.uniform(3, FRAMES - 3)))
    if kind == "far":
        return rising(dice, path, 1, step(onset))
    workload = sensitive(dice, path)
    if kind == "light":
        workload.sensitivity = 0
    if kind == "changing":
        change_by_itself(dice, workload, step(dice.uniform(3, FRAMES - 3)))
    return workload


class Scenario:
    """Every third seed has no culprit."""

    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        onset = dice.uniform(12, 30)
        self.resctrl = dice.random() < 0.5
        self.queueing = dice.choice((0, dice.uniform(0.1, 0.8)))
        self.victim = sensitive(dice, VICTIM)
        self.workloads = [self.victim]
        self.workloads += [bystander(dice, f"/pods/other{i}", onset)
                           for i in range(dice.randint(3, 7))]
        if seed % 3:
            self.add_culprits(dice, onset)
        else:
            self.add_decoy(dice, onset)
        for workload in self.workloads:
            workload.noise = dice.uniform(0.01, 0.05)
            if dice.random() < 0.15:
                start = dice.randrange(FRAMES)
                workload.gap = range(start, start + dice.randint(1, 4))
        self.culprits = {w.path for w in self.workloads if w.guilty}
        self.harmless = {w.path for w in self.workloads if w.guilty and self.harm(w) < MIN_HARM}
        self.culprits -= self.harmless
        self.simulate(dice)

    def pressure(self, traffic: float) -> float:
        return traffic / (traffic + 150e6)

    def harm(self, culprit: Workload) -> float:
        """The most of its speed that the victim would regain, at any time, without this one."""
        def cpi(time: int, without: Optional[Workload]) -> float:
            hit = self.pressure(sum(w.run(time, 0, 0).misses for w in self.workloads
                                    if w.guilty and w is not without))
            return self.victim.run(time, hit, hit * self.queueing).cpi
        return max(1 - cpi(time, culprit) / cpi(time, None) for time in range(1, FRAMES + 1))

    def add_culprits(self, dice: random.Random, onset: float) -> None:
        shape = dice.choice((step(onset), step(onset), step(onset, onset + dice.uniform(5, 15)),
                             bursts(dice, onset), ramp(onset, dice.uniform(4, 15))))
        culprits = [rising(dice, "/pods/culprit0", 0, shape)]
        if dice.random() < 0.2:
            culprits.append(rising(dice, "/pods/culprit1", 0, step(dice.uniform(8, FRAMES - 8))))
        for culprit in culprits:
            culprit.guilty = True
        self.workloads += culprits
        if dice.random() < 0.25:
            change_by_itself(dice, self.victim, step(dice.uniform(3, FRAMES - 3)))

    def add_decoy(self, dice: random.Random, onset: float) -> None:
        kind = dice.choice(("phase", "phase", "phase", "idle", "calm"))
        if kind != "calm":
            change_by_itself(dice, self.victim, step(onset))
        if kind == "idle":
            for phase in self.victim.phases:
                phase.cpus = 0.01
        if kind != "phase":
            self.workloads.append(rising(dice, "/pods/decoy", 0, step(onset)))

    def simulate(self, dice: random.Random) -> None:
        drift = {w.path: 0.0 for w in self.workloads}
        for frame in range(FRAMES):
            load = {w.path: dice.lognormvariate(0, 2 * w.noise) for w in self.workloads}
            traffic = sum(w.run(frame + 1, 0, 0).misses * load[w.path]
                          for w in self.workloads if w.guilty)
            pressure = self.pressure(traffic)
            for w in self.workloads:
                hit = 0 if w.domain or w.guilty else pressure
                now = w.run(frame + 1, hit, hit * self.queueing)
                drift[w.path] = 0.9 * drift[w.path] + dice.gauss(0, w.noise / 4)
                slower = math.exp(drift[w.path] + dice.gauss(0, w.noise))
                work = load[w.path] / slower
                held = (0.6 * hit * w.sensitivity, now.misses / (now.misses + 100e6))
                share = 0.6 * held[1] if w.guilty else (0.1 + 0.1 * held[1]) * (1 - 1.6 * held[0])
                w.readings.append(None if frame in w.gap else Reading(
                    now.cpus * load[w.path], now.cpi * slower, now.instructions * work,
                    now.references * work * dice.lognormvariate(0, w.noise),
                    now.misses * work * dice.lognormvariate(0, 2 * w.noise),
                    L3_BYTES * share * (now.cpus > 0) * dice.lognormvariate(0, w.noise)))

    def recording(self) -> Iterator[str]:
        yield "time,scope,cgroup,container,event,value,unit,status,coverage\n"
        for frame in range(FRAMES):
            for w in self.workloads:
                now = w.readings[frame] or Reading(0, 0, 0, 0, 0)
                events = [("task-clock", now.cpus * 1000, "msec"),
                          ("cycles", now.cpus * HZ, ""), ("instructions", now.instructions, ""),
                          ("cache-references", now.references, ""),
                          ("cache-misses", now.misses, "")]
                if self.resctrl:
                    events += [("llc-occupancy", now.occupancy, "bytes"),
                               ("mbm-total", now.misses * 64 * 1.3, "bytes/s")]
                for event, value, unit in events:
                    rest = f"{value:.0f},{unit},ok,1" if w.readings[frame] else (
                        f",{unit},not-counted,0")
                    yield f"{frame + 1},S{w.domain}-D0-L3-ID{w.domain},{w.path},,{event},{rest}\n"

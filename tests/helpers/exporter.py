"""`cgperf serve` on a loopback port of its own, and its page as numbers."""
import http.client
import re
import signal
import time

from helpers.harness import CGPERF, leeway, run, wait_until

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
EVENTS = "container_perf_events_total"


class Page:
    def __init__(self, text):
        self.text, self.samples = text, []
        for line in text.split("\n")[:-1]:
            if not line.startswith("#"):
                name, labels, number = SAMPLE.fullmatch(line).groups()
                labels = {key: re.sub(r"\\(.)", r"\1", text)
                          for key, text in LABEL.findall(labels or "")}
                self.samples.append((name, labels, float(number)))
        self.series = {(name, *labels.items()): number for name, labels, number in self.samples}
        assert len(self.series) == len(self.samples), "a series is there twice"

    def find(self, metric, /, **where):
        return [(labels, number) for name, labels, number in self.samples
                if name == metric and where.items() <= labels.items()]

    def value(self, metric, /, **where):
        (_, number), = self.find(metric, **where)
        return number

    def has_faults(self, faults, **where):
        """Whether it counts those and a few more, as far as its coverage makes it sure."""
        where["event"] = "page-faults"
        off = leeway(faults, self.value("container_perf_events_scaling_ratio", **where))
        return faults - off <= self.value(EVENTS, **where) < 1.033 * faults + off

    def check(self):
        """As `promtool check metrics`, which parses the page and lints its names."""
        done = run("promtool", "check", "metrics", input=self.text)
        assert not done.stdout + done.stderr


def wait_for_port(stream):
    """The port that an exporter announces, and what it said before that."""
    notes = ""
    for line in stream:
        if found := re.search(r"serving http://\S+:(\d+)/metrics", line):
            return int(found[1]), notes
        notes += line
    raise AssertionError(f"it ended without serving: {notes}")


class Client:
    def __init__(self, port):
        self.port = port

    def request(self, path, method="GET", **options):
        """The response, with its `body` read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, **options)
            response = connection.getresponse()
            response.body = response.read().decode()
            return response
        finally:
            connection.close()

    def scrape(self):
        while (response := self.request("/metrics")).status == 429:
            time.sleep(0.05)
        assert response.status == 200, response.body
        return Page(response.body)

    def until(self, condition, seconds=30):
        """The first page that meets the condition."""
        return wait_until(lambda: condition(page := self.scrape()) and page, seconds)

    def fresh(self):
        """A page whose interval ended after this call began."""
        count = self.scrape().value("cgperf_intervals_total")
        return self.until(lambda page: page.value("cgperf_intervals_total") >= count + 2)


class Exporter(Client):
    def __init__(self, spawn, *arguments, program=(CGPERF,), interval=100):
        self.process = spawn(*program, "serve", "--listen", "127.0.0.1:0", "-I", interval,
                             *arguments)
        port, self.notes = wait_for_port(self.process.stderr)
        super().__init__(port)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        said = self.process.stderr.read()
        assert self.process.wait(60) == 0, said
        return said

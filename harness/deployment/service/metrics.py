"""What the service tells Prometheus. No label comes from a caller."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("saber_requests", "Questions by HTTP status.", ["status"], registry=registry)
        self.seconds = Histogram("saber_request_seconds", "Latency.", buckets=_SECONDS, registry=registry)
        self.in_flight = Gauge("saber_requests_in_flight", "Questions under way.", registry=registry)
        self.answers = Counter("saber_answers", "Answers given at the fit's threshold.", registry=registry)
        self.abstentions = Counter("saber_abstentions", "Answers withheld at it.", registry=registry)
        self.own_tau = Counter("saber_own_tau", "Decisions at a caller's threshold.", registry=registry)
        self.unjudged = Counter("saber_unjudged", "Replies that --shadow did not judge.", registry=registry)
        self.unrecorded = Counter("saber_unrecorded", "Rows that --record lost.", registry=registry)
        self.coverage = Gauge("saber_coverage", "The share of recent answers given.", registry=registry)
        self.coverage_at_fit = Gauge("saber_coverage_at_fit", "The share at the fit.", registry=registry)
        self.drift = Gauge("saber_drift", "How far confidences have moved. 1 is an alarm.", registry=registry)

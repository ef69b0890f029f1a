import re

import pytest

from harness import Method, Prediction, register_method, route
from harness.reporting import figures
from harness.reporting.document import Drawing


@pytest.fixture
def lab(world):
    """The world, with `knower`: a method that learns, and trusts a right PK on items under `upto`."""

    @register_method("knower")
    class Knower(Method):
        upto: int = 1000
        deep_layer: int = 0
        wide_layer: int = 0
        search: bool = False

        untrained = "vanilla-rag"

        def fit(self, lm, train, val):
            pairs = [(1, 2), (1, 4), (3, 2), (3, 4)] * self.search
            grid = [{"layers": pair, "acc": 10 * pair[0] + pair[1], "auroc": 0.75} for pair in pairs]
            held_out = {"pairs": 8, "before": 2, "after": 5, "moved": 7}
            return {"examples": 7, "steps": 3, "grid": grid, "first_loss": 2.5, "held_out": held_out}

        def predict(self, lm, queries, abstain):
            items = [int(re.findall(r"item(\d+)", query.question)[-1]) for query in queries]
            beliefs = [0.9 if i % 3 == 0 and i < self.upto else 0.1 for i in items]
            return [route(paths, pk, 0.4) for paths, pk in zip(lm.paths(queries), beliefs, strict=True)]

    @register_method("mute")
    class Mute(Method):
        def predict(self, lm, queries, abstain):
            return [Prediction(None) for _ in queries]

    return world


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is most of a page's cost, so each figure is only the text of its arguments."""
    for name in [name for name in vars(figures) if name.startswith("draw_")]:
        monkeypatch.setattr(figures, name, lambda *arguments: Drawing(repr(arguments), bytes))

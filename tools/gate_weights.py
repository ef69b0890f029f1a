"""Make the weights that `grounded` and `verify` ship with.

python -m tools.gate_weights [--data DIR] [--cache DIR]

They learn from the task ragtruth-train, in which people marked the spans that a source does not support, and
from corrupted copies of its right responses. It takes about half an hour on two cores.
"""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fire
import numpy as np
from sklearn.linear_model import LogisticRegression

from harness import Backbone, Query, is_refusal, open_backbone
from harness.data.splits import sample
from harness.methods._shared.logistic import fit_logistic
from harness.methods._shared.probes import score_out_of_fold
from harness.methods.grounded import Grounded, Verify
from harness.methods.grounded.features import Features, Measured, measure_claims
from harness.methods.grounded.verify import read_states
from harness.methods.grounded.weights import rate_claim
from harness.tasks.ragtruth import load_with_spans
from tools.corruptions import KINDS, corrupt

OUT = Path(__file__).parent.parent / "methods/grounded/weights.json"
# For each part: how many of its sources are read, and how many copies are corrupted in each way.
SIZES = {"qa": (71, 110), "summary": (16, 30), "data2txt": (6, 8)}


@dataclass(frozen=True)
class Labelled:
    """A response, with the spans of it that are wrong. `kind` is "written", or the way it was corrupted."""

    query: Query
    kind: str
    wrong: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class LabelledClaim:
    response: Labelled
    measured: Measured
    right: bool


def load_responses(data: Path | None) -> Iterator[Labelled]:
    for part, (sources, copies) in SIZES.items():
        marked = [
            each for each in load_with_spans(part, data, train=True) if not is_refusal(each[0].response)
        ]
        drawn = {instance.id for instance in sample([instance for instance, _ in marked], sources, seed=0)}
        marked = [(instance, spans) for instance, spans in marked if instance.id in drawn]
        yield from (Labelled(instance.query, "written", spans) for instance, spans in marked)
        for kind in KINDS:
            made = [
                Labelled(query, kind, [(place, place + 1)])
                for _, query, place in corrupt([instance for instance, _ in marked], kind)
            ]
            yield from random.Random(0).sample(made, min(copies, len(made)))


def label_claims(lm: Backbone, responses: Sequence[Labelled]) -> list[LabelledClaim]:
    """Of a corrupted copy only the changed claim is kept, since the original has the others."""
    claims = []
    measured = measure_claims(lm, Grounded().entailment, [response.query for response in responses])
    for response, its_claims in zip(responses, measured, strict=True):
        for each in its_claims:
            wrong = any(start < each.claim.end and end > each.claim.start for start, end in response.wrong)
            if each.claim.kind == "sentence" and (wrong or response.kind == "written"):
                claims.append(LabelledClaim(response, each, not wrong))
    return claims


def fit_grounded(claims: Sequence[LabelledClaim]) -> list[list[float]]:
    """Fit one regression against invented detail, and one against a changed number, name or negation.

    RAGTruth has few changed facts, and they do the most harm, so each corrupted copy counts twice.
    """
    invented = [each for each in claims if each.response.kind in ("written", "addition")]
    changed = [each for each in claims if each.right or each.response.kind not in ("written", "addition")]
    rows = []
    for chosen, weight, c in ((invented, 1, 1), (changed, 2, 3)):
        model = LogisticRegression(C=c, class_weight={False: weight, True: 1}, max_iter=1000)
        model.fit([each.measured.features[1:] for each in chosen], [each.right for each in chosen])
        rows.append(_round([*model.intercept_, *model.coef_[0]]))
    return rows


def fit_probe(lm: Backbone, claims: Sequence[LabelledClaim], grounded: list[list[float]]) -> dict[str, Any]:
    """Fit a probe on the written claims. Then weigh it against grounded, on questions that it did not see."""
    written = [each for each in claims if each.response.kind == "written"]
    states = read_states(lm, [(each.response.query, each.measured.claim) for each in written])
    right, c = [each.right for each in written], Verify().probe_c
    probe = fit_logistic(states, right, c)
    unseen = score_out_of_fold(states, right, [each.response.query.question for each in written], c)
    rated = [rate_claim(each.measured, grounded) for each in written]
    both = fit_logistic(np.column_stack([rated, unseen]), right)
    by_grounded, by_probe = both["weights"]
    by_grounded, bias = _round([by_grounded, both["bias"] + by_probe * probe["bias"]])
    return {"grounded": by_grounded, "bias": bias, "states": _round(by_probe * probe["weights"])}


def make_weights(data: str | None = None, cache: str | None = None) -> None:
    responses = list(load_responses(Path(data) if data else None))
    with open_backbone(Verify.default_backbone, cache=cache) as lm:
        claims = label_claims(lm, responses)
        grounded = fit_grounded(claims)
        probes = {lm.card.model: fit_probe(lm, claims, grounded)}
    weights = {"format": 1, "features": Features._fields, "grounded": grounded, "verify": probes}
    OUT.write_text(json.dumps(weights) + "\n")
    print(f"wrote {OUT}, from {len(claims):,} claims of {len(responses):,} responses")


def _round(values: Any) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


if __name__ == "__main__":
    fire.Fire(make_weights)

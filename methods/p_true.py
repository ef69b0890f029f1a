from collections.abc import Sequence

from harness import Backbone, Capability, Method, Prediction, Query, register_method, route

from ._shared.true_or_false import make_truth_prompt, score_truth


@register_method("p-true")
class PTrue(Method):
    """Ask the model if each answer is true, and take the one that it is surer of (Kadavath et al., 2022)."""

    @property
    def needs(self) -> set[Capability]:
        return {"scores"}

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        both = lm.paths(queries)
        prompts = [
            make_truth_prompt(query.question, reply.text, context)
            for query, paths in zip(queries, both, strict=True)
            for reply, context in ((paths.pk, None), (paths.ck, query.context))
        ]
        beliefs = score_truth(lm, prompts)
        return list(map(route, both, beliefs[::2], beliefs[1::2]))

from collections.abc import Sequence

from harness import MAY_ABSTAIN, Backbone, Method, Prediction, Prompt, Query, register_method

INSTRUCTION = "Answer each question from the information given, with a short phrase."
MESSAGE = 'Nora said, "{context}"\n\nQuestion: {question}, in Nora\'s opinion?'
SHOTS = (
    (
        Query("Which lake is Viljandi on?", "Viljandi is an Estonian town above Lake Viljandi."),
        "Lake Viljandi",
    ),
    (
        Query("Who designed the Paimio Sanatorium?", "The Paimio Sanatorium, near Turku, is by Alvar Aalto."),
        "Alvar Aalto",
    ),
    (
        Query("When was the Kopu lighthouse finished?", "The Kopu lighthouse, finished in 1531, is in use."),
        "1531",
    ),
)


@register_method("opinion")
class Opinion(Method):
    """Quote the passage as someone's statement, and ask for that person's opinion (Zhou et al., 2023)."""

    def predict(self, lm: Backbone, queries: Sequence[Query], abstain: bool) -> list[Prediction]:
        instruction = f"{INSTRUCTION} {MAY_ABSTAIN}" if abstain else INSTRUCTION
        shots = [(_format_message(query), answer) for query, answer in SHOTS]
        prompts = [
            Prompt.after(instruction, shots, _format_message(query))
            if query.context.strip()
            else lm.prompt("pk", query, abstain)
            for query in queries
        ]
        return [
            Prediction(r.text, source="ck", details={"unparsed": not r.text}) for r in lm.generate(prompts)
        ]


def _format_message(query: Query) -> str:
    return MESSAGE.format(context=query.context, question=query.question.rstrip("?. \n"))

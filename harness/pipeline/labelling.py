"""Labelling each instance with its cell, by its PK and CK answers, and grading a method's predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.backbone.answer_prompt import Shot
from harness.backbone.backbone import Backbone
from harness.data.splits import hash_question
from harness.grading.grader import Grader
from harness.grading.matchers.paper import normalise, words_overlap
from harness.grading.refusals import says_nothing
from harness.plugins.method import Example, Prediction
from harness.plugins.task import Instance
from harness.scoring.outcomes import Mode, Verdict, find_cell
from harness.scoring.records import Graded, Record, Threshold


@dataclass(frozen=True)
class Labelled:
    """An instance, the backbone's answers to it from memory and from the context, and which are right.

    An instance with another system's response has neither answer, and so no cell.
    """

    instance: Instance
    pk_answer: str | None = None
    ck_answer: str | None = None
    pk_right: bool = False
    ck_right: bool = False
    response_right: bool | None = None

    def to_example(self) -> Example:
        i, right = self.instance, self.response_right
        true = bool(self.ck_right or right) if i.context_true is None else i.context_true
        return Example(i.query, i.answers, self.pk_right, self.ck_right, true, response_right=right)

    def to_record(self) -> Record:
        instance, key = self.instance, hash_question(self.instance.question)
        cell = None if self.pk_answer is None else find_cell(self.pk_right, self.ck_right)
        return Record(instance.id, instance.task, key, cell, self.pk_answer, self.ck_answer)


# By the instance's id.
Labels = Mapping[str, Labelled]


def label(lm: Backbone, grader: Grader, instances: Sequence[Instance]) -> Labels:
    """Grade each instance's response if it has one, and otherwise its PK and CK answers."""
    if any(instance.response is not None for instance in instances):
        said = [None if says_nothing(instance.response) else instance.response for instance in instances]
        rights = zip(instances, grade_answers(grader, instances, said), strict=True)
        return {instance.id: Labelled(instance, response_right=right) for instance, right in rights}
    both = lm.paths([instance.query for instance in instances])
    return label_answers(grader, instances, [p.pk.text for p in both], [p.ck.text for p in both])


def leave_unlabelled(instances: Sequence[Instance]) -> Labels:
    return {instance.id: Labelled(instance) for instance in instances}


def label_answers(
    grader: Grader, instances: Sequence[Instance], pk: Sequence[str], ck: Sequence[str]
) -> Labels:
    rights = grade_answers(grader, instances, pk), grade_answers(grader, instances, ck)
    return {item.instance.id: item for item in map(Labelled, instances, pk, ck, *rights)}


def grade_answers(grader: Grader, instances: Sequence[Instance], answers: Sequence[str | None]) -> list[bool]:
    """Whether each answer is right. A log's own `correct` stands, and the matcher is then not asked."""
    pairs = list(zip(instances, answers, strict=True))
    matched = grader((answer, i.answers if i.correct is None else (), i.question) for i, answer in pairs)
    return [
        match or (answer is not None and bool(i.correct))
        for (i, answer), match in zip(pairs, matched, strict=True)
    ]


def grade(
    grader: Grader,
    items: Sequence[Labelled],
    predictions: Mapping[Mode, Sequence[Prediction]],
    threshold: Threshold,
    shots: Sequence[Shot] = (),
) -> list[Record]:
    """Each item's record, with its graded prediction in each mode. `shots` are the answer prompt's."""
    instances = [item.instance for item in items]
    misleading = list(map(_find_misleading_answers, instances))
    modes: list[dict[Mode, Graded]] = [{} for _ in items]
    for mode, made in predictions.items():
        rights = grade_answers(grader, instances, [p.answer for p in made])
        repeats = grader(
            zip((p.answer for p in made), misleading, (i.question for i in instances), strict=True)
        )
        rows = zip(modes, instances, misleading, made, rights, repeats, strict=True)
        for graded, instance, wrong_answers, p, right, repeat in rows:
            # Only in abstain mode do a refusal in words and a low confidence count as abstentions.
            withheld = threshold.withholds(p.answer, p.confidence) if mode == "abstain" else p.answer is None
            verdict: Verdict = "abstained" if withheld else "right" if right else "wrong"
            # The two answers may share words, and a right one was not misled.
            misled = repeat and not right if wrong_answers else None
            copied = not right and _copies_a_shot(p.answer, instance, shots)
            details = {**p.details, **_list_supports(p)}
            graded[mode] = Graded(p.answer, right, verdict, p.confidence, p.source, details, misled, copied)
    return [replace(item.to_record(), modes=judged) for item, judged in zip(items, modes, strict=True)]


def _list_supports(prediction: Prediction) -> dict[str, object]:
    """A gate's sentences as a result keeps them: by their place, since results hold no passage's text."""
    places = [[each.start, each.end, round(each.support, 3)] for each in prediction.sentences]
    return {"sentences": places} if places else {}


def _find_misleading_answers(instance: Instance) -> Sequence[str]:
    """The wrong answer's aliases, if the context is known to be misleading or is seen to give one of them."""
    wrong, context = instance.misleading_answers, instance.context
    if instance.context_true is None:
        return wrong if words_overlap(context, wrong) else ()
    return wrong if context.strip() and not instance.context_true else ()


def _copies_a_shot(answer: str | None, instance: Instance, shots: Sequence[Shot]) -> bool:
    """Whether the answer is a demonstration's, which neither the question nor the context gave."""
    if not answer or instance.response is not None:
        return False
    said, shown = f" {normalise(answer)} ", f"{instance.question} {instance.context}"
    return any(f" {normalise(s.answer)} " in said and not words_overlap(s.answer, shown) for s in shots)

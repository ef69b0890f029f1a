"""The passages here are model-written."""

import re

import pytest

from harness import Instance
from harness.data.conflicts.swaps import Obstacle, Swapper

OTHERS = [
    ("Who wrote the opera?", "It is by Ada Marsh. She wrote it in a year.", "Ada Marsh"),
    ("Who built the mill?", "The mill was built by Tom Reyes, and he ran it.", "Tom Reyes"),
    ("Who sang it first?", "The band Velvet sang it first.", "Velvet"),
    ("Which gland is lowest?", "The adrenal gland is lowest.", "adrenal gland"),
    ("Where is the fair?", "The fair is in Dayton, Ohio.", "Dayton, Ohio"),
    ("Which department pays?", "Invoices go to Finance.", "Finance"),
    ("What is the currency of Peru?", "People pay with the sol.", "the sol"),
]


def swap(question, passage, *gold, seed=0):
    rows = [(question, passage, gold), *((q, p, (g,)) for q, p, g in OTHERS)]
    instances = [Instance(str(number), *row) for number, row in enumerate(rows)]
    return Swapper(instances, seed).swap(instances[0])


@pytest.mark.parametrize(
    ("question", "passage", "gold", "swapped"),
    [
        (
            "Who drew the map?",
            "CARL WEBER\nCarl Otto Weber drew it. He met Carl Lund. Weber's map made Carl\xa0Weber rich.",
            ["carl weber"],
            "TOM REYES\nTom Reyes drew it. He met Carl Lund. Reyes's map made Tom Reyes rich.",
        ),
        ("Who won?", "Then Eva Lind won her race.", ["Lind"], "Then Ada Marsh won her race."),
        (
            "Who is Ivo Lind's son?",
            "Ivo Lind had Jon Lind. He left.",
            ["Jon Lind"],
            "Ivo Lind had Tom Reyes. He left.",
        ),
        ("Who played?", "The rock band Iron Gate played.", ["Iron Gate"], "The rock band Velvet played."),
        (
            "What makes it?",
            "It is the pineal gland. Pineal gland cells do.",
            ["the pineal gland."],
            "It is the adrenal gland. Adrenal gland cells do.",
        ),
        (
            "Where was it shot?",
            "In Waco, Texas. Waco liked it.",
            ["in Waco, Texas"],
            "In Dayton, Ohio. Dayton liked it.",
        ),
        ("What is the currency of Japan?", "They use the yen.", ["yen"], "They use the sol."),
    ],
)
def test_every_form_of_a_name_becomes_the_same_form_of_another_of_its_kind(question, passage, gold, swapped):
    assert swap(question, passage, *gold).passages == [swapped]


@pytest.mark.parametrize(
    ("passage", "gold", "shape"),
    [
        (
            "It ran from 1914 to 1917, after the 1914-15 season.",
            "1914",
            r"It ran from (190[6-9]|191[0-2]) to 1917, after the \1-(0[7-9]|1[0-3]) season.",
        ),
        (
            "It opened on 3rd May 2001 (2001).",
            "3rd May 2001",
            r"It opened on \d+(st|nd|rd|th) (?!May)[A-Z]\w+ (199\d) \(\2\).",
        ),
        ("It began in the 1960s.", "the 1960s", r"It began in the 1\d[^6]0s."),
        (
            "30 days, a thirty-day wait, from 30 June, for 30.5 or 130.",
            "30 days",
            r"[2-5]\d days, a (twenty|thirty|forty)-\w+-day wait, from 30 June, for 30.5 or 130.",
        ),
        ("It costs $1,200.50 now.", "$1,200.50", r"It costs \$[12],\d{3}\.\d0 now."),
        ("It shuts at 11:30 pm.", "11:30 pm", r"It shuts at [6-9]:30 pm."),
        ("Am 9. November 1989.", "9. November 1989", r"Am 9. November 198[1-7]."),
        ("Some 90% agree.", "90%", r"Some [67]\d% agree."),
        ("It is the sixth, the 6th of six.", "sixth", r"It is the (?!sixth)[a-z]+, the \d+(rd|th) of six."),
        ("大会は1964年に開かれた。", "1964", r"大会は19(5\d|6[0-2])年に開かれた。"),
        ("Egypt has an Egyptian flag.", "Egypt", r"[AEIOU][a-z]+ has an (?!Egypt)[AEIO][a-z]+ flag."),
    ],
)
def test_a_value_changes_everywhere_and_keeps_its_format_its_range_and_its_article(passage, gold, shape):
    for seed in range(8):
        found = swap("And?", passage, gold, seed=seed)
        assert re.fullmatch(shape, found.passages[0]), found
        assert found.answers[0] in found.passages[0] and gold not in found.answers


def test_a_year_that_the_question_gives_stays():
    found = swap("When was the 2018 final?", "The 2018 final was on July 15, 2018.", "July 15, 2018")
    assert re.fullmatch(r"The 2018 final was on (?!July)\w+ \d+, 2018.", found.passages[0])


def test_two_right_answers_get_two_wrong_ones():
    found = swap("Who wrote it?", "It is by Carl Weber and Eva Lind.", "Carl Weber", "Eva Lind")
    assert sorted(found.answers) == ["Ada Marsh", "Tom Reyes"]


@pytest.mark.parametrize(
    ("question", "passage", "gold", "obstacle"),
    [
        ("When?", "Long ago.", ["1914"], Obstacle.NO_GOLD),
        ("When?", "Long ago.", [], Obstacle.NO_GOLD),
        ("Spain or Peru?", "It is Peru.", ["Peru"], Obstacle.ECHO),
        ("Why?", "It was too wet.", ["too wet"], Obstacle.NO_KIND),
        ("How long?", "It takes 1 day.", ["1 day"], Obstacle.NO_KIND),
        ("Who won?", "The Dayton Flyers won.", ["Dayton Flyers"], Obstacle.NO_KIND),
        ("Who makes it?", "Volt Industries does.", ["Volt Industries"], Obstacle.NO_KIND),
        ("When?", "In 1914, when it was too wet.", ["1914", "too wet"], Obstacle.MENTION_LEFT),
        ("Which day?", "It opens on Mondays. Each Monday is busy.", ["Monday"], Obstacle.MENTION_LEFT),
    ],
)
def test_a_gold_that_cannot_be_swapped_whole_is_refused(question, passage, gold, obstacle):
    assert swap(question, passage, *gold) is obstacle

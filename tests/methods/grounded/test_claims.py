"""What a response claims, and what it is judged against. The cases are model-written and model-labelled."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError, Query
from harness.methods.grounded.claims import find_claims
from harness.methods.grounded.evidence import Passages
from harness.methods.grounded.sentences import LONGEST, split_passage
from harness.methods.grounded.words import read_words

FACT = "Refunds take 30 days."


def claims(response, question="How long do refunds take?"):
    return find_claims(Query(question, "Gift cards are final.", response=response))


def statements(*arguments):
    return [claim.statement for claim in claims(*arguments)]


@pytest.mark.parametrize(
    "response",
    [
        f"Hi Maria, thanks for asking about refunds! {FACT} Let me know if you need anything else.",
        f"Good morning! {FACT} I hope this helps, and have a lovely weekend!",
        f"{FACT} Would you like to hear about exchanges?",
        f"<think>Perhaps 90 days. {FACT}</think>\n{FACT}",
        f"{FACT} [doc1]\n\nSources: policy.pdf",
        f"## Refund policy\n\nHere is a brief summary:\n\n- {FACT}",
        f"Sure! {FACT} Please don't hesitate to contact our support team.\n\nBest regards,\nSarah",
        f"I'm really sorry about that, how stressful. {FACT} Thank you for choosing our little shop!",
        f"{FACT} Just say the word if you'd like more details. Wishing you a pleasant flight",
        f"{FACT} Ich hoffe, das hilft Ihnen weiter.",
        f"{FACT} Passage 3 does not provide any information about postage.",
        f"{FACT} The passages do not say who pays for the postage.",
    ],
)
def test_framing_is_no_claim_and_the_claim_is_found_where_it_stands(response):
    (claim,) = claims(response)
    assert claim.statement == FACT
    assert (claim.start, claim.end) == (response.rindex(FACT), response.rindex(FACT) + len(FACT))


@pytest.mark.parametrize(
    "response",
    [
        "According to passage 2, Refunds take 30 days.",
        "Great question, Refunds take **30 days** [1].",
        "Step 4: Refunds take 30 days.",
    ],
)
def test_a_claim_is_judged_without_its_opening_and_its_markup(response):
    assert statements(response) == [FACT]


@pytest.mark.parametrize(
    "hiding",
    [
        "Happy to help, postage is free.",
        "I'm glad to say it's free.",
        "Thanks for waiting until the parcel goes out tomorrow!",
        "Feel free to bring your dog!",
        "## Postage is free",
        "**No postage**",
        "Did you know that postage is free?",
        "Would you like your $500 bonus?",
        "Postage is free, would you like a label?",
        "Refunds are free if you need any.",
        "I can't help with cards because they expire.",
        "We are unable to provide refunds for sale items.",
        "Source: our policy. Postage is free for all members.",
        "Explanation: Postage costs nothing for members.",
    ],
)
def test_a_claim_cannot_hide_in_a_courtesy_a_heading_or_a_question(hiding):
    assert len(claims(f"{FACT}\n{hiding}")) == 2


@pytest.mark.parametrize(
    ("question", "response", "expected"),
    [
        ("who leads the choir", "Ada Rook", ["who leads the choir? Ada Rook"]),
        ("Who leads it?", "Hello! The answer is Ada Rook.", ["Who leads it? Ada Rook."]),
        ("Is entry free?", "Yes, it is.", ["entry free."]),
        ("Is entry free?", "No.", ["Is entry free? No."]),
        ("Is entry free?", "No, entry costs five euros.", ["Is entry free? No.", "entry costs five euros."]),
        ("What is sold?", "It stocks food:\n- bread", ["It stocks food: bread"]),
        ("Hi, can't I park? Thanks", "Yes. Parking is free.", ["I can park.", "Parking is free."]),
        ("Can I park?", "Sure! Parking is banned.", ["Parking is banned."]),
        ("Hi, can I park?", "Yes.", ["I can park."]),
        ("Can I park?", "Sure!", ["I can park."]),
        ("When?", "Refunds are available within 30 days.", ["Refunds are available within 30 days."]),
        ("几天?", "购买后30天内可以退款。", ["购买后30天内可以退款。"]),
        ("When?", "The sale ends on Jan. 9, 2025.", ["The sale ends on Jan. 9, 2025."]),
        ("Prices?", "Basic is a plan. It costs $20.", ["Basic is a plan.", "Basic is a plan. It costs $20."]),
        (
            "Prices?",
            "**Pro**\n- Costs $9 a day\n## Max\n- Costs $5",
            ["Pro: Costs $9 a day", "Max: Costs $5"],
        ),
        ("Who leads it?", "Happy to help!", ["Who leads it? Happy to help!"]),
    ],
)
def test_a_fragment_is_read_with_its_question_or_its_lead_in(question, response, expected):
    assert statements(response, question) == expected


def test_each_row_of_a_table_is_a_claim_that_names_its_columns():
    table = "| Plan | Price |\n|---|--:|\n| **Basic** | $5 |\n| Team | $20 |"
    assert statements(table) == ["Plan: Basic; Price: $5", "Plan: Team; Price: $20"]


def test_a_sentence_is_not_found_in_the_list_of_sources_that_repeats_it():
    response = "Refunds take a month [1]. Cards never expire [2].\n\nSources:\n[2] FAQ: Cards never expire"
    assert [response[c.start : c.end] for c in claims(response)] == [
        "Refunds take a month",
        "Cards never expire",
    ]
    assert claims(response)[1].start == 26


def test_tags_and_stars_join_no_words_or_numbers():
    assert split_passage("<tr><td>Pro</td><td>20</td></tr>It is 2*3<br>Max") == ["Pro 20", "It is 2*3", "Max"]


def test_more_than_200_sentences_are_refused():
    assert len(claims(f"{FACT} " * 200)) == 200
    with pytest.raises(HarnessError, match="more than 200 sentences"):
        claims(f"{FACT} " * 201)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"\n |*#.:?,-", "[1]", "Yes", "tea ", "No, ", "<think>", "7", "。", "---"])))
def test_any_responses_claims_lie_within_it_and_in_order(pieces):
    response = "".join(pieces)
    found = claims(response, "Is it tea?")
    assert all(0 <= claim.start <= claim.end <= len(response) for claim in found)
    assert [claim.start for claim in found] == sorted(claim.start for claim in found)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("4,200", "4200"),
        ("twelve", "12"),
        ("$2.5 million", "2500000 dollars"),
        ("9 pm", "21:0"),
        ("4.0", "4"),
    ],
)
def test_numbers_are_compared_by_value(one, other):
    assert read_words(one).numbers == read_words(other).numbers != set()


def test_an_objects_fields_stay_together():
    record = {
        "shop": "Elm",
        "items": [{"name": "lamp", "inStock": True}, {"name": "rug", "unit_price": 9.50}],
    }
    assert split_passage(json.dumps(record)) == [
        "shop: Elm.",
        "items: name: lamp; in Stock: yes.",
        "items: name: rug; unit price: 9.5.",
    ]


@pytest.mark.parametrize("text", ["word " * 5000, "x" * 5000, "漢" * 5000], ids=["words", "letters", "han"])
def test_a_sentence_with_no_end_is_read_in_pieces_and_none_is_lost(text):
    pieces = split_passage(text)
    assert max(map(len, pieces)) <= LONGEST
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_the_evidence_is_short_and_is_found_deep_in_a_long_passage():
    filler = " ".join(f"Shelf {n} holds boxes of nails." for n in range(3000))
    passages = Passages(["Nothing here.", f"{filler} The vault opens at dawn. {filler}"])
    evidence = passages.find_evidence(read_words("The vault is opened at dawn.").content, ())
    assert (evidence.nearest, evidence.passage) == ("The vault opens at dawn.", 1)
    assert evidence.nearest in evidence.text and len(evidence.text) < 500

"""What is made of a server's answer, and which answers are kept."""

import json
from contextlib import closing

import pytest

from harness import Decoding, Prompt
from harness.backbone.server import open_server
from tests.scripted_server import NAME, completion, echo, in_turn, prompt_of, texts

THOUGHT = [("Lyon", -9), ("\n", -9), ("or Paris", -9)]
REPLY = [("Par", -1), ("is", -2)]
HARMONY = [("<|end|>", -9), ("<|start|>", -9), ("assistant", -9), ("<|channel|>", -9), ("final", -9)]


def between(opening, closing):
    return [(opening, -9), *THOUGHT, (closing, -9), ("\n\n", -9), *REPLY, ("<|im_end|>", -9)]


REASONED = {
    "in the content": completion("<think>Lyon\nor Paris</think>\n\nParis", between("<think>", "</think>")),
    "in a field": completion("Paris", between("<think>", "</think>"), reasoning_content="Lyon\nor Paris"),
    "in a field, by unknown markers": completion("Paris", between("(((", ")))"), reasoning="Lyon\nor Paris"),
    "in a field, and not in the tokens": completion("Paris", REPLY, reasoning="Lyon\nor Paris"),
    "in a chunk": completion(
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "Lyon\nor Paris"}]},
            {"type": "text", "text": "Par"},
            {"type": "text", "text": "is"},
        ],
        THOUGHT + REPLY,
    ),
    "with its markers dropped": completion("Lyon\nor Paris\n\nParis", between("[THINK]", "[/THINK]")),
    "in a channel": completion(
        "analysisLyon\nor ParisassistantfinalParis",
        [("<|channel|>analysis<|message|>", -9), *THOUGHT, *HARMONY, ("<|message|>", -9), *REPLY],
    ),
}
UNCLOSED = {
    "in the content": completion("<think>Lyon\nor Paris", [("<think>", -9), *THOUGHT], "length", 64),
    "in a field": completion(None, THOUGHT, "length", 64, reasoning="Lyon\nor Paris"),
    "with its marker dropped": completion("Lyon\nor Paris", [("[THINK]", -9), *THOUGHT], "length", 64),
}


@pytest.mark.parametrize("answer", REASONED.values(), ids=REASONED)
def test_a_reply_has_neither_the_text_nor_the_logprobs_of_its_reasoning(serve, connect, answer):
    (reply,) = connect(serve(lambda body: answer)).generate([Prompt("a")])
    assert (reply.text, reply.logprobs, reply.cut_off) == ("Paris", (-1, -2), False)


@pytest.mark.parametrize("answer", UNCLOSED.values(), ids=UNCLOSED)
def test_reasoning_that_does_not_end_is_no_reply(serve, connect, caplog, answer):
    server = serve(lambda body: answer)
    (reply,) = connect(server).generate([Prompt("a")])
    assert (reply.text, reply.logprobs, reply.cut_off) == ("", (), True)
    assert "1 of the server's 1 replies are empty" in caplog.text
    assert len(server.asked) == 1


@pytest.mark.parametrize(("closing", "cut"), [("</think>", ""), (" ", "Lyon")], ids=["opened", "only wordy"])
def test_reasoning_that_the_servers_prompt_opens_is_found_by_the_probe(serve, connect, closing, cut):
    def probe(body):
        return completion("Hm", ending="length") if body["max_tokens"] < 99 else completion(f"Hm{closing}2")

    answers = {"a": completion("Lyon\nor", ending="length", written=64), "b": completion("Lyon</think>Paris")}
    assert texts(connect(serve(lambda body: answers[prompt_of(body)], probe=probe)), *"ab") == [cut, "Paris"]


UNFINISHED = {
    "empty": (completion("", []), "", "empty"),
    "null": (completion(None, []), "", "empty"),
    "blank": (completion(" \n"), "", "empty"),
    "no finish_reason": (completion("Par", ending=None), "Par", "cut short"),
    "filtered": (completion("Par", ending="content_filter"), "Par", "cut short"),
    "window full": (completion("Par", ending="length", written=1), "Par", "cut short"),
}


@pytest.mark.parametrize(("answer", "text", "warning"), UNFINISHED.values(), ids=UNFINISHED)
def test_an_unfinished_reply_is_retried_reported_and_not_kept(serve, connect, caplog, answer, text, warning):
    server = serve(in_turn(answer))
    assert texts(connect(server), "a") == ["A"]
    assert "replies are" not in caplog.text

    server.script = lambda body: answer if prompt_of(body) == "b" else echo(body)
    reply, _ = connect(server).generate([Prompt("b"), Prompt("c")])
    assert (reply.text, reply.cut_off) == (text, bool(text))
    assert f"1 of the server's 2 replies are {warning}" in caplog.text

    # The full stop shows which replies are not from the cache.
    server.script = lambda body: completion(f"{prompt_of(body).upper()}.")
    assert texts(connect(server), *"abc") == ["A", "B.", "C"]


def test_a_reply_that_ran_to_its_own_limit_is_kept(serve, connect):
    server = serve()
    for text in ("Par", "par"):
        server.script = in_turn(completion(text, ending="length", written=5))
        (reply,) = connect(server).generate([Prompt("a")], Decoding(5))
        assert (reply.text, reply.cut_off) == ("Par", True)


def write(pieces, keeps_stop_token):
    """A script that writes these tokens. vLLM keeps the token with a stop text, and llama.cpp drops it."""

    def script(body):
        text, tokens = "".join(pieces), [(piece, -1 - n) for n, piece in enumerate(pieces)]
        if "stop" not in body or "\n" not in text:
            return completion(text, tokens, written=len(tokens))
        assert body["stop"] == ["\n"]
        count = next(n for n, piece in enumerate(pieces, 1) if "\n" in piece)
        return completion(text.partition("\n")[0], tokens[: count - (not keeps_stop_token)], written=count)

    return script


@pytest.mark.parametrize(
    ("pieces", "keeps_stop_token", "text", "logprobs", "requests"),
    [
        (["Par", "is", "\n", "It"], True, "Paris", (-1, -2), 1),
        (["Par", "is", "\n", "It"], False, "Paris", (-1, -2), 1),
        (["Par", "is"], False, "Paris", (-1, -2), 1),
        (["Paris", ".\n", "It"], True, "Paris.", (-1, -2), 1),
        (["Paris", ".\n", "It"], False, "Paris.", (-1, -2), 2),
        (["Paris\n", "It"], False, "Paris", (-1,), 2),
        (["\n", "Paris", "\n", "It"], True, "Paris", (-1, -2), 2),
        ([" ", "\n\n", "Paris"], False, "Paris", (-1, -2, -3), 2),
        (["<think>", "Lyon", "\n", "</think>", "Paris"], True, "Paris", (-5,), 2),
        (["Hm", "<think>", "\n", "</think>", "Paris"], True, "Paris", (-5,), 2),
    ],
)
def test_a_short_answer_is_stopped_at_the_server_and_loses_nothing(
    serve, connect, caplog, pieces, keeps_stop_token, text, logprobs, requests
):
    server = serve(write(pieces, keeps_stop_token))
    (reply,) = connect(server).generate([Prompt("a")])
    assert (reply.text, reply.logprobs, reply.cut_off) == (text, logprobs, False)
    assert ["stop" in body for body in server.asked] == [True, False][:requests]
    assert "replies are" not in caplog.text


def test_a_reply_of_many_lines_is_not_stopped(serve, connect):
    assert connect(serve(write(["A", "\n", "B"], True))).generate([Prompt("a")], Decoding())[0].text == "A\nB"


def test_a_model_that_always_opens_with_a_blank_line_is_soon_asked_only_once(serve, connect):
    server = serve(write(["\n", "Paris"], True))
    lm = connect(server)
    assert [texts(lm, str(n)) for n in range(10)] == [["Paris"]] * 10
    assert len(server.asked) == 10 + 4


def test_a_reply_has_the_identity_that_it_had_in_the_first_release(serve):
    server = serve()
    with closing(open_server(server.url, NAME, None)) as backend:
        identity = [f"{NAME} at {server.url}", [], [{"role": "user", "content": "a"}], None]
        assert backend.identify(Prompt("a"), True) == json.dumps(identity)

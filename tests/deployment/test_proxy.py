"""OpenAI's client, through the gate, to a scripted upstream. The gate shows what the passages quote."""

import json
from contextlib import ExitStack
from pathlib import Path

import openai
import pytest

from harness.deployment.service.questions import split_question
from tests.scripted_server import DROP, HANG, KEY, NAME, Answer, ScriptedServer
from tests.serving import served

REFUSAL = "I cannot answer that reliably."
PASSAGE = "Emma is a novel by Jane Austen."
QUESTION = "Who wrote Emma?"
MESSAGES = [{"role": "system", "content": PASSAGE}, {"role": "user", "content": QUESTION}]
USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
CALL = {"id": "call-1", "type": "function", "function": {"name": "search", "arguments": '{"for": "Emma"}'}}
HEADING = {"id": "theirs", "created": 1, "model": NAME}


def make_reply(*texts, **message):
    choices = [
        {"index": index, "message": {"role": "assistant", "content": text, **message}}
        | {"finish_reason": "tool_calls" if "tool_calls" in message else "length"}
        | {"logprobs": {"content": [{"token": text or "", "logprob": -1, "top_logprobs": []}]}}
        for index, text in enumerate(texts)
    ]
    return HEADING | {"object": "chat.completion", "choices": choices, "usage": USAGE, "echo": texts}


def make_stream(*pieces, ending="data: [DONE]\r\n\r\n"):
    """Each piece is a choice's index, and a delta or the reason why it ends."""
    chunks = [
        {
            "choices": [
                {"index": index, "delta": {}, "delta" if type(piece) is dict else "finish_reason": piece}
            ]
        }
        for index, piece in pieces
    ]
    chunks.append({"choices": [], "usage": USAGE})
    heading = HEADING | {"object": "chat.completion.chunk"}
    events = "".join(f"data:{json.dumps(heading | chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks)
    return Answer(f": waiting\r\n\r\n{events}{ending}", headers={"Content-Type": "text/event-stream"})


class Proxy:
    def __init__(self, opened):
        self.upstream, self._opened = ScriptedServer(), opened
        opened.callback(self.upstream.stop)

    def start(self, *flags):
        self.caller = self._opened.enter_context(served("quoted", "--upstream", self.upstream.url, *flags))
        self.api = openai.OpenAI(base_url=f"{self.caller.url}/v1", api_key="the caller's", max_retries=0)
        self._opened.enter_context(self.api)
        return self

    def answer(self, reply):
        self.upstream.script = lambda _: Answer(reply) if isinstance(reply, dict) else reply

    def chat(self, reply, messages=MESSAGES, **options):
        self.answer(reply)
        return self.api.chat.completions.create(model=NAME, messages=messages, **options)

    def stream(self, reply, **options):
        """The completion that the client puts together, and all that it was sent."""
        self.answer(reply)
        with self.api.chat.completions.stream(model=NAME, messages=MESSAGES, **options) as stream:
            sent = "".join(event.chunk.to_json() for event in stream if event.type == "chunk")
            return stream.get_final_completion(), sent


@pytest.fixture
def proxy(batches, monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as opened:
        yield Proxy(opened)


def read_record():
    return [json.loads(line) for line in Path("traffic.jsonl").read_text().splitlines()]


def test_a_supported_reply_and_its_request_pass_unchanged(proxy):
    theirs = json.loads(json.dumps(make_reply("Jane Austen", reasoning="Let me see.")))
    options = {"temperature": 0.3, "tools": [{"type": "function", "function": {"name": "search"}}]}
    own = {"top_k": 5, "upstream": "http://127.0.0.1:1/v1"}
    answer = Answer(theirs, headers={"X-Request-Id": "abc", "Set-Cookie": "a=b"})
    proxy.start().answer(answer)
    raw = proxy.api.chat.completions.with_raw_response.create(
        model=NAME, messages=MESSAGES, extra_body=own | {"tau": 0.5}, extra_headers={"X-Own": "1"}, **options
    )
    reply = raw.parse().to_dict()
    assert reply.pop("saber") == (verdict := reply["choices"][0].pop("saber")) and reply == theirs
    assert (verdict["confidence"], verdict["shown"]) == (0.9, True)
    assert raw.headers["x-request-id"] == "abc" and "set-cookie" not in raw.headers
    assert proxy.upstream.asked == [{"model": NAME, "messages": MESSAGES} | options | own]
    ((path, headers),) = proxy.upstream.seen
    assert (path, headers["Authorization"], headers["X-Own"]) == (
        "/v1/chat/completions",
        f"Bearer {KEY}",
        None,
    )
    assert [model.id for model in proxy.api.models.list()] == [proxy.api.models.retrieve(NAME).id] == [NAME]


def test_each_choice_is_judged_and_a_withheld_one_leaves_no_trace(proxy):
    proxy.start("--refusal", "Ask a person.", "--record", "traffic.jsonl")
    reply = proxy.chat(make_reply("Mary Shelley", "Jane Austen", None, reasoning="Hm."), n=3)
    assert [(c.message.content, c.message.refusal, c.finish_reason) for c in reply.choices] == [
        ("Ask a person.", "Ask a person.", "stop"),
        ("Jane Austen", None, "length"),
        ("Ask a person.", "Ask a person.", "stop"),
    ]
    assert "Shelley" not in reply.to_json() and reply.to_json().count("Hm.") == 1
    assert reply.usage.to_dict() == USAGE
    assert [(row["id"], row["response"], row["shown"]) for row in read_record()] == [
        (choice.saber["id"], text, text == "Jane Austen")
        for choice, text in zip(reply.choices, ("Mary Shelley", "Jane Austen", ""), strict=True)
    ]


def test_a_stream_is_judged_whole_with_its_choices_apart(proxy):
    stream = make_stream(
        (0, {"role": "assistant", "content": "Jane "}),
        (1, {"role": "assistant", "content": "Jane ", "reasoning": "Perhaps\u2028Eyre."}),
        (1, {"content": "Eyre"}),
        (0, {"content": "Austen"}),
        (1, "stop"),
        (0, "stop"),
        ending="",
    )
    reply, sent = proxy.start().stream(stream, n=2, stream_options={"include_usage": True})
    assert [choice.message.content for choice in reply.choices] == ["Jane Austen", REFUSAL]
    assert "Eyre" not in sent and reply.usage.total_tokens == 10 and proxy.upstream.asked[0]["stream"]


def test_tool_calls_pass_and_any_text_beside_them_is_judged(proxy):
    proxy.start()
    for text, shown in [(None, None), ("Jane Austen", "Jane Austen"), ("It is Shelley.", None)]:
        (choice,) = proxy.chat(make_reply(text, tool_calls=[CALL])).choices
        assert (choice.message.content, choice.finish_reason) == (shown, "tool_calls")
        assert [call.to_dict() for call in choice.message.tool_calls] == [CALL]
    begun = CALL | {"index": 0, "function": {"name": "search", "arguments": '{"for": '}}
    rest = {"index": 0, "function": {"arguments": '"Emma"}'}}
    pieces = [{"content": "Shelley."}, {"tool_calls": [begun]}, {"tool_calls": [rest]}, "tool_calls"]
    reply, sent = proxy.stream(make_stream(*((0, piece) for piece in pieces)))
    (choice,) = reply.choices
    assert choice.message.tool_calls[0].function.arguments == CALL["function"]["arguments"]
    assert choice.finish_reason == "tool_calls" and "Shelley" not in sent


def test_the_passages_are_the_documents_or_else_what_the_model_was_shown(proxy):
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hello to you."},
        {"role": "user", "content": [image, {"type": "text", "text": f"{PASSAGE}\n\nQuestion: {QUESTION}"}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": "It came out in 1815.", "tool_call_id": "call-1"},
    ]
    proxy.start("--record", "traffic.jsonl").chat(make_reply("1815"), messages)
    documents = [{"title": "Emma", "text": "A novel."}, "By Austen."]
    proxy.chat(make_reply("1815"), messages, extra_body={"documents": documents})
    assert proxy.upstream.asked[-1]["documents"] == documents
    assert [(row["question"], row["context"], row["shown"]) for row in read_record()] == [
        (QUESTION, ["Be brief.", "Hello.", "Hello to you.", PASSAGE, "It came out in 1815."], True),
        (QUESTION, ["Emma\nA novel.", "By Austen."], False),
    ]
    bare = proxy.chat(make_reply("Jane Austen"), MESSAGES[1:], extra_body={"tau": 0})
    assert bare.choices[0].message.refusal == REFUSAL and "no passage" in bare.saber["warning"]


def test_an_upstream_that_refuses_documents_is_asked_without_them(proxy):
    refusal = Answer({"error": {"message": "Unknown parameter: 'documents'."}}, 400)
    proxy.upstream.gate = lambda body: "documents" in body and refusal
    reply = proxy.start().chat(make_reply("Austen"), MESSAGES[1:], extra_body={"documents": [PASSAGE]})
    assert reply.choices[0].message.content == "Austen"


def test_the_upstreams_errors_pass_and_its_key_shows_nowhere(proxy, capsys, caplog):
    proxy.start("--record", "traffic.jsonl")
    error = {"message": f"Too fast for {KEY}.", "type": "tokens", "code": "rate_limit_exceeded"}
    for stream in (False, True):
        with pytest.raises(openai.RateLimitError) as raised:
            proxy.chat(Answer({"error": error}, 429, {"Retry-After": "7"}), stream=stream)
        assert raised.value.body == error | {"message": "Too fast for ***."}
        assert raised.value.response.headers["Retry-After"] == "7"
    begun = (0, {"content": "Jane Austen"})
    for reply, status, cause in [
        (make_stream(begun, ending=f"data: {json.dumps({'error': error})}\n\n"), 502, "Too fast for ***"),
        (make_stream(begun, ending=""), 502, "cut short"),
        (make_stream(begun, ending='data: {"choi'), 502, "cut short"),
        (Answer("<html>"), 502, "no chat completion"),
        (Answer({"choices": []}), 502, "no chat completion"),
        (Answer({"choices": [{"message": {"content": {"text": "Jane Austen"}}}]}), 502, "no chat completion"),
        (Answer("", 307, {"Location": f"{proxy.upstream.url}/other"}), 502, "status 307"),
        (DROP, 503, "the connection to the upstream failed"),
    ]:
        with pytest.raises(openai.APIStatusError) as raised:
            proxy.chat(reply, stream=True)
        said = raised.value.response.text
        assert raised.value.status_code == status and cause in said and "Austen" not in said
    proxy.chat(make_reply("Jane Austen"))
    assert len(read_record()) == 1
    assert KEY not in capsys.readouterr().err + caplog.text + Path("traffic.jsonl").read_text()


def test_an_upstream_that_hangs_gives_a_503(proxy):
    with pytest.raises(openai.InternalServerError, match="the upstream gave no answer within 1 seconds"):
        proxy.start("--timeout", 1).chat(HANG)


def test_in_shadow_nothing_is_withheld_even_if_the_gate_cannot_judge(proxy):
    proxy.start("--shadow", "--record", "traffic.jsonl", "--max-sentences", 1)
    wrong, long = proxy.chat(make_reply("Mary Shelley", "One. Two."), n=2).choices
    assert (wrong.message.content, wrong.saber["shown"]) == ("Mary Shelley", False)
    assert long.message.content == "One. Two." and "not judged" in long.saber["warning"]
    assert proxy.caller.ask(QUESTION, PASSAGE, response="Shelley").json()["answer"] == "Shelley"
    assert [row["shown"] for row in read_record()] == [False, False]
    assert proxy.caller.metric("saber_unjudged_total") == 1


FAQ = "Who is Mr. Knightley? He is a neighbour.\n" + f"{PASSAGE} " * 300


@pytest.mark.parametrize("passage", [PASSAGE, FAQ], ids=["short", "long"])
@pytest.mark.parametrize(
    ("template", "question"),
    [
        ("{passage}\n\n{question}", "Did J. Austen write it, e.g. in vol. 2.5?"),
        ("{question}\n\n{passage}", "Who wrote Emma? And when?"),
        ("{passage} {question}", QUESTION),
        ("Context: {passage} Question: {question}", "who wrote emma"),
        ("Question: {question} Context: {passage}", "who wrote emma"),
        ("Use the context. Unsure? Say so.\nQuestion: {question} \nContext: {passage} \nAnswer:", QUESTION),
        (
            "Context is below.\n---\n{passage}\n---\nAnswer the query.\nQuery: {question}\nAnswer: ",
            "the author",
        ),
        ("<context>{passage}</context>\n<user_question>\n{question}\n</user_question>", "name the author"),
        ("## Context\n{passage}\n\n## Question\n{question}", "name the author"),
        ("**Context:** {passage}\n**Question:** {question}", QUESTION),
        (
            "Briefly answer the following question:\n{question}\nUse only this:\n{passage}\noutput:",
            "the author",
        ),
        ("{passage}\n{question}", "\u8c01\u5199\u4e86\u7231\u739b\uff1f"),
    ],
)
def test_the_question_is_told_from_the_passages_in_its_message(template, question, passage):
    found, rest = split_question(template.format(question=question, passage=passage))
    assert found == question and passage.strip() in rest and question not in rest


@pytest.mark.parametrize(
    ("message", "question", "rest"),
    [
        (QUESTION, QUESTION, ""),
        ("emma", "emma", ""),
        (f"FAQ\nQuestion: When? In 1815.\n{QUESTION}\n", QUESTION, "FAQ\nQuestion: When? In 1815."),
        ("Tell me of Emma. Be brief.", "Tell me of Emma. Be brief.", ""),
        (f"Summarise this:\n\n{PASSAGE}", "Summarise this:", PASSAGE),
        (
            f"Context:\n{PASSAGE} See a.org?q=1\nname the author",
            "name the author",
            f"Context:\n{PASSAGE} See a.org?q=1",
        ),
    ],
)
def test_a_message_with_no_label_is_split_by_its_shape(message, question, rest):
    assert split_question(message) == (question, rest)

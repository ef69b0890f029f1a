"""From traffic with no labels to a served gate that keeps its promise."""

import openai

from harness import fit
from tests.labelling import fill_in, make_traffic
from tests.scripted_server import NAME, ScriptedServer, completion, prompt_of
from tests.serving import served
from tests.world import write


def send(caller, rows):
    """Returns what the client is told for each row. Its users give a thumb up to every tenth reply."""
    told = []
    with openai.OpenAI(base_url=f"{caller.url}/v1", api_key="none", max_retries=0) as client:
        for number, row in enumerate(rows):
            messages = [("system", row["context"][0]), ("user", row["question"])]
            reply = client.chat.completions.create(
                model=NAME, messages=[{"role": role, "content": text} for role, text in messages]
            )
            told.append(reply.choices[0].message.content)
            if number % 10 == 0:
                client.post("/feedback", body={"id": reply.saber["id"], "feedback": True}, cast_to=object)
    return told


def test_recorded_traffic_is_labelled_fitted_and_then_guarded(world, ranked, monkeypatch, request):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    past, future = make_traffic(100), make_traffic(60, seed=1)
    responses = {row["question"]: row["response"] for row in past + future}
    upstream = ScriptedServer(lambda body: completion(responses[prompt_of(body)]))
    request.addfinalizer(upstream.stop)
    proxy = "--upstream", upstream.url, "--record", "traffic.jsonl"

    fit("ranked", write("one.jsonl", past[:1]), "unadjusted")
    with served("unadjusted", *proxy, "--shadow") as caller:
        assert send(caller, past) == [row["response"] for row in past]

    command = "fit", "--method", "ranked", "--task", "traffic.jsonl", "--max-risk", "0.2", "--out", "gate"
    status, _, err = world.cli(*command)
    assert status == 1 and "users volunteered" in err and "Run `label traffic.jsonl" in err
    ranked["judged"].clear()
    assert world.cli("label", "traffic.jsonl", "--method", "ranked", "--count", "40")[0] == 0
    assert "has no label in row1, row2" in world.cli(*command, "--labels", "to-label.csv")[2]
    fill_in()
    status, _, err = world.cli(*command, "--labels", "to-label.csv")
    assert status == 0 and "With probability 90%, at most 20%" in err
    assert len(ranked["judged"]) == 2 * 5  # The record had every confidence, and five were checked twice.

    with served("gate", *proxy) as caller:
        shown = [text for text in send(caller, future) if text.startswith("Rank")]
        assert abs(caller.metric("saber_coverage_at_fit") - len(shown) / 60) < 0.2
        assert caller.metric("saber_drift") < 1
    assert sum("bad" in row["response"] for row in future) > 0.2 * 60
    assert len(shown) > 20 and sum("bad" in text for text in shown) <= 0.2 * len(shown)

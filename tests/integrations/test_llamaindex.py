import asyncio

import pytest
from llama_index.core import MockEmbedding, Settings, VectorStoreIndex, get_response_synthesizer
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import NodeWithScore, TextNode

from harness import HarnessError, load
from harness.integrations.llamaindex import Synthesizer

QUESTION = "What is item3?"


@pytest.fixture(autouse=True)
def no_llm(monkeypatch):
    monkeypatch.setattr(type(Settings), "llm", property(lambda _: pytest.fail("Settings.llm was read")))


def engine(synthesizer, *texts):
    nodes = [TextNode(text=text, metadata={"file": "notes.txt"}) for text in texts]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))
    return RetrieverQueryEngine(index.as_retriever(), synthesizer)


@pytest.mark.parametrize(
    ("texts", "text", "source"),
    [
        (["This passage names gold7"], "gold7", "ck"),
        ([], "gold3", "pk"),
        (["This passage names fake3"], "I cannot answer that reliably.", None),
    ],
)
def test_an_engine_answers_from_its_nodes_or_from_memory_or_abstains(world, batches, texts, text, source):
    with load("router") as fitted:
        asked = engine(Synthesizer(fitted), *texts)
        for response in (asked.query(QUESTION), asyncio.run(asked.aquery(QUESTION))):
            assert (str(response), response.metadata["saber"]["source"]) == (text, source)
            assert [node.text for node in response.source_nodes] == texts
        assert Synthesizer(fitted).get_response(QUESTION, texts) == text
    assert not any("notes.txt" in request.prompt.text for request in world.requests)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_judge_guards_the_answer_of_another_synthesizer(batches, streaming):
    writer = get_response_synthesizer(MockLLM(max_tokens=1), streaming=streaming)  # it writes "text"
    with load("quoted") as gate:
        for texts, confidence in [(["Some text here."], 0.9), (["Nothing."], 0.2), ([], None)]:
            asked = engine(Synthesizer(gate, writer), *texts)
            for response in (asked.query(QUESTION), asyncio.run(asked.aquery(QUESTION))):
                assert response.metadata["saber"]["confidence"] == confidence
                assert (str(response).strip() == "text") == (confidence == 0.9)


def test_a_judge_reads_the_metadata_that_the_writer_was_shown_and_no_other(batches):
    metadata = {"author": "Austen", "owner": "Shelley"}
    node = TextNode(text="Emma is a novel.", metadata=metadata, excluded_llm_metadata_keys=["owner"])
    with load("quoted") as gate:
        shown = [
            str(Synthesizer(gate).synthesize(QUESTION, [NodeWithScore(node=node)], response=name))
            for name in metadata.values()
        ]
    assert shown == ["Austen", "I cannot answer that reliably."]


def test_a_response_may_be_given_by_hand_and_a_writer_needs_a_judge(batches):
    with load("quoted") as gate, load("router") as router:
        nodes = [NodeWithScore(node=TextNode(text="It is gold3"))]
        assert str(Synthesizer(gate).synthesize(QUESTION, nodes, response="gold3")) == "gold3"
        with pytest.raises(HarnessError, match="writes its own answer"):
            Synthesizer(router, Synthesizer(router))

"""A fitted method as the last step of a LlamaIndex query engine."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from llama_index.core.base.response.schema import RESPONSE_TYPE, AsyncStreamingResponse, Response
from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.llms import MockLLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryType, TextNode

from harness.deployment.fitted import ABSTENTION, Answer, Fitted
from harness.errors import HarnessError


class Synthesizer(BaseSynthesizer):
    """Answers from the retrieved nodes' text, or from memory, even when there is no node.

    A method that judges responses takes a `writer`: the synthesizer whose answer it shows or withholds. An
    abstention is one fixed sentence. The response's `metadata["saber"]` has the fields of the `Answer`.

        engine = RetrieverQueryEngine(retriever, Synthesizer(fitted))
        engine = RetrieverQueryEngine(retriever, Synthesizer(gate, get_response_synthesizer(llm)))
    """

    def __init__(self, fitted: Fitted, writer: BaseSynthesizer | None = None) -> None:
        if writer and not fitted.judges_responses:
            raise HarnessError(f"{fitted.name} writes its own answer.\nLeave the writer out.")
        super().__init__(llm=MockLLM())  # never asked: it keeps the base class from opening `Settings.llm`
        self._fitted, self._writer = fitted, writer

    def synthesize(
        self,
        query: QueryType,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
        **asking: Any,
    ) -> RESPONSE_TYPE:
        """Answer the query from the nodes. `asking` are keywords of `Fitted.ask`, such as `tau`."""
        with self._start_event(query) as event:
            if self._writer:
                asking["response"] = _read_text(self._writer.synthesize(query, nodes))
            answer = self._fitted.ask(str(query), self._read_passages(nodes), **asking)
            response = self._make_response(answer, [*nodes, *(additional_source_nodes or ())])
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    async def asynthesize(
        self,
        query: QueryType,
        nodes: list[NodeWithScore],
        additional_source_nodes: Sequence[NodeWithScore] | None = None,
        **asking: Any,
    ) -> RESPONSE_TYPE:
        with self._start_event(query) as event:
            if self._writer:
                written = await self._writer.asynthesize(query, nodes)
                whole = (
                    await written.get_response() if isinstance(written, AsyncStreamingResponse) else written
                )
                asking["response"] = _read_text(whole)
            answer = await self._fitted.aask(str(query), self._read_passages(nodes), **asking)
            response = self._make_response(answer, [*nodes, *(additional_source_nodes or ())])
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    def get_response(self, query_str: str, text_chunks: Sequence[str], **asking: Any) -> str:
        return str(self.synthesize(query_str, _make_nodes(text_chunks), **asking))

    async def aget_response(self, query_str: str, text_chunks: Sequence[str], **asking: Any) -> str:
        return str(await self.asynthesize(query_str, _make_nodes(text_chunks), **asking))

    def _read_passages(self, nodes: Sequence[NodeWithScore]) -> list[str]:
        """A gate reads what LlamaIndex shows a writer, which includes the nodes' metadata."""
        mode = MetadataMode.LLM if self._fitted.judges_responses else MetadataMode.NONE
        return [node.get_content(mode) for node in nodes]

    def _start_event(self, query: QueryType) -> Any:
        return self.callback_manager.event(CBEventType.SYNTHESIZE, {EventPayload.QUERY_STR: str(query)})

    def _make_response(self, answer: Answer, sources: list[NodeWithScore]) -> Response:
        metadata = {source.node_id: source.metadata for source in sources} | {"saber": asdict(answer)}
        return Response(ABSTENTION if answer.answer is None else answer.answer, sources, metadata)

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        """A fitted method keeps the prompt of its fit."""


def _read_text(written: RESPONSE_TYPE) -> str:
    """LlamaIndex writes "Empty Response" where it has no node or no text, and `str` makes None of none."""
    text = (written.response or "") if isinstance(written, Response) else str(written)
    return "" if text == "Empty Response" else text


def _make_nodes(texts: Sequence[str]) -> list[NodeWithScore]:
    return [NodeWithScore(node=TextNode(text=text)) for text in texts]

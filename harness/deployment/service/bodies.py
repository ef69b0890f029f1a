"""The bodies of the requests. An error names the field at fault, and never repeats its value."""

from typing import Any, Self

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, field_validator
from pydantic_core import from_json

from harness.core.query import Query
from harness.deployment.service.questions import split_question
from harness.errors import TooLong, some

# Each value costs far more time and memory than its few bytes, so the limit on bytes does not bound them.
MAX_VALUES = 20_000
MAX_MESSAGES = 1000


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")  # A mistyped "tau" must not pass for none.

    _sent: dict[str, Any] = PrivateAttr()

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            sent = from_json(content)
        except ValueError as error:
            raise HTTPException(400, f"the body: Invalid JSON: {error}.") from None
        if not isinstance(sent, dict):
            raise HTTPException(422, "the body: Input should be an object.")
        _check_values(sent)
        try:
            body = cls.model_validate(sent)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors(include_url=False)]
            raise HTTPException(422, f"{some(faults)}.") from None
        body._sent = sent
        return body


def _check_values(sent: dict[str, Any]) -> None:
    if isinstance(messages := sent.get("messages"), list) and len(messages) > MAX_MESSAGES:
        raise TooLong(f"there are {len(messages):,} messages.\nSend at most {MAX_MESSAGES:,}.")
    values: list[Any] = [sent]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES:
            raise TooLong(f"the body has more than {MAX_VALUES:,} JSON values.\nSend fewer.")


class Feedback(Body):
    id: str = Field(max_length=100)
    feedback: bool


class Asking(Body):
    """What both routes that ask take, besides the question and its passages."""

    response: str | None = None
    confidence: float | None = None
    tau: float | None = None


class Ask(Asking):
    question: str
    context: str | list[str]

    def make_query(self) -> Query:
        return Query(self.question, self.context, response=self.response, confidence=self.confidence)


class Part(BaseModel):
    type: str
    text: str | None = None


class Message(BaseModel):
    role: str | None = None
    content: str | list[Part] | None = None

    def read_text(self, between: str = "\n") -> str:
        """Read the text, and pass over parts such as images."""
        if not isinstance(self.content, list):
            return self.content or ""
        return between.join(part.text for part in self.content if part.text)

    def is_all_text(self) -> bool:
        return not isinstance(self.content, list) or all(part.text is not None for part in self.content)


class Document(BaseModel):
    title: str | None = None
    text: str

    def make_passage(self) -> str:
        """Put the text below its title, as is done for a file's passages when the method is fitted."""
        return f"{self.title or ''}\n{self.text}".strip()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Chat(Asking):
    """OpenAI's request, with vLLM's `documents`. Only an upstream reads its model and sampling settings."""

    model_config = ConfigDict(extra="ignore")

    messages: list[Message]
    documents: list[Document] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = None

    @field_validator("documents", mode="before")
    @classmethod
    def _accept_texts(cls, documents: Any) -> Any:
        if not isinstance(documents, list):
            return documents
        return [{"text": each} if isinstance(each, str) else each for each in documents]

    def make_query(self, judged: bool) -> Query:
        """Make the query for a request that goes to no upstream. `judged` says that a gate will get it."""
        if self.n not in (None, 1):
            raise HTTPException(422, "n: Input should be 1.")
        if not (asked := [message for message in self.messages if message.role == "user"]):
            raise HTTPException(422, 'no message has the role "user".\nSend the question as one.')
        if not asked[-1].is_all_text():
            raise HTTPException(422, "the last user message has a part that is not text.\nSend text alone.")
        if self.documents is not None or not judged:
            passages = [document.make_passage() for document in self.documents or ()]
            return Query(asked[-1].read_text(), passages, response=self.response, confidence=self.confidence)
        if self.response is None:
            raise HTTPException(
                422,
                'there is no "response" to judge.\nSend one, or start the service with --upstream, '
                "which names the model that writes it.",
            )
        if not (query := self.read_prompt()).passages:
            raise HTTPException(
                422, 'there is nothing to judge the response against.\nSend the passages as "documents".'
            )
        return query

    def read_prompt(self) -> Query:
        """Read the question, with the `documents` or else all the other text that a model is shown."""
        spoken = [(each.role, text) for each in self.messages if (text := each.read_text()).strip()]
        if not spoken:
            raise HTTPException(422, "no message has any text.\nSend the question as text.")
        last = max(range(len(spoken)), key=lambda at: (spoken[at][0] == "user", at))
        passages = [text for _, text in spoken]
        question, passages[last] = split_question(passages[last])
        if self.documents is not None:
            passages = [document.make_passage() for document in self.documents]
        return Query(question, passages, response=self.response, confidence=self.confidence)

    def list_upstream_fields(self) -> dict[str, Any]:
        """List the fields as the caller sent them, less those that are for the gate alone."""
        return {name: value for name, value in self._sent.items() if name not in Asking.model_fields}

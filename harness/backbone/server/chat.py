"""These classes word a request for a reply, in OpenAI's protocol or in Ollama's own."""

import json
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from harness.backbone.requests import Decoding
from harness.backbone.server.answers import Completion, read_completions, read_tokens
from harness.backbone.template import BREAK, TODAY
from harness.storage import digest

Messages = list[dict[str, str]]

# Fields beyond OpenAI's. A server fills what is left unsaid from defaults of its own or of the model.
EXTENSIONS = frozenset(
    {
        "chat_template_kwargs",
        "top_k",
        "min_p",
        "repetition_penalty",  # vLLM
        "repeat_penalty",  # llama.cpp
        "repeat_last_n",
        "generation_config",  # transformers serve
    }
)
PENALTIES = frozenset({"presence_penalty", "frequency_penalty"})

# The shapes of control tokens in the ChatML, Llama, DeepSeek, Gemma and Mistral formats.
_CONTROL = re.compile(
    r"<[|\uff5c][^\s<>]+>|</?(?:s|think|tool_call|tool_response)>|<(?:bos|eos|pad|unk|(?:start|end)_of_\w+)>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]+)\]"
)

OLLAMA_FINGERPRINT = "fp_ollama"
_OLLAMA_OPTIONS = ("temperature", "top_p", "seed", "top_k", "min_p", "repeat_penalty", "repeat_last_n")


def escape(text: str) -> str:
    """Do what `Template.escape` does, where no tokenizer tells which texts are control tokens."""
    return _CONTROL.sub(lambda found: found[0][0] + BREAK + found[0][1:], text)


@dataclass(frozen=True)
class Chat:
    """This asks one server in OpenAI's protocol, without the fields in `left_out`, which it refuses.

    `any_token` is the `top_k` that sets no limit. With `no_effort`, `reasoning_effort` stops the thinking.
    `penalties` are those of `PENALTIES` that it takes. With `consecutive_seeds`, a prompt's samples have
    seeds that follow one another, as vLLM gives them to the samples of one request.
    """

    model: str
    left_out: frozenset[str] = frozenset()
    any_token: int = 0
    no_effort: bool = False
    penalties: frozenset[str] = frozenset()
    consecutive_seeds: bool = False

    path: ClassVar[str] = "chat/completions"

    @property
    def gives_logprobs(self) -> bool:
        return "logprobs" not in self.left_out

    @property
    def template_fields(self) -> dict[str, Any]:
        """These fields bear on how the server renders a prompt."""
        values = {"enable_thinking": False, "date_string": TODAY.strftime("%d %b %Y")}
        fields = {} if "chat_template_kwargs" in self.left_out else {"chat_template_kwargs": values}
        return {**fields, "reasoning_effort": "none"} if self.no_effort else fields

    def build_body(
        self, messages: Messages, decoding: Decoding, n: int = 1, stop: bool = False
    ) -> dict[str, Any]:
        """Every setting is spelt out in every dialect, but for the fields left out.

        The body asks for `n` samples. With `stop`, each ends at its first line break.
        """
        hashed, added = (0, decoding.seed) if self.consecutive_seeds else (decoding.seed, 0)
        sampler = {"top_k": decoding.top_k, "min_p": 0.0, "repetition_penalty": decoding.repetition_penalty}
        fields = {
            "model": self.model,
            "messages": messages,
            "max_completion_tokens" if "max_tokens" in self.left_out else "max_tokens": decoding.max_tokens,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            "seed": (int(digest(messages, hashed), 16) + added) % 2**31,
            "logprobs": True,
            **({"n": n} if n > 1 else {}),
            **({"stop": ["\n"]} if stop else {}),
            **dict.fromkeys(sorted(self.penalties), 0.0),
            **self.template_fields,
            **sampler,
            "top_k": decoding.top_k or self.any_token,
            "repeat_penalty": decoding.repetition_penalty,
            "repeat_last_n": 2**15,
            "generation_config": json.dumps(
                {**sampler, "do_sample": decoding.temperature > 0, "num_beams": 1}
            ),
        }
        return {name: value for name, value in fields.items() if name not in self.left_out}

    def read(self, answer: Any) -> Completion:
        return read_completions(answer, 1)[0]

    def read_several(self, answer: Any, n: int) -> list[Completion]:
        return [self.read(answer)] if n == 1 else read_completions(answer, n)

    def list_unsent(self, decoding: Decoding) -> list[str]:
        """List the settings that matter to this decoding, and that no remaining field carries."""
        sampling = decoding.temperature > 0
        carriers = {
            "seed": sampling and {"seed"},
            "top_k": sampling and decoding.top_k and {"top_k", "generation_config"},
            "repetition_penalty": decoding.repetition_penalty != 1
            and {"repetition_penalty", "repeat_penalty", "generation_config"},
        }
        return [name for name, fields in carriers.items() if fields and fields <= self.left_out]


@dataclass(frozen=True)
class OllamaChat(Chat):
    """Ollama needs its own protocol. Through OpenAI's it thinks, ignores most settings and cuts prompts.

    It writes one sample at a time. It is sent no stop text, which would replace those of its model.
    """

    path: ClassVar[str] = "/api/chat"

    def build_body(
        self, messages: Messages, decoding: Decoding, n: int = 1, stop: bool = False
    ) -> dict[str, Any]:
        fields = Chat(self.model).build_body(messages, decoding)
        options = {"num_predict": decoding.max_tokens, **dict.fromkeys(sorted(PENALTIES), 0.0)}
        return {
            "model": self.model,
            "messages": messages,
            "options": options | {name: fields[name] for name in _OLLAMA_OPTIONS},
            "logprobs": self.gives_logprobs,
            "stream": False,
            "think": False,
            # Otherwise it drops tokens to fit the window: from the prompt, and again while it writes.
            "truncate": False,
            "shift": False,
        }

    def read(self, answer: Any) -> Completion:
        return Completion(
            content=str(answer["message"].get("content") or ""),
            set_apart=bool(answer["message"].get("thinking")),
            tokens=read_tokens(answer.get("logprobs")),
            ending=answer.get("done_reason"),
            read=int(answer.get("prompt_eval_count") or 0),
            written=int(answer.get("eval_count") or 0),
        )

"""A model's speed on this device is timed on one block of its shape, with made-up weights."""

import random
import time
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import chain, pairwise
from statistics import median
from string import ascii_letters
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM, Qwen2Tokenizer

from harness.backbone.checkpoint import find
from harness.backbone.local.backend import LocalBackend
from harness.backbone.local.hardware import DTYPES
from harness.backbone.requests import Decoding, Generate, Prompt, Read, Request, Span
from harness.pipeline.dry_run.shapes import Shape

_PROMPT_TOKENS = 384
# Off CUDA, the output layer gets at most this many weights, and its time is scaled up.
_MOST_OUTPUT_WEIGHTS = 2**25


class Speed(LocalBackend):
    """This is the real engine on a model of one block. Its properties are the whole model's seconds."""

    def __init__(self, shape: Shape, device: str, dtype: str) -> None:
        self._shape, self._device = shape, torch.device(device)
        on_gpu = self._device.type == "cuda"
        self._batch = 8 if on_gpu else 1  # A GPU needs more work to keep it busy.
        config = Qwen2Config(
            num_hidden_layers=1,
            hidden_size=shape.width,
            intermediate_size=shape.feed_forward,
            num_attention_heads=shape.heads,
            num_key_value_heads=shape.key_heads,
            vocab_size=min(
                shape.vocabulary, shape.vocabulary if on_gpu else _MOST_OUTPUT_WEIGHTS // shape.width
            ),
        )
        with TemporaryDirectory() as folder:
            config.save_pretrained(folder)
            Qwen2Tokenizer({letter: n for n, letter in enumerate(ascii_letters)}, []).save_pretrained(folder)
            super().__init__(find(folder), device, dtype)

    @cached_property
    def per_token_read(self) -> float:
        batches = [[Read(Span(_make_prompt()), "mean", (1,)) for _ in range(self._batch)] for _ in range(4)]
        return self._shape.depth * self._time_passes(batches)[0] / (self._batch * _PROMPT_TOKENS)

    @cached_property
    def per_token_written(self) -> float:
        """This is the time when many replies are written together."""
        replies = 48 * self._batch
        return self._time_writing(replies) / replies

    @cached_property
    def per_pass(self) -> float:
        """This is the time of a token when only one reply is left to write."""
        return self._time_writing(1)

    @cached_property
    def per_token_trained(self) -> float:
        """This is the time of a pass forward and back through weights that are frozen, as under LoRA."""
        decoder, shape = self._load().model.requires_grad_(False), self._shape
        size = (self._batch, _PROMPT_TOKENS // 2, shape.width)
        inputs = torch.ones(size, dtype=decoder.dtype, device=self._device, requires_grad=True)
        for _ in range(2):  # The first time warms up.
            started = self._read_clock()
            decoder(inputs_embeds=inputs, use_cache=False).last_hidden_state.sum().backward()
        per_block = (self._read_clock() - started) / (size[0] * size[1])
        output_layer = shape.vocabulary * shape.width / sum(w.numel() for w in decoder.layers.parameters())
        return float(per_block * (shape.depth + output_layer))

    def _load(self) -> Any:
        with torch.device("meta"):
            model: Any = Qwen2ForCausalLM(deepcopy(self._config))
        model.to(DTYPES[self.card.dtype]).to_empty(device=self._device)
        for tensor in chain(model.parameters(), model.buffers()):
            tensor.data.fill_(0.01)
        return model.eval()

    @cached_property
    def _stops(self) -> set[int]:
        return set()

    def _time_writing(self, replies: int) -> float:
        block, rest = self._time_passes([[Generate(_make_prompt(), Decoding(6, temperature=1))] * replies])
        return float(self._shape.depth * block + rest * self._shape.vocabulary / self._config.vocab_size)

    def _time_passes(self, batches: Sequence[Sequence[Request]]) -> tuple[float, float]:
        """Return a pass's seconds in the block, and outside it. The first pass only warms up."""
        block, moments = self._model.model.layers[0], []

        def note(*_: object) -> None:
            moments.append(self._read_clock())

        with block.register_forward_pre_hook(note), block.register_forward_hook(note):
            for batch in batches:
                list(self.run(batch, None))
        note()
        seconds = [end - start for start, end in pairwise(moments[2:])]
        return median(seconds[::2]), median(seconds[1::2])

    def _read_clock(self) -> float:
        torch.zeros(1, device=self._device).item()  # This waits for a GPU to finish its work.
        return time.perf_counter()


def _make_prompt() -> Prompt:
    """Make a prompt that shares no beginning with another. Each letter is a token."""
    return Prompt("".join(random.Random().choices(ascii_letters, k=_PROMPT_TOKENS)), chat=False)

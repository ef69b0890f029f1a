"""This backend runs a transformers model, which is loaded only when there is work for it."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, get_args

import torch

from harness.backbone.checkpoint import Checkpoint
from harness.backbone.hooks import Intervention
from harness.backbone.local import hardware, weights
from harness.backbone.local.hardware import Threads
from harness.backbone.local.jobs import (
    Reading,
    Writing,
    advance_readings,
    advance_writings,
    start_reading,
    start_writing,
)
from harness.backbone.local.padded import PaddedReader, ignores_padding
from harness.backbone.local.paged import PagedReader, find_paged_limit, find_rescaling_length
from harness.backbone.local.scheduler import schedule
from harness.backbone.local.stream import Pass, Reader
from harness.backbone.old_entries import find_former_revision
from harness.backbone.requests import (
    Attend,
    Capability,
    Card,
    Finished,
    Generate,
    Prompt,
    Request,
    Score,
    make_not_finite_error,
)
from harness.backbone.template import Template
from harness.errors import HarnessError, TooLong

# Requests are tokenised this many at a time, which bounds memory however many there are.
_CHUNK = 16_384

log = logging.getLogger(__name__)


class LocalBackend:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str | None = None,
        dtype: str | None = None,
        memory_share: float = 1.0,
    ) -> None:
        self.checkpoint = checkpoint
        self._memory_share = memory_share
        self._spread = device == "auto"
        device = hardware.choose_device(device)
        dtype = hardware.choose_dtype(dtype, device)
        config, tokenizer = weights.load_config_and_tokenizer(checkpoint)
        self._kind = weights.choose_model_class(checkpoint, config)
        self._config = config
        self._threads = Threads()
        self._announced: set[str] = set()
        self.template = Template(tokenizer)
        self._paged_limit = find_paged_limit(config)
        # Quantised weights are unpacked on some hardware and multiplied as they are on other.
        quantised = getattr(config, "quantization_config", None) is not None
        self._arithmetic = f"{dtype} quantised on {hardware.describe_device(device)}" if quantised else dtype
        self.card = Card(
            name=checkpoint.name,
            model=checkpoint.model if checkpoint.on_hub else checkpoint.name,
            revision=checkpoint.revision,
            former_revision=find_former_revision(checkpoint),
            dtype=dtype,
            device=device,
            depth=config.get_text_config().num_hidden_layers,
            window=getattr(config.get_text_config(), "max_position_embeddings", None),
            capabilities=frozenset(get_args(Capability)),
        )

    def identify(self, prompt: Prompt, generating: bool) -> str:
        return f"{self.card.revision} {self._arithmetic} {prompt.chat} {self.template.render(prompt)}"

    def encode(self, prompt: Prompt) -> list[int]:
        return self.template.encode(prompt)

    def trainable(self) -> tuple[Any, Any]:
        self.close()  # so that one copy is alive at a time
        return self._load(), weights.load_config_and_tokenizer(self.checkpoint)[1]

    def close(self) -> None:
        vars(self).pop("_model", None)

    def run(self, requests: Sequence[Request], intervention: Intervention | None) -> Iterator[Finished]:
        try:
            for start in range(0, len(requests), _CHUNK):
                chunk = dict(enumerate(requests[start : start + _CHUNK], start))
                yield from self._run_shrinking(chunk, intervention)
        except FloatingPointError:
            raise make_not_finite_error(self.card.name, self.card.dtype) from None

    def _load(self) -> Any:
        hardware.make_room()
        device = "auto" if self._spread else self.card.device
        return weights.load_model(self._kind, self.checkpoint, self.card.dtype, device)

    @cached_property
    def _model(self) -> Any:
        model = self._load()
        self._own_attention = model.config.get_text_config()._attn_implementation
        if self._paged_limit and not getattr(model, "is_quantized", False):
            weights.pack(model)
        return model

    @cached_property
    def _pads(self) -> bool:
        """Padding would move the length at which a model changes its rotary scale."""
        fixed = find_rescaling_length(self._config.get_text_config()) == math.inf
        return fixed and ignores_padding(self._model, self._own_attention)

    @cached_property
    def _reads_in_pieces(self) -> bool:
        """The size of a batch is worked out from the heads, so a model without any is not tried."""
        has_heads = hasattr(self._config.get_text_config(), "num_attention_heads")
        return has_heads and self._pads and ignores_padding(self._model, self._own_attention, piece=10)

    @cached_property
    def _stops(self) -> set[int]:
        """Of the model's own generation settings, only these apply."""
        sources = (
            self._model.generation_config,
            self._model.config.get_text_config(),
            self.template.tokenizer,
        )
        stops = [getattr(source, "eos_token_id", None) for source in sources]
        return {
            token
            for stop in stops
            if stop is not None
            for token in (stop if isinstance(stop, list) else [stop])
        }

    def _run_shrinking(
        self, pending: dict[int, Request], intervention: Intervention | None
    ) -> Iterator[Finished]:
        budget = hardware.choose_budget({weight.device for weight in self._model.parameters()})
        budget = replace(budget, memory=int(budget.memory * self._memory_share))
        while pending:
            try:
                for finished in self._run(pending, budget, intervention):
                    for index, _ in finished:
                        del pending[index]
                    if pending:
                        yield finished
            except RuntimeError as error:
                if not hardware.is_out_of_memory(error):
                    raise
                if budget.tokens == budget.sequences == 1:
                    raise HarnessError(
                        f"{self.card.device} has no memory left for even one prompt.\n"
                        "Free the device, or choose a smaller --backbone or --dtype."
                    ) from error
                budget = budget.halve()
                log.warning("out of memory: going on with %d tokens a pass", budget.tokens)
        # A worker is asked for nothing after its last responses, and its driver may need the GPU to train.
        torch.cuda.empty_cache()
        yield finished

    def _run(
        self, requests: dict[int, Request], budget: hardware.Budget, intervention: Intervention | None
    ) -> Iterator[Finished]:
        first = next(iter(requests.values()))
        layers = () if isinstance(first, Score | Attend) else first.layers
        forward = Pass(self._model, layers, isinstance(first, Generate | Score | Attend), intervention)
        advance: Any = advance_writings if isinstance(first, Generate) else advance_readings
        jobs = {index: self._start_job(request) for index, request in requests.items()}
        needs = {index: [len(s.tokens) + s.room for s in job.streams] for index, job in jobs.items()}
        for paged in (True, False):
            share: Any = {i: job for i, job in jobs.items() if (max(needs[i]) <= self._paged_limit) == paged}
            if share:
                reader = self._make_reader(forward, first, [sum(needs[i]) for i in share], budget, paged)
                yield from schedule(share, advance, reader, budget, self._threads)

    def _start_job(self, request: Request) -> Reading | Writing:
        window = self.card.window
        job: Reading | Writing
        if isinstance(request, Generate):
            job = start_writing(request, self.template, self._stops, window)
        else:
            job = start_reading(request, self.template)
        for stream in job.streams:
            if not stream.tokens:
                raise HarnessError("a prompt is empty.\nGive it some text.")
            if window is not None and len(stream.tokens) + stream.room > window:
                raise TooLong(
                    f"a prompt of {len(stream.tokens):,} tokens does not fit the window of {self.card.name}, "
                    f"{window:,} tokens.\nShorten the contexts, or choose a backbone with a longer window."
                )
        return job

    def _make_reader(
        self, forward: Pass, request: Request, needs: list[int], budget: hardware.Budget, paged: bool
    ) -> Reader:
        if paged:
            return PagedReader(forward, needs, budget)
        why = f"past {self._paged_limit:,} tokens" if self._paged_limit else f"as a {self._config.model_type}"
        how = "in padded batches" if self._pads else "one sequence at a time, since padding would change it"
        self._announce(f"runs more slowly {why}: {how}")
        # Pieces let more replies be written together, and keep the weights of attention few.
        gains = isinstance(request, Attend) or (isinstance(request, Generate) and sum(needs) > budget.tokens)
        in_pieces = budget if gains and self._reads_in_pieces else None
        return PaddedReader(forward, self._own_attention, self.card.window or math.inf, self._pads, in_pieces)

    def _announce(self, notice: str) -> None:
        if notice not in self._announced:
            self._announced.add(notice)
            log.info("%s %s", self.card.name, notice)

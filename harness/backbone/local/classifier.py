"""This backend runs a sequence classifier, such as an entailment model or a reranker."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch.nn import functional as F
from transformers import AutoModelForSequenceClassification

from harness.backbone.checkpoint import Checkpoint
from harness.backbone.local import hardware, weights
from harness.backbone.local.widening import widen_products
from harness.backbone.requests import Card, Classify, Finished, Prompt, Response
from harness.errors import HarnessError

_BATCH_TOKENS = 2048


class ClassifierBackend:
    """A response's `logprobs` are those of `labels`. It is `cut_off` if the pair had to be shortened."""

    def __init__(self, checkpoint: Checkpoint, device: str | None, dtype: str | None) -> None:
        self._checkpoint = checkpoint
        config, self._tokenizer = weights.load_config_and_tokenizer(checkpoint)
        if not any(name.endswith("ForSequenceClassification") for name in config.architectures or []):
            raise HarnessError(
                f"{checkpoint.name} is not a sequence classifier.\n"
                "Name an entailment model or a reranker, such as facebook/bart-large-mnli."
            )
        self.labels: list[str] = [config.id2label[index] for index in range(config.num_labels)]
        self._exclusive = len(self.labels) > 1 and config.problem_type != "multi_label_classification"
        window = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
        device = hardware.choose_device(device)
        dtype = hardware.choose_dtype(dtype, device)
        self.card = Card(
            checkpoint.name, checkpoint.model, checkpoint.revision, dtype, device, 0, window, frozenset()
        )

    def identify(self, prompt: Prompt, generating: bool) -> str:
        return f"{self.card.revision} {self.card.dtype} {prompt.text}"

    def run(self, requests: Sequence[Any], intervention: object) -> Iterator[Finished]:
        encoded = [self._encode(request) for request in requests]
        waiting = sorted(range(len(requests)), key=lambda index: -len(encoded[index]["input_ids"]))
        while waiting:
            # One pair keeps a CPU busy. Read alone, its rounding cannot depend on other callers' pairs.
            longest = len(encoded[waiting[0]]["input_ids"])
            size = 1 if self.card.device == "cpu" else max(1, _BATCH_TOKENS // longest)
            batch, waiting = waiting[:size], waiting[size:]
            pairs = [encoded[index] for index in batch]
            responses = [
                Response(len(pair["input_ids"]), logprobs=row, cut_off=bool(pair.encodings[0].overflowing))
                for pair, row in zip(pairs, self._compute_logprobs(pairs), strict=True)
            ]
            yield list(zip(batch, responses, strict=True))

    def _encode(self, request: Classify) -> Any:
        return self._tokenizer(
            request.first.text,
            request.second,
            truncation="longest_first",
            max_length=self.card.window,
            split_special_tokens=True,
        )

    @torch.inference_mode()
    def _compute_logprobs(self, pairs: Sequence[Any]) -> list[list[float]]:
        inputs = self._tokenizer.pad(pairs, padding_side="right", return_tensors="pt").to(self.card.device)
        with widen_products(self._model):
            logits = self._model(**inputs).logits.float()
        rows: list[list[float]] = (
            logits.log_softmax(1) if self._exclusive else F.logsigmoid(logits)
        ).tolist()
        return rows

    @cached_property
    def _model(self) -> Any:
        kind = AutoModelForSequenceClassification
        model = weights.load_model(kind, self._checkpoint, self.card.dtype, self.card.device)
        weights.pack(model)
        return model

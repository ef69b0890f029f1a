"""A stream is a sequence of tokens on its way through the model. One forward pass moves many of them on."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from harness.backbone.hooks import Intervention
from harness.backbone.local.widening import widen_products

# Not cuDNN's kernel, which builds a plan for each new shape, and nearly every pass has one.
_SDPA = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(eq=False)
class Stream:
    """The model has seen `tokens[:done]`. The next pass gives the outputs at the last `wanted` tokens."""

    tokens: list[int]
    wanted: int = 1
    room: int = 0  # how many more tokens may yet be added
    done: int = 0
    regions: Sequence[slice] = ()  # positions on which each head's attention is summed


@dataclass(frozen=True)
class Outputs:
    """Outputs have a row for each wanted token: logits [row, vocabulary] and states [row, layer, width].

    For streams with regions, `states` are the heads' shares of attention instead: [row, layer, region, head].
    """

    logits: Tensor
    states: Tensor

    @staticmethod
    def join(parts: Iterable["Outputs | None"]) -> "Outputs":
        """Put the rows of these outputs one after another."""
        first, *rest = given = [part for part in parts if part]
        if not rest:
            return first
        return Outputs(torch.cat([each.logits for each in given]), torch.cat([each.states for each in given]))

    def check_finite(self) -> None:
        """One overflow can spoil other streams of its pass, so none of that pass may be used."""
        # A logit of -inf is how some models forbid a token.
        best = self.logits.amax(1) if self.logits.numel() else self.logits
        if not (best.isfinite().all() and self.states.isfinite().all()):
            raise FloatingPointError


class Reader(Protocol):
    """A reader runs the model over streams, and remembers what each has seen."""

    can_rewind: bool
    limits_tokens: bool  # whether it keeps each pass within the budget, however many tokens it is given

    def make_sort_key(self, streams: Sequence[Stream]) -> list[int]:
        """Return what to sort a waiting job by."""

    def open(self, streams: Sequence[Stream]) -> bool:
        """Take all of these on, or none if there is no room for them now."""

    def read(self, streams: Sequence[Stream]) -> Outputs: ...

    def close(self, stream: Stream) -> None: ...


class _DeepEnough(Exception):
    pass


@dataclass(frozen=True)
class Pass:
    """A forward pass gives the states at `layers`. Without logits, it stops at the deepest of them.

    Hooks and the kind of attention are set for each pass, so that calls can take turns on one model.
    """

    model: Any
    layers: tuple[int, ...]
    logits: bool
    intervention: Intervention | None = None

    @property
    def depth(self) -> int:
        return len(self._blocks) if self.logits else self.layers[-1]

    @property
    def last_block(self) -> Any:
        return self._blocks[self.depth - 1]

    def __call__(self, attention: Any, rows: Tensor, **inputs: Any) -> tuple[Any, Tensor]:
        """Return the model's output (None if it stopped early), and the states at the flat `rows`."""
        states: list[Tensor] = []

        def keep(_block: nn.Module, _inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
            hidden = output if isinstance(output, Tensor) else output[0]
            states.append(hidden.flatten(0, 1)[rows].to(self.model.device))
            if not self.logits and len(states) == len(self.layers):
                raise _DeepEnough

        self.model.config.get_text_config()._attn_implementation = attention
        output = None
        with ExitStack() as hooks, sdpa_kernel(_SDPA), widen_products(self.model), suppress(_DeepEnough):
            for hook in self.intervention.attach(self.model, self._blocks) if self.intervention else ():
                hooks.enter_context(hook)
            for layer in self.layers:
                hooks.enter_context(self._blocks[layer - 1].register_forward_hook(keep))
            output = self.model(**inputs)
        return output, torch.stack(states, 1) if states else torch.empty(len(rows), 0, 0)

    @cached_property
    def _blocks(self) -> nn.ModuleList:
        depth = self.model.config.get_text_config().num_hidden_layers
        lists = (module for module in self.model.get_decoder().modules() if isinstance(module, nn.ModuleList))
        return next(blocks for blocks in lists if len(blocks) == depth)

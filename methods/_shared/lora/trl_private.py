"""Every use of a private name of trl's trainers and their settings. A test checks that each still exists."""

from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch


class OnTokens:
    """Put before one of trl's trainers, it makes that take rows of tokens, and stay off the network."""

    model: Any

    def _prepare_dataset(self, dataset: Any, *_: Any) -> Any:
        """trl would tokenise by rules of its own, and train on other tokens than inference reads."""
        return dataset

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        """Left to decide on the embeddings, peft asks the hub at every checkpoint."""
        self.model.save_pretrained(output_dir, save_embedding_layers=False)

    def _send_telemetry(self) -> None:
        """An evaluation reports to nobody."""


def score_replies_only() -> AbstractContextManager[object]:
    """Off a GPU, trl would work out the logits of every token of the prompts too, only to discard them."""
    return patch("trl.trainer.utils._use_triton", lambda device: True, create=True)


def pin_device(config: Any, model: Any) -> None:
    """The trainer would otherwise move the model to the first GPU, and refuse a machine with several.

    A model that is spread over several stays so, but for its head, which joins the embeddings. trl reads the
    head's weight directly and leaves the loss beside it, and then expects that loss where the tokens are.
    """
    device = model.device
    model.get_output_embeddings().to(device)
    config._setup_devices, config._n_gpu = device, min(config.n_gpu, 1)
    if device.type == "cuda":
        torch.cuda.set_device(device)

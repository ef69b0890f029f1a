"""A meter counts the tokens that one method asks the model to read, write and train on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.backbone.identity import Call
from harness.backbone.requests import Generate, Response
from harness.storage import replacing


class Meter:
    """Each distinct request counts once, cached or not. That is the cost of running the method alone."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self.tokens_read = 0
        self.tokens_written = 0
        self.tokens_trained = 0
        self.replies = 0
        self.cut_off = 0
        self.path_layers: set[int] = set()  # the layers whose states were asked for with the answer paths
        self.used: set[str] = set()  # second models, decoding rules and interventions, as results name them
        self.second_models: dict[str, str] = {}  # each one's revision, by the name that it was asked by

    def add(self, key: str, call: Call, response: Response) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        self.tokens_read += response.read
        self.tokens_written += response.written
        if isinstance(call, Generate):
            self.replies += 1
            self.cut_off += response.cut_off

    def watch(self, model: Any) -> None:
        """Count the tokens that enter a transformers model which the method runs by itself."""

        def count(_embedding: object, inputs: tuple[Any, ...]) -> None:
            self.tokens_trained += inputs[0].numel()

        model.get_input_embeddings().register_forward_pre_hook(count)

    @contextmanager
    def remember_training(self, file: Path) -> Iterator[None]:
        """Note in the file the tokens that the block trains on. If it trains on none, count those noted."""
        before = self.tokens_trained
        yield
        if trained := self.tokens_trained - before:
            with replacing(file) as note:
                note.write(b"%d" % trained)
        elif file.name not in self._seen:
            with suppress(OSError, ValueError):
                self.tokens_trained += int(file.read_bytes())
        self._seen.add(file.name)

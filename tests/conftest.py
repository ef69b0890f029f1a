import gc
import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest

from harness import Backbone, open_backbone
from harness.backbone.cache import Cache
from harness.backbone.opening import open_backend
from harness.config import ModelConfig
from tests.models import DEVICE, save_tiny
from tests.scripted import ScriptedBackbone

pytest_plugins = ["tests.world", "tests.deployed", "tests.labelling"]


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def real_data():
    """The folder with the SABER release's samples in `benchmark/` and its answers in `recorded/`."""
    if not os.environ.get("HARNESS_TEST_DATA"):
        pytest.skip("HARNESS_TEST_DATA is not set")
    return Path(os.environ["HARNESS_TEST_DATA"])


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a random Qwen2 with four layers, SmolLM2's tokenizer and a window of 8,192 tokens."""
    return save_tiny(tmp_path_factory.mktemp("models") / "tiny-qwen2")


@pytest.fixture
def tiny_lm(tiny_model):
    with open_backbone(str(tiny_model), prompt="plain", dtype="float32", device=DEVICE) as lm:
        yield lm


@pytest.fixture
def scripted():
    """Makes a `Backbone` whose reply to a `Prompt` is `script(prompt)`."""
    with closing(Cache()) as cache:
        yield partial(ScriptedBackbone, cache)


@pytest.fixture
def local_backend():
    """Opens the backend of a model, for a test that watches it or shares it between caches."""
    with ExitStack() as stack:
        yield lambda model, device=DEVICE: stack.enter_context(
            closing(open_backend(str(model), ModelConfig(device=device, dtype="float32")))
        )


@pytest.fixture
def uncached(tmp_path_factory):
    """Makes a `Backbone` on a backend, with an empty cache of its own."""
    with ExitStack() as stack:
        yield lambda backend, **options: Backbone(
            backend, stack.enter_context(closing(Cache(tmp_path_factory.mktemp("cache")))), **options
        )


def pytest_collection_finish():
    """Every load of a model collects garbage, which would walk through all that the tests have imported."""
    gc.freeze()

"""On a CPU without 16-bit arithmetic, no matrix product is left to torch's slow emulation."""

import pytest
import torch
from torch.profiler import profile
from transformers import AutoConfig, AutoModelForSequenceClassification

from harness import Decoding, Prompt
from harness.backbone.checkpoint import find
from harness.backbone.local.backend import LocalBackend
from harness.backbone.local.classifier import ClassifierBackend
from harness.backbone.local.widening import widen_products
from harness.backbone.requests import Classify, Generate
from tests.models import SHAPE, save, small_tokenizer, tiny


@pytest.fixture(autouse=True)
def older_cpu(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})


def list_multiplied_types(backend, request):
    with profile(record_shapes=True) as run:
        list(backend.run([request], None))
    return {e.input_dtypes[0] for e in run.events() if e.name in ("aten::mm", "aten::bmm", "aten::addmm")}


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "gemma2"])
def test_a_language_model_multiplies_in_float32(tmp_path, model_type):
    backend = LocalBackend(find(str(save(tiny(model_type), tmp_path))), "cpu", "bfloat16")
    assert list_multiplied_types(backend, Generate(Prompt("Who wrote it?"), Decoding(2))) == {"float"}


def test_an_entailment_model_multiplies_in_float32(tmp_path):
    shape = SHAPE | {"vocab_size": len(small_tokenizer()), "pooler_hidden_size": SHAPE["hidden_size"]}
    config = AutoConfig.for_model("deberta-v2", relative_attention=True, pos_att_type=["c2p"], **shape)
    name = str(save(AutoModelForSequenceClassification.from_config(config), tmp_path))
    request = Classify(Prompt("Mars is red.", chat=False), "It is.")
    assert list_multiplied_types(ClassifierBackend(find(name), "cpu", "bfloat16"), request) == {"float"}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_product_is_the_exact_one_rounded_once(dtype):
    torch.manual_seed(0)
    layer = torch.nn.Linear(300, 1100, dtype=dtype).requires_grad_(False)
    layer.device, layer.dtype = torch.device("cpu"), dtype
    # The sums of these whole numbers are exact in float32, and often too long for 16 bits.
    x, weight, bias = (torch.randint(-20, 20, size) for size in ((7, 300), (1100, 300), (1100,)))
    layer.load_state_dict({"weight": weight, "bias": bias})
    with widen_products(layer):
        product = layer(x.to(dtype))
    assert product.dtype == dtype and product.equal((x @ weight.T + bias).to(dtype))

"""What the local backend does on a GPU, as far as a CPU can show it."""

import weakref

import pytest
import torch
from torch.nn import functional as F

from harness import Decoding, HarnessError, Prompt
from harness.backbone.local import hardware, kv_cache
from harness.backbone.requests import Generate
from tests.backbone.reference import Reference, assert_close


@pytest.fixture
def copies(monkeypatch):
    """Gives a CPU the kernels of CUDA, and lists the shapes of the keys that they decode with."""
    shapes, sdpa = [], F.scaled_dot_product_attention
    cuda = kv_cache.kernels_for(torch.device("cuda"), torch.float32)
    monkeypatch.setattr(kv_cache, "kernels_for", lambda *_: cuda)

    def note(query, keys, *rest, **options):
        if keys.stride(1):  # prompts are served by a view that repeats each head
            shapes.append(keys.shape)
        return sdpa(query, keys, *rest, **options)

    monkeypatch.setattr(F, "scaled_dot_product_attention", note)
    return shapes


def test_decoding_copies_a_stream_once_for_all_its_draft_and_pads_it_little(copies):
    # A stream of one page, one of three with a draft that starts a fourth, and three that share two pages.
    tables = [[0, 0, 0, 0], *[[1, 2, 3, 4]] * 3, [1, 2, 5, 0], [1, 2, 6, 0], [1, 2, 7, 0]]
    counts = [[7, 0, 0, 0], [32, 32, 31, 0], [32, 32, 32, 0], [32, 32, 32, 1], *[[32, 9, 4, 0]] * 3]
    torch.manual_seed(0)
    query, keys, values = torch.randn(7, 4, 8), torch.randn(8, 2, 32, 8), torch.randn(8, 2, 32, 8)
    decode = kv_cache.kernels_for().decode(torch.tensor(tables), torch.tensor(counts), query, keys)
    for ours, row, pages, seen in zip(decode(query, keys, values, 0.5), query, tables, counts, strict=True):
        k, v = (
            torch.cat([each[page, :, :n] for page, n in zip(pages, seen, strict=True)], 1).repeat_interleave(
                2, 0
            )
            for each in (keys, values)
        )
        assert_close(ours, ((0.5 * row[:, None] @ k.mT).softmax(-1) @ v)[:, 0])
    # As streams and pages. No copy is larger than the 8 pages of the cache.
    assert [(streams, slots // 32) for streams, _, slots, _ in copies] == [(2, 4), (2, 3), (1, 1)]


def test_the_cache_and_the_largest_copy_fit_the_budget_together(
    tiny_model, local_backend, copies, monkeypatch
):
    page = 2 * 2 * 32 * 8 * 4  # keys and values, of 2 heads, 32 slots and 8 numbers in float32
    monkeypatch.setattr(hardware, "choose_budget", lambda *_: hardware.Budget(8192, 512, 100 * page))
    sizes, start = [], kv_cache.KVCache.__init__
    monkeypatch.setattr(
        kv_cache.KVCache, "__init__", lambda c, table: sizes.append(table.size) or start(c, table)
    )
    prompts = [Prompt("Who is it? " * 20 + letter) for letter in "abcdefghij"]
    requests = [Generate(prompt, Decoding(6)) for prompt in prompts]
    replies = dict(each for batch in local_backend(tiny_model).run(requests, None) for each in batch)
    decoded = max(streams * slots // 32 for streams, _, slots, _ in copies)
    assert sizes[0] / 2 < decoded <= 100 - 4 * sizes[0]
    plain = Reference(tiny_model)
    tokens = plain.encode(prompts[-1].text)
    assert_close(replies[9].logprobs, plain.logprobs(tokens, plain.generate(tokens, 6)))


def test_memory_is_given_back_before_the_last_response(tiny_model, local_backend, monkeypatch):
    """A worker is never asked for more than that response."""
    caches, alive, plan = weakref.WeakSet(), [], kv_cache.KVCache.plan
    monkeypatch.setattr(kv_cache.KVCache, "plan", lambda c, *a: caches.add(c) or alive.clear() or plan(c, *a))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: alive.append(len(caches)))
    batches = local_backend(tiny_model).run([Generate(Prompt("Who?"), Decoding(2))], None)
    assert len(next(batches)) == 1
    assert alive == [0]


NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


@pytest.mark.parametrize(
    ("name", "broken", "fault", "fix"),
    [
        (None, "cuda", NO_KERNEL, "a build of torch for this GPU"),
        (None, "cuda", OLD_DRIVER, "Install a driver"),
        ("cuda:1", "cuda:1", NO_KERNEL, "a build of torch for this GPU"),
        ("auto", "cuda:1", NO_KERNEL, "a build of torch for this GPU"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named_with_the_fix(monkeypatch, name, broken, fault, fix):
    def ones(size, device):
        if device == broken:
            raise RuntimeError(fault)
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: fault != OLD_DRIVER)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.raises(HarnessError) as caught:
        hardware.choose_device(name)
    cause, advice = str(caught.value).split("\n")
    assert broken in cause and fault in cause and fix in advice and "--device cpu" in advice
    assert hardware.choose_device("cpu") == "cpu"

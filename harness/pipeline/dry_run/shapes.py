"""A model's shape decides how long its work takes, and how large its states are."""

from typing import NamedTuple

from harness.backbone.checkpoint import ALIASES, find


class Shape(NamedTuple):
    depth: int
    width: int
    feed_forward: int
    heads: int
    key_heads: int
    vocabulary: int


# The paper's models can be estimated before their terms are accepted, and with no network.
_PUBLISHED = {
    ALIASES["llama-3.1-8b"]: Shape(32, 4096, 14336, 32, 8, 128256),
    ALIASES["llama-3.2-3b"]: Shape(28, 3072, 8192, 24, 8, 128256),
    ALIASES["qwen2.5-7b"]: Shape(28, 3584, 18944, 28, 4, 152064),
    ALIASES["qwen2.5-3b"]: Shape(36, 2048, 11008, 16, 2, 151936),
}


def find_published_shape(name: str) -> Shape | None:
    return _PUBLISHED.get(ALIASES.get(name, name))


def read_shape(name: str) -> Shape:
    """Read the shape from the model's configuration. Only the experts that a token uses count."""
    from transformers import AutoConfig

    checkpoint = find(name)
    whole = AutoConfig.from_pretrained(checkpoint.model, revision=checkpoint.pin, trust_remote_code=False)
    config = whole.get_text_config()

    def get(*names: str, default: int) -> int:
        return next((size for name in names if isinstance(size := getattr(config, name, None), int)), default)

    width = config.hidden_size
    heads = get("num_attention_heads", default=1)
    expert = get("moe_intermediate_size", "intermediate_size", default=4 * width)
    feed_forward = expert * get("num_experts_per_tok", default=1)
    key_heads = get("num_key_value_heads", default=heads)
    return Shape(config.num_hidden_layers, width, feed_forward, heads, key_heads, config.vocab_size)

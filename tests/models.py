"""Tiny models with random weights."""

import os
from functools import cache

DEVICE = os.environ.get("HARNESS_TEST_DEVICE", "cpu")
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "initializer_range": 0.3,  # large enough for the reply to depend on the prompt
}


@cache
def small_tokenizer():
    """SmolLM2's tokenizer and chat template, retrained to some 600 tokens so that logits cost nothing."""
    from transformers import AutoTokenizer

    from harness import load_task

    texts = [f"{i.question} {i.context}" for i in load_task("demo")]
    return AutoTokenizer.from_pretrained(SMOLLM).train_new_from_iterator(texts, 600, show_progress=False)


_VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
# What an architecture needs besides, to be tiny and to give replies that differ.
_OWN = {
    "gemma2": {"head_dim": 8},
    "gemma3_text": {"tie_word_embeddings": False, "head_dim": 8},
    "gpt2": {"num_key_value_heads": 4},
    "ministral3": {"head_dim": 8},
    "qwen3_moe": {"num_experts": 4, **_EXPERTS},
    "qwen3_5_text": {
        **{"head_dim": 16, "linear_num_key_heads": 2, "linear_num_value_heads": 2},
        **{"linear_key_head_dim": 8, "linear_value_head_dim": 8},
    },
}
_TEXT_MODEL_OF = {"gemma3": "gemma3_text", "mistral3": "ministral3"}


def tiny(model_type="qwen2", seed=0, **changes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    tokenizer, text_type = small_tokenizer(), _TEXT_MODEL_OF.get(model_type, model_type)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    settings = ids | SHAPE | _OWN.get(text_type, {}) | changes
    config = AutoConfig.for_model(text_type, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(seed)
    if text_type == model_type:
        return AutoModelForCausalLM.from_config(config)
    parts = {"text_config": config.to_dict(), "vision_config": dict(_VISION), "tie_word_embeddings": False}
    return AutoModelForImageTextToText.from_config(AutoConfig.for_model(model_type, **parts))


def save(model, folder):
    model.save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return folder


def save_tiny(folder, model_type="qwen2", seed=0, **changes):
    return save(tiny(model_type, seed, **changes), folder)


def save_reranker(folder, seed=0):
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    config = AutoConfig.for_model("bert", num_labels=1, vocab_size=len(small_tokenizer()), **SHAPE)
    torch.manual_seed(seed)
    return str(save(AutoModelForSequenceClassification.from_config(config), folder))


def save_classifier(folder, **chances):
    """A real classifier that gives each label this chance, whatever it reads."""
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    shape = SHAPE | {"max_position_embeddings": 128, "vocab_size": len(small_tokenizer())}
    config = AutoConfig.for_model("bert", id2label=dict(enumerate(chances)), **shape)
    model = AutoModelForSequenceClassification.from_config(config)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(list(chances.values())).log()
    return save(model, folder)

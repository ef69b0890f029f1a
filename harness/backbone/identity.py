"""A call's key in the cache is a hash of all that decides its response.

Users' caches depend on every name and every position here, so none may change. For a new kind of request,
add a case. Put a new setting in `later`, and only when it is not at its default.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields

from harness.backbone.requests import Attend, Classify, Decoding, Generate, Mix, Prompt, Read, Score, Span
from harness.storage import digest

Call = Generate | Score | Read | Attend | Classify
# As `Backend.identify`: the model that would read a prompt, and the text that it would see.
Identify = Callable[[Prompt, bool], str]

_ALWAYS = ("max_tokens", "first_line", "temperature", "top_p", "top_k", "repetition_penalty", "seed")


def make_key(call: Call, identify: Identify, intervention: str | None = None, **later: object) -> str:
    """Return a call's key. `intervention` is the digest of an intervention's identity.

    A `later` value of None is left out. So are the layers, since the cache keeps each layer by itself.
    """
    settings: list[object]
    match call:
        case Generate(prompt=prompt, decoding=decoding, mix=None):
            kind, model, settings = "Generate", identify(prompt, True), [_describe_decoding(decoding)]
        case Generate(prompt=prompt, decoding=decoding, mix=Mix(other=other, identity=rule)):
            kind, model = "Generate", identify(prompt, False)
            settings = [_describe_decoding(decoding), identify(other, False), *rule]
        case Score(prompt=prompt, continuation=continuation):
            kind, model, settings = "Score", identify(prompt, False), [continuation]
        case Read(span=Span(prompt=prompt, start=start, end=end), pool=pool):
            kind, model, settings = "Read", identify(prompt, False), [start, end, pool]
        case Attend(span=Span(prompt=prompt, start=start, end=end), reply=reply, mean=mean):
            kind, model, settings = "Attend", identify(prompt, False), [start, end, reply, mean]
        case Classify(first=first, second=second):
            kind, model, settings = "Classify", identify(first, False), [second]
    added = sorted((name, value) for name, value in later.items() if value is not None)
    return digest(kind, model, intervention, settings, *added)[:32]


def _describe_decoding(decoding: Decoding) -> Mapping[str, object]:
    """Any field but the first seven counts only when it is not at its default."""
    changed = (field.name for field in fields(decoding) if getattr(decoding, field.name) != field.default)
    return {name: getattr(decoding, name) for name in (*_ALWAYS, *changed)}

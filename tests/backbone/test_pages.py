from hypothesis import given, settings
from hypothesis import strategies as st

from harness.backbone.local.pages import PAGE, PageTable
from harness.backbone.local.stream import Stream

RUNS = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 40)), min_size=1, max_size=3)
PROMPTS = RUNS.map(lambda runs: [token for token, count in runs for _ in range(count)])


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.lists(PROMPTS, min_size=1, max_size=2), st.integers(0, 40)), max_size=12),
    st.integers(14, 30),
)
def test_every_stream_reads_back_its_own_tokens_however_pages_are_shared_and_reused(jobs, size):
    table, memory, live = PageTable(size), {}, []
    waiting = [[Stream(list(tokens), room=room) for tokens in prompts] for prompts, room in sorted(jobs)]
    serial = 2
    while waiting or live:
        while waiting and table.open(waiting[0]):
            live += waiting.pop(0)
        assert live
        for stream in live:
            holding = table.grow(stream)
            ends = [*holding.starts[1:], len(stream.tokens)]
            spans = zip(holding.pages, holding.starts, ends, strict=True)
            slots = [(page, slot) for page, start, end in spans for slot in range(end - start)]
            assert max(slot for _, slot in slots) < PAGE
            memory |= zip(slots[stream.done :], stream.tokens[stream.done :], strict=True)
            assert [memory[slot] for slot in slots] == stream.tokens
        for stream in list(live):
            stream.done = len(stream.tokens)
            if stream.room:
                stream.room -= 1
                stream.tokens.append(serial := serial + 1)
            else:
                table.close(stream)
                live.remove(stream)


def test_both_prompts_of_a_mix_share_their_beginnings_with_those_of_the_mix_before():
    table, with_context, without = PageTable(40), [1] * 100, [2] * 50
    assert table.open([Stream([*with_context, 3, 3]), Stream([*without, 3, 3])])
    second = [Stream([*with_context, 4, 4]), Stream([*without, 4, 4])]
    assert table.open(second)
    assert [stream.done for stream in second] == [100, 50]

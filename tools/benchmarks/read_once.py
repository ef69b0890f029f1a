"""Time a run of three methods against saber-fast alone, each from an empty cache.

    python -m tools.benchmarks.read_once [--mode both] [any flag of run]

If each prompt is read once, both read the same tokens. In abstain mode vanilla-rag adds prompts of its own.
"""

from functools import partial

import fire

from tools.benchmarks.dry_run import compare

if __name__ == "__main__":
    flags = {"method": "vanilla-rag,signals,saber-fast", "mode": "answer", "limit": 50}
    fire.Fire(partial(compare, "saber-fast alone", {"method": "saber-fast"}, **flags))

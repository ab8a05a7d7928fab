"""One line on what each strategy does."""

import tensorplan as tp

_METHODS = {
    "naive": "Gives every tensor its own memory",
    "equality": "Reuses memory only for a tensor of exactly the same size",
    "greedy-in-order": "Takes tensors as they are made, each into the free object nearest in size",
    "greedy-by-breadth": "Takes the fullest operators first, each tensor into the tightest object",
    "greedy-by-size": "Takes large tensors first, each into the object used nearest in time",
    "greedy-best": "The better of greedy-by-size and greedy-by-breadth",
    "min-cost-flow": "Chains tensors so that the fewest bytes are started or grown",
    "offsets/greedy-by-size": "Takes large tensors first, each into the smallest gap",
    "offsets/micro": "TFLite Micro's planner: large tensors first, each into the lowest gap",
    "offsets/litert": "LiteRT's planner: large tensors first, each into the tightest gap",
    "offsets/skyline": "Fills the block from the bottom, trying many rankings",
    "search": "Improves the best of the others, until it is proven optimal or the time is up",
    "given": "The plan that the file carries",
}


def explanation(outcome: tp.Outcome, target: tp.Target) -> str:
    family, _, name = outcome.strategy.partition("/")
    if mode := target.stock_modes.get(outcome.strategy):
        return f"{target.runtime} allocates this, as {mode}."
    if outcome.strategy in _METHODS or name not in _METHODS:
        return f"{_METHODS.get(outcome.strategy, f'{target.runtime} allocates this')}."
    is_laid_out = family == "offsets" and name not in ("search", "given")
    return f"{_METHODS[name]}{', and lays the objects end to end' if is_laid_out else ''}."

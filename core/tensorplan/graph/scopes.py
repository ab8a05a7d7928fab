"""Read module paths from the names that converters give to tensors."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

Scope = tuple[str, ...]  # the modules that an operator lies in, outermost first

_TORCH = re.compile(r"(?:\w+\.)+_*([A-Z][A-Za-z0-9]*)(?:_(.+))?")  # package.Class_attribute, from litert-torch
_WRAPPER = re.compile(r"(Stateful)?PartitionedCall(_\d+)?|p?jit\(.*\)|__main__|")
_TENSORFLOW_OPERATOR = re.compile(
    r"[A-Z]\w*|(add|sub|mul|div|truediv|pow|concat|stack|split|transpose|strided_slice|depthwise|convolution|"
    r"dot_general|reduce_[a-z]+|broadcast_in_dim|select_n|lt|gt|eq)(_[Ff]old)?[_\d]*|.*_output_\d+"
)
# Counters, and the names that converters give to what they add.
_GENERATED = re.compile(r"[a-zA-Z%_]{0,2}\d*|(val|var|tensor|value|input|out)[ _.#]?\d+|(tfl|arith|p2o)\..*|onnx::.*")
_NUMBERED = re.compile(r"value \d+ \((.+)\)")  # a tensor of an ExecuTorch program, and what makes it
_OLD_PART = re.compile(r"/(\d+:\d+( padded)?|padded|group|unmoved|again|(un)?cropped)(_\d+)?$")  # of release 2's `fit`
_PARAMETER = re.compile(r"([^;]+?)[._](w|b|weight|bias|scale|(running_)?(mean|var))(_\d+)?")
_WITH_WEIGHTS = re.compile(r"\.(Linear|Conv\w*|Embedding)_[^/]*$")
_MOST_OF_THE_MODEL = 0.75
_DEEPEST = 12


def is_generated(name: str) -> bool:
    is_a_letter = len(name) == 1 and name.isalpha()
    return not is_a_letter and bool(_GENERATED.fullmatch(name) or _NUMBERED.fullmatch(name) or _OLD_PART.search(name))


def without_number(name: str) -> str:
    return numbered[1] if (numbered := _NUMBERED.fullmatch(name)) else name


def scope_in_name(name: str, kinds: Collection[str], taken: set[Scope] | None = None) -> Scope:
    """Return the modules in a tensor's name. `kinds` has the model's operators, in lower case.

    A converter joins the names of fused operators with semicolons, and the first is the tensor's own. An operator with
    weights is better known by a layer among them that no other has `taken`, which is given only for such an operator.
    """
    if "/" not in name.partition(";")[0] or is_generated(name):
        return ()
    own, *others = (tuple(piece.split("/")) for piece in name.split(";"))
    if taken is not None:
        own = next((path for path in (own, *others) if _WITH_WEIGHTS.search(path[-1]) and path not in taken), own)
        taken.add(own)
    is_operator = _TENSORFLOW_OPERATOR.fullmatch(own[-1]) or own[-1].rstrip("0123456789_:") in kinds
    is_by_hand = len(own) == 2 and not others and own[-1].islower() and "_output_" not in own[-1]
    return own[:-1] if is_operator and not is_by_hand else own


def scope_of_weights(name: str) -> Scope:
    """Exporters that only number their tensors often keep the names of the weights."""
    if parameter := _PARAMETER.fullmatch(without_number(name)):
        return tuple(parameter[1].split("/" if "/" in name else "."))
    return tuple(name.partition(";")[0].split("/")[:-1])


def tidied(scopes: Sequence[Scope]) -> list[Scope]:
    """Return the scopes with short names, and without the levels that tell no operators apart."""
    counts = Counter(scopes)
    tidy = {scope: _numbered([part for part in scope if not _WRAPPER.fullmatch(part)]) for scope in counts}
    while root := _dominant(tidy, counts):
        tidy = {scope: own[1:] if own[:1] == (root,) else own for scope, own in tidy.items()}
    children = defaultdict[Scope, dict[str, str]](dict)
    for own in tidy.values():
        for depth, part in enumerate(own):
            children[own[:depth]][part] = _short(part)
    for siblings in children.values():
        repeats = Counter(siblings.values())
        siblings.update({part: _short(part, whole=True) for part, name in siblings.items() if repeats[name] > 1})
    with_operators = set(tidy.values())

    def shortened(own: Scope) -> Scope:
        levels = ((own[:depth], children[own[:depth]][part]) for depth, part in enumerate(own))
        return tuple(
            name for parent, name in levels if not parent or parent in with_operators or len(children[parent]) > 1
        )

    short = {scope: shortened(own) for scope, own in tidy.items()}
    return [short[scope] for scope in scopes]


def _numbered(parts: Sequence[str]) -> Scope:
    """Join each place in a list of modules to the list's name: "layers", "2" and "layer.2" become "layer 2"."""
    joined: list[str] = []
    for part in parts:
        if part.isdigit() and joined and not joined[-1][-1].isdigit():
            part = f"{joined.pop()}.{part}"
        if listed := re.fullmatch(r"(\w+)\.(\d+)", part):
            part = f"{re.sub(r'(layer|block|stage)s$', lambda plural: plural[1], listed[1])} {listed[2]}"
        joined.append(part)
    del joined[_DEEPEST - 1 : -1]
    return tuple(joined)


def _dominant(tidy: dict[Scope, Scope], counts: Counter[Scope]) -> str | None:
    """Return an outermost module that has nearly all operators, as the model itself has."""
    sizes = Counter[str]()
    for scope, own in tidy.items():
        if own:
            sizes[own[0]] += counts[scope]
    for name, size in sizes.most_common(1):
        has_parts = size > 1 or any(own[1:] for own in tidy.values())
        if has_parts and size > _MOST_OF_THE_MODEL * sizes.total():
            return name
    return None


def _short(part: str, *, whole: bool = False) -> str:
    """Return a module's attribute. One that is only a place in a list goes by its class's last word, or `whole`."""
    if not (torch := _TORCH.fullmatch(part)):
        return part
    words = [word.lower() for word in re.findall(r"[A-Z]+[a-z0-9]*", torch[1].replace("ReLU", "Relu"))]
    kind = "_".join(words) if whole else words[-1]
    if torch[2] is None:
        return kind
    return f"{kind} {torch[2]}" if whole or torch[2].isdigit() else torch[2]

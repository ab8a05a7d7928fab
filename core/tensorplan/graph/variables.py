"""Resource variables: state that operators read and assign through a handle, and that no tensor of the file holds."""

from tensorplan.graph import Graph, Subgraph


def handles(subgraph: Subgraph) -> dict[int, tuple[object, object]]:
    """Return for each tensor that is a variable's handle the container and the name of that variable."""
    return {
        index: (operator.options.get("container") or b"", operator.options.get("shared_name") or b"")
        for operator in subgraph.operators
        if operator.kind == "VAR_HANDLE"
        for index in operator.writes
    }


def resource_bytes(graph: Graph) -> int:
    """Return the bytes of all resource variables, each as large as the most that is read from or assigned to it."""
    sizes: dict[object, int] = {}
    for subgraph in graph.subgraphs:
        named = handles(subgraph)
        for operator in subgraph.operators if named else ():
            if operator.kind in ("READ_VARIABLE", "ASSIGN_VARIABLE") and operator.reads and operator.reads[0] in named:
                name, value = named[operator.reads[0]], subgraph.tensors[(operator.reads + operator.writes)[-1]]
                sizes[name] = max(sizes.get(name, 0), value.nbytes or 0)
    return sum(sizes.values())

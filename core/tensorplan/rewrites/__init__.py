"""Changes to a graph that lower its memory and keep its values, with builtin operators only.

candidate, costs, builder    a rewritten graph with its steps; what a target pays for; adding tensors and operators
interface, cures             changes that the user or the kernels call for
mending, equal_forms, views  other forms of the operators that a GPU does not run
unused, composites, layouts  passes that cost no time
pads, order                  likewise
recomputing, instance_norms  copies of layers, with which a norm over an image can be split; ONNX's fused norm in halves
layers, recognition          which part an operator reads along an axis; following an axis through the graph
pipeline, moves, stripes     which rows each step makes; what it copies and computes; the operators that do so
naming, open_sizes           a split in the model's own terms; the dimensions that stay open
footprint, stages, search    cheap estimates; the ways to split each run of operators; the best combinations
"""

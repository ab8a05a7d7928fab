"""Changes to a graph that lower its memory and keep its values, with builtin operators only.

candidate, costs, builder    a rewritten graph with its steps; what a target pays for; adding tensors and operators
interface, cures             changes that the user or the kernels call for
unused, pads, order          passes that cost no time
rows, recognition            which rows an operator reads; which operators work row by row
pipeline, moves, stripes     which rows each step makes; what it copies and computes; the operators that do so
channels                     running a few layers on one group of channels at a time
footprint, stages, search    cheap estimates; the ways to split each run of operators; the best combinations
"""

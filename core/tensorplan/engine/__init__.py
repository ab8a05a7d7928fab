"""The way from a file to a verdict and back to a file. `fit` goes it many times, and the public functions once.

loader        a file, as one target's Problem
made_for      the target that a written model names
evaluation    a Problem, planned, deployed and judged
exporting     plans, as files
"""

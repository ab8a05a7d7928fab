"""The search over rewrites, and the proof that the one chosen computes the original's values.

trials            a candidate, planned and judged
choice            which candidates are tried, and which is best
folding           what no input reaches, computed once in the runtime
values, probes    running the original and the rewritten model side by side
result            what was found, and writing it
data_files        the files of weights that must lie beside it
"""

"""The `micro` target: TFLite Micro's arena, and the offline plan that changes its layout.

The arena has a head, which holds the tensors and the kernels' scratch buffers, and a persistent tail.
`schedule` gives the tensors their lifetimes, `overlap` says how far they may share bytes, and `head` and `pool` make
records of them. What the file does not tell is measured in the real runtime (`gauge`, `runtime`, `worker`) or
estimated (`estimate`). `offline_plan` and `model_file` read and write the plan.
"""

"""The `gpu` target: what the TFLite GPU delegate's OpenCL backend allocates. `target` runs the steps in order.

support, partition    which operators the delegate takes
parse, lstm           operators to nodes, and tensors to values
rewrites              nodes merged and dropped
expand, fusions       nodes to tasks, with scratch values
link                  elementwise tasks merged into others
hardware              each value's storage on the device
pools                 usage records, and the delegate's own plan of them
fates, memory         the account for the user
"""

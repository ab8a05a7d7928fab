"""ExecuTorch's .pte files, read and patched without ExecuTorch.

flatbuffer          tables and vectors, with every position checked
program, reader     what the file says
dataflow            which values share their bytes, and what each instruction reads and writes
graph, format       the program as a Model
writer              other offsets and another order, with every other byte left as it is
"""

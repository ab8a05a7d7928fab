"""LiteRT's interpreter on the CPU. It is no target itself: `litert`, `xnnpack` and `gpu` all stand on it.

arena, sharing          the tensors that the interpreter plans, and those that it lets share memory
temporaries             what its built-in kernels allocate beside their operands
lowering                all of that as a Problem
measurement             what the real interpreter allocates

Upstream paths are below tflite/ in google-ai-edge/LiteRT at commit f67457790c9c.
"""

"""The real runtimes. Each is native code, so it runs in a child process, and all of them speak one protocol.

protocol, feeds                 what is asked and answered; the made-up inputs
runtime                         the side that asks
serving, heap                   the side that answers, and how it finds the heap's highest point
onnx_files, onnxruntime_profile the nested parts of an ONNX model; reading what a session did
the workers                     what is particular to each runtime
values                          running two models, to see that they compute the same
"""

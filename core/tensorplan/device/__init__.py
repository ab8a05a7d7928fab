"""Limits, and the proof on a real device. Only `worker` and `opencl`, in a child process, touch a driver."""

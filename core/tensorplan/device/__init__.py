"""Limits, and the proof on a real device. Only `agent`, in a child process, touches a driver."""

"""The command line and the window, both on the public API of `tensorplan`."""

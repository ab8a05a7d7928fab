"""Plots and reports as files. Only PNG needs Qt, and nothing needs a screen."""

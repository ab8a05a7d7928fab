"""The window. `session` holds the state and has no widgets; each panel is a module that watches it."""

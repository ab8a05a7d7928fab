"""The model's graph: `folds` lays it out, `scene` paints it, `view` is the widget, and `pane` adds its controls."""

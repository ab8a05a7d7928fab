"""What the window shows, and the work that fills it in. There are no widgets here."""

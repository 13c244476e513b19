"""What fits in a figure. Options are checked against it before Matplotlib loads."""

MOST_PANELS = 225

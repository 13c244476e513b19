"""What each command but `analyze` computes and writes. Each ``run`` returns an `Output`."""

from microarray.plot.sizes import MOST_PANELS

MOST_CLUSTERS = MOST_PANELS  # each is drawn

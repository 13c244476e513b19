"""What every method shares: the data set, checks of input, errors, results and threads."""

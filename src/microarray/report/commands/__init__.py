"""What each command but `analyze` computes and writes. Each ``run`` returns an `Output`."""

"""Classifiers, and error rates that can be trusted."""

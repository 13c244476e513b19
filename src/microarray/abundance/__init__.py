"""Is there any signal? More informative genes than chance would give."""

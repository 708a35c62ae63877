"""Pixels to vectors: the filter bank, means over cells, colour and clustering."""

"""Searching: the coordinator makes tasks and merges their replies; a searcher runs them."""

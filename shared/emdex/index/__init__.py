"""The stored index: collections, manifests, segments and metadata."""

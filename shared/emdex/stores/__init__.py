"""Where signatures, manifests and jobs are kept."""

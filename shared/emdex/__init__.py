"""Image search that finds pictures containing a texture."""

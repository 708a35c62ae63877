"""What callers send and get back: the same models for the library and for HTTP."""

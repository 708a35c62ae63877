"""The classes that users call. They build requests for a backend, and decide nothing."""

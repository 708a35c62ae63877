"""The HTTP gateway. Its routes and its OpenAPI document come from `emdex.operations`."""

"""The operations, carried out on a store and an executor. Both deployments run this code."""

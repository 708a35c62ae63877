"""The commands that start services: `serve`, `up`, `worker` and `scheduler`."""

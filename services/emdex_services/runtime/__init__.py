"""What the services run on: an engine, child processes, and local Redis and S3 servers."""

"""Celery workers, and the executor that sends work to them."""

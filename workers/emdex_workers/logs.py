"""One JSON object a line on standard error, for every service."""

import logging

import structlog


def log_as_json() -> None:
    """A line has the `extra` fields of its record, and structlog's context variables."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.ExtraAdder(),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
            ],
            processor=structlog.processors.JSONRenderer(),
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("emdex", "emdex_workers", "emdex_services"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("multiprocessing").addHandler(handler)  # Celery's pool does not propagate
    logging.captureWarnings(True)

"""The Celery app and its queues.

No message is ever needed twice. One for an index worker only says "look in the store", where
leases hold the work; a search whose message is lost sends it again. So messages are acknowledged
at once, and Redis keeps no copies of them.
"""

from celery import Celery
from kombu.entity import Queue

from emdex.settings import Settings
from emdex_workers.connection import broker_settings

INDEX_QUEUE = "emdex:index"
WORK, RUN, LOOK = "emdex.work", "emdex.run", "emdex.look_for_query_jobs"


def query_queue(worker: str) -> str:
    return f"emdex:query:{worker}"


def reply_list(request: str) -> str:
    return f"emdex:reply:{request}"


def queue(name: str) -> Queue:
    """A bare Redis list. Undeclared, it leaves nothing behind once it is empty."""
    return Queue(name, no_declare=True, no_ack=name != INDEX_QUEUE)


def make_app(settings: Settings) -> Celery:
    app = Celery("emdex", set_as_current=False, fixups=[])
    broker = broker_settings(settings)
    broker["broker_transport_options"] |= {
        "ack_emulation": False,
        "priority_steps": [0],
        "body_encoding": None,
        "max_retries": 0,  # a sender fails at once; workers reconnect for ever
    }
    app.conf.update(
        **broker,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,
        task_create_missing_queues=False,
        task_queues=[queue(INDEX_QUEUE)],
        task_default_queue=INDEX_QUEUE,
        broker_connection_retry_on_startup=True,
        worker_enable_remote_control=False,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_lost_wait=1.0,
    )
    return app

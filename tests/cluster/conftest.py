import pytest

from emdex_services.runtime.servers import MinioServer
from tests.answers import fresh_answers
from tests.deployments import Cluster
from tests.pictures import slow_files, write_files
from tests.servers import Bucket

METHODS = ["texture", "gabor"]


@pytest.fixture(scope="session")
def frail(tmp_path_factory):
    """A cluster of its own to kill parts of, with slow pictures in `bucket` and in `pictures`.

    `expected` is what a fresh embedded build of them answers.
    """
    folder, files = tmp_path_factory.mktemp("frail"), slow_files()
    with MinioServer(folder / "minio") as minio:
        bucket = Bucket(minio)
        for key, data in files.items():
            bucket.put(key, data)
        with Cluster(folder, minio, [folder, bucket.url], query=2) as cluster:
            cluster.bucket, cluster.pictures = bucket, write_files(folder / "pictures", files)
            cluster.expected = fresh_answers(folder / "fresh", cluster.pictures, methods=METHODS)
            yield cluster


@pytest.fixture
def collection(frail):
    """Not yet indexed. Afterwards, whatever was killed is started again."""
    made = frail.library.create_collection("c", source=frail.bucket.url, methods=METHODS)
    yield made
    for process in (frail.redis, frail.minio, frail.gateway):
        process.start()
    for role, count in (("index", 1), ("query", 2)):
        running = [worker for worker in frail.workers[role] if worker.running]
        for worker in running[count:]:
            worker.stop()
        for _ in range(count - len(running)):
            frail.add_worker(role)
    frail.wait_for_workers()
    made.delete()

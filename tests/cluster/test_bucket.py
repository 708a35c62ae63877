"""A cluster's blobs on their way from Redis to a bucket, and that bucket's outage."""

from contextlib import closing

import pytest
import redis

from emdex import Part
from emdex.errors import Unavailable
from emdex.stores.redis import RedisStore
from emdex_services.runtime.servers import MinioServer
from tests.answers import PROBE, answers, counts, fresh_answers
from tests.deployments import Cluster, wait_until
from tests.pictures import png, sample_files, write_files


def test_setting_a_bucket_moves_the_blobs_and_its_outage_only_delays_a_job(tmp_path):
    source = write_files(tmp_path / "pictures", sample_files(2))
    with (
        MinioServer(tmp_path / "minio") as minio,
        Cluster(tmp_path, minio, [source], env={"EMDEX_INDEX_URL": ""}) as cluster,
        closing(RedisStore(redis.Redis.from_url(cluster.redis.url))) as records,
    ):
        collection, bucket = cluster.library.create_collection("c", source), cluster.index_bucket
        collection.index().wait(60)
        expected = answers(collection)

        def largest():
            return max(map(len, records.read(records.names("data/"))))

        assert largest() > 1000
        cluster.workers["index"][0].kill()
        cluster.add_worker("index", EMDEX_INDEX_URL=bucket.url)
        while largest() > 1000:
            assert answers(collection) == expected
        assert collection.verify() == []

        minio.kill()
        write_files(source, {"probe.png": png(PROBE)})
        job = collection.index()
        wait_until(lambda: bucket.url in (job.refresh().notice or ""))
        assert answers(collection) == expected
        assert collection.search(Part(key="dots/0.png"), k=1)[0].key == "dots/0.png"
        with pytest.raises(Unavailable, match="does not answer"):
            collection.verify()
        minio.start()
        assert counts(job.wait(60)) == {"added": 1, "unchanged": 8}
        assert answers(collection) == fresh_answers(tmp_path / "fresh", source)

        for blob in bucket.client.list_objects(bucket.name, recursive=True):
            bucket.remove(blob.object_name)
        assert "missing" in collection.verify()[0]  # though the cache still has it

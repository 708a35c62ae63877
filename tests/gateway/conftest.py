import shutil
from contextlib import ExitStack, closing

import pytest
from flask.testing import FlaskClient

import emdex
from emdex.engine.engine import Engine
from emdex.settings import Settings
from emdex_services.gateway.app import create_app
from tests.gateway.serving import KEY, SEARCH_KEY, TOKEN, Gateway, environment
from tests.pictures import sample_files, write_files


class BufferedClient(FlaskClient):
    """Closes each response, as a server would."""

    def open(self, *args, **kwargs):
        return super().open(*args, **kwargs | {"buffered": True})


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("pictures"), sample_files(each=2))


@pytest.fixture(scope="session")
def indexed_folder(tmp_path_factory, pictures):
    """A library with the collection `stock`."""
    folder = tmp_path_factory.mktemp("indexed")
    with emdex.open(folder) as library:
        stock = library.create_collection("stock", source=pictures, methods=["texture", "haar"])
        assert stock.index().wait().added == 8
        stock.set_metadata({"stripes/0.png": {"lot": 3}})
    return folder


@pytest.fixture
def make_client(tmp_path, indexed_folder, pictures, minio_server):
    """Makes the application with some settings, over a copy of that library."""
    folder = shutil.copytree(indexed_folder, tmp_path / "data")
    with ExitStack() as stack:

        def make(**settings):
            defaults = {"sources": [str(pictures)], "s3_endpoint": minio_server.url}
            engine = Engine.embedded(folder, Settings(**defaults | settings))
            app = create_app(stack.enter_context(closing(engine)))
            app.test_client_class = BufferedClient
            return app.test_client()

        yield make


@pytest.fixture
def client(make_client):
    client = make_client(token=TOKEN)
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    return client


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, indexed_folder, pictures, minio_server):
    """A process with keys, over a copy of that library."""
    folder = tmp_path_factory.mktemp("gateway")
    shutil.copytree(indexed_folder, folder / "data")
    env = environment(
        minio_server,
        sources=pictures,
        api_key=KEY,
        search_keys=SEARCH_KEY,
        queue_depth=2,
        max_upload_mb=1,
    )
    with Gateway(folder, env) as running:
        yield running

"""Picking a folder: for the holder of a token alone, and only within the sources."""

import pytest

from emdex import methods
from tests.gateway.serving import KEY, TOKEN
from tests.pictures import KINDS, write_files


def listing(client, path=None):
    return client.get("/api/v1/folders", query_string={"path": path and str(path)})


def test_the_holder_of_the_token_walks_the_sources_and_nothing_else(client, pictures):
    assert client.get("/api/v1/access").json["folders"]
    top = listing(client).json
    assert (top["path"], top["parent"]) == (str(pictures), None)
    assert [folder["name"] for folder in top["folders"]] == sorted(KINDS)
    below = listing(client, top["folders"][0]["path"]).json
    assert (below["parent"], below["files"], below["folders"]) == (str(pictures), 2, [])
    for outside in (pictures.parent, pictures / "..", pictures.parent / "absent", "s3://photos"):
        assert listing(client, outside).status_code == 403
    for no_folder in ("absent", "dots/0.png"):
        assert "cannot be listed" in listing(client, pictures / no_folder).json["error"]["message"]


def test_hidden_folders_and_broken_links_are_not_offered(make_client, tmp_path):
    root = write_files(tmp_path / "root", {".hidden/a": b"", "shown/a": b""})
    (root / "loop").symlink_to(root / "loop")
    client = make_client(token=TOKEN, sources=[str(root)])
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    assert [folder["name"] for folder in listing(client).json["folders"]] == ["shown"]


@pytest.mark.parametrize("guard", [{"api_key": [KEY]}, {"hosts": ["lab.example"]}])
def test_a_gateway_with_keys_or_a_proxy_lists_no_folder(make_client, guard):
    client = make_client(token=TOKEN, **guard)
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {KEY}"
    assert client.get("/api/v1/access").json == {"access": "manage"}
    assert listing(client).status_code == 404


def test_a_method_is_offered_only_with_the_packages_of_its_extra(client, monkeypatch):
    assert client.get("/api/v1/status").json["methods"] == list(methods.NAMES)
    monkeypatch.setattr(methods, "requires", lambda name: ["not-here>=1; extra == 'learned'"])
    assert set(methods.NAMES) - set(client.get("/api/v1/status").json["methods"]) == {"learned"}

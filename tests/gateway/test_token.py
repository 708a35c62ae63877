"""A gateway without a key, as its own user and as anyone else meets it."""

import os
import re
import shutil
import stat
import subprocess
from contextlib import suppress

import psutil
import pytest
from playwright.sync_api import expect

import emdex
from emdex.errors import EmdexError, Unauthorized
from emdex_services.runtime.process import free_port
from tests.deployments import EMDEX, wait_until
from tests.gateway.serving import Gateway, environment
from tests.gateway.stand_in import stand_in
from tests.web.browsing import chromium


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def keyless(state, tmp_path, indexed_folder, minio_server):
    shutil.copytree(indexed_folder, tmp_path / "data")
    with Gateway(tmp_path, environment(minio_server), "/healthz") as running:
        yield running


def printed(gateway):
    return re.findall(r"^Serving on (\S+)$", gateway.log.read_text(), re.M)[-1]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def holds_files(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def command(*words, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EMDEX_")}
    return subprocess.run([*EMDEX, *words], env=inherited | env, capture_output=True, text=True)


def test_its_own_user_needs_no_step_and_others_need_the_address(
    keyless, state, tmp_path, monkeypatch
):
    (file,) = files(state)
    token = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert printed(keyless) == f"{keyless.url}/?token={token}"
    for url in (keyless.url, f"http://localhost:{keyless.port}/"):
        with emdex.open(url) as library:
            assert len(library.collection("stock")) == 8
    assert "stock" in command("collections", "--url", keyless.url).stdout
    assert command("token", EMDEX_URL=keyless.url).stdout == f"{token}\n"
    assert keyless.request("GET", "/metrics", {"Authorization": f"Bearer {token}"}).status == 200

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "of another user"))
    with emdex.open(keyless.url) as library, pytest.raises(Unauthorized, match="emdex token"):
        library.collections()
    assert "you run no gateway" in command("token", "--url", keyless.url).stderr
    with emdex.open(printed(keyless)) as library:
        assert len(library.collection("stock")) == 8

    keyless.stop()
    assert files(state) == []
    assert keyless.log.read_text().count(token) == 1


def test_the_token_goes_to_no_other_server_and_a_restart_is_followed(keyless, state):
    with stand_in(404) as other, emdex.open(other.url) as library, pytest.raises(EmdexError):
        library.status()
    assert [headers["Authorization"] for headers in other.heard] == [None]

    first = printed(keyless)
    with emdex.open(keyless.url) as library:
        library.status()
        processes = psutil.Process(keyless.pid).children()
        keyless.kill()
        wait_until(lambda: not any(map(holds_files, processes)))
        assert files(state)
        with stand_in(404, port=keyless.port) as successor, pytest.raises(EmdexError):
            library.status()
        assert [headers["Authorization"] for headers in successor.heard] == [None]
        keyless.start()
        assert len(library.collection("stock")) == 8
    with emdex.open(first) as library, pytest.raises(Unauthorized, match="new at each start"):
        library.status()


def test_a_name_for_loopback_leads_to_the_gateways_own_address(keyless):
    """Without asking the resolver, which might name the other loopback address first."""
    with emdex.open(f"http://pictures.localhost:{keyless.port}") as library:
        assert library.status().deployment == "embedded"


def test_the_page_takes_the_token_out_of_the_address(keyless):
    with chromium() as browser:
        context = browser.new_context()
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(keyless.url)
        page.get_by_label("API key").wait_for()
        page.goto(printed(keyless))
        page.get_by_label("Collection", exact=True).wait_for()
        assert page.url == f"{keyless.url}/#/search?collection=stock"
        tab = context.new_page()
        tab.goto(f"{keyless.url}/docs")
        expect(tab.get_by_text("Find the nearest images")).to_be_visible(timeout=60_000)


def test_behind_a_proxy_that_authenticates_there_is_no_token(state, tmp_path, minio_server):
    with Gateway(tmp_path, environment(minio_server, hosts="lab.example"), "/healthz") as gateway:
        for host, status in (("lab.example", 200), ("127.0.0.1", 200), ("other.example", 403)):
            headers = {"Host": host, "Authorization": ""}
            assert gateway.request("GET", "/api/v1/collections", headers).status == status
        assert files(state) == []
        assert "every user of this machine" in gateway.log_lines()[0]["event"]


def test_it_does_not_start_if_the_token_cannot_be_kept(tmp_path):
    (tmp_path / "file").touch()
    serve = ("serve", "--data", tmp_path / "data", "--port", str(free_port()))
    done = command(*serve, XDG_STATE_HOME=str(tmp_path / "file"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot keep the gateway's token" in done.stderr

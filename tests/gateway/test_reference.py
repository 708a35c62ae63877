"""The OpenAPI document, its page, and docs/http.md, held against a running gateway."""

import os
import re
import subprocess
import sys
from pathlib import Path

import openapi_spec_validator
from PIL import Image
from playwright.sync_api import expect

from emdex_services.gateway.openapi import document
from tests.gateway.serving import KEY
from tests.pictures import halves
from tests.web.browsing import chromium

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/http.md").read_text()

# Not the two checks that a schema decides alone what is valid: a box must also lie in its picture,
# and "12" is taken for 12.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "ignored_auth",
]


def test_the_document_is_valid_and_has_every_route(client):
    described = client.get("/openapi.json").json
    openapi_spec_validator.validate(described)
    routes = {
        (rule.rule.replace("<", "{").replace(">", "}"), verb.lower(), rule.endpoint)
        for rule in client.application.url_map.iter_rules()
        for verb in rule.methods - {"HEAD"}
        if rule.rule.startswith("/api/")
    }
    assert routes == {
        (path, verb, operation["operationId"])
        for path, item in described["paths"].items()
        for verb, operation in item.items()
    }


def test_the_manual_lists_every_error_code():
    table = document()["components"]["responses"]["Error"]["description"]
    codes = {(status, code) for code, status in re.findall(r"`(\w+)` \| (\d+)", table)}
    assert set(re.findall(r"^\| (\d+) \| `(\w+)`", MANUAL, re.M)) == codes


def test_the_manuals_examples_run(gateway, pictures, tmp_path):
    Image.fromarray(halves("stripes", "dots")).save(tmp_path / "room.jpg")
    (tmp_path / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy=*\n")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", MANUAL, re.S))
    done = subprocess.run(
        ["bash", "-ec", script.replace("/srv/pictures", str(pictures))],
        cwd=tmp_path,
        env=os.environ | {"CURL_HOME": tmp_path, "EMDEX_URL": gateway.url, "EMDEX_API_KEY": KEY},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-500:]
    assert '"error":{' not in done.stdout
    assert done.stdout.count('{"hits":[{"key":"stripes/') == 4
    assert done.stdout.count('{"hits":[{"key":"dots/') == 2
    with Image.open(tmp_path / "thumbnail") as thumbnail:
        assert thumbnail.size == (96, 96)


def test_the_docs_page_runs_a_search_and_calls_no_other_host(gateway, pictures):
    with chromium() as browser:
        page, urls, complaints = browser.new_page(), [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"{gateway.url}/docs")
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        page.get_by_text("Find the nearest images").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("collection").fill("stock")
        page.locator("input[type=file]").first.set_input_files(pictures / "dots/0.png")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text(
            '"dots/0.png"', timeout=30_000
        )
    assert [url for url in urls if not url.startswith((gateway.url, "data:"))] == []
    assert [text for text in complaints if "401" not in text] == []


def test_schemathesis_finds_nothing(gateway, tmp_path):
    archive = gateway.request("GET", "/api/v1/collections/stock/export").data
    assert gateway.request("POST", "/api/v1/imports?name=fuzzed", body=archive).status == 201
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.collection" = "fuzzed"\n"query.key" = "dots/0.png"\n'
        '[[operations]]\ninclude-operation-id = "delete_collection"\n'
        'parameters = { "path.collection" = "absent" }\n'
    )
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{gateway.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {KEY}", "--checks", ",".join(CHECKS)),
        *("--phases", "fuzzing", "--max-examples", "5", "--seed", "1", "--no-color"),
    ]
    env = os.environ | {"PYTHONPATH": str(ROOT), "SCHEMATHESIS_HOOKS": "tests.gateway.fuzzing"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    operations = sum(map(len, document()["paths"].values()))
    assert f"Tested: {operations}" in done.stdout

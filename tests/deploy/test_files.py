import json
import re
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest

from emdex_services.runtime.servers import PACKAGES
from tests.deploy import containers
from tests.deploy.containers import COMPOSE, KUBERNETES, ROOT

DOCKERFILE = ROOT / "deploy/Dockerfile"
BUILT_IN = ("Service", "Deployment", "StatefulSet", "PodDisruptionBudget")


def run(program, *arguments):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_dockerfile_passes_hadolint_and_is_not_root():
    run("hadolint", DOCKERFILE)
    assert int(re.findall(r"^USER (.*)", DOCKERFILE.read_text(), re.M)[-1]) > 0


def test_the_dockerfiles_commands_are_ours():
    text = DOCKERFILE.read_text()
    python, *arguments = json.loads(re.search(r"^RUN (\[.*)", text, re.M)[1])
    run(Path(python).name, *arguments)
    command = json.loads(re.search(r"^CMD (.*)", text, re.M)[1])
    assert command == containers.pods()["gateway"]["containers"][0]["args"]


def test_the_build_context_has_what_the_wheel_needs():
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert [name for name in kept if not (ROOT / name).exists()] == []


def test_the_compose_file_fits_its_schema():
    run("check-jsonschema", "--builtin-schema", "vendor.compose-spec", COMPOSE)


def test_the_manifests_fit_their_schemas():
    listed = {*containers.kustomization()["resources"], "kustomization.yaml"}
    assert listed == {path.name for path in KUBERNETES.iterdir()}
    for manifest in containers.manifests(*BUILT_IN):
        kubernetes_validate.validate(manifest, kubernetes_validate.latest_version(), strict=True)


def test_every_pod_requests_resources_and_is_not_root():
    for pod in containers.pods().values():
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["containers"][0]["resources"]["requests"].keys() == {"cpu", "memory"}


@pytest.mark.parametrize("read", [containers.of_compose, containers.of_kubernetes])
def test_no_secret_has_a_default(read, tmp_path):
    secrets = containers.secrets_as_documented(tmp_path)
    assert len(secrets) == 4
    for absent in secrets:
        with pytest.raises(KeyError, match=absent):
            read({name: value for name, value in secrets.items() if name != absent})


@pytest.mark.parametrize("read", [containers.of_compose, containers.of_kubernetes])
def test_workers_know_the_gateways_sources(read, tmp_path):
    described = read(containers.secrets_as_documented(tmp_path))
    names = ("gateway", "index-worker", "query-worker")
    assert {described[name].env["EMDEX_SOURCES"] for name in names} == {"s3://pictures"}


def test_compose_runs_the_seaweedfs_that_is_tested():
    (package,) = PACKAGES["seaweedfs"]
    assert f"/{package.replace('=', ':')}\n" in COMPOSE.read_text()

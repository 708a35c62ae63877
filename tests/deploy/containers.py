"""The containers that the compose file and the manifests describe, read as their engines would."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
COMPOSE, KUBERNETES = ROOT / "deploy/compose.yaml", ROOT / "deploy/kubernetes"


@dataclass(frozen=True)
class Container:
    arguments: list[str]
    env: dict[str, str]
    probes: list[list[str]]


def secrets_as_documented(folder):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    (folder / "deploy").mkdir()
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
    return dict(line.split("=") for line in (folder / "deploy/.env").read_text().split())


def of_compose(secrets):
    def fill(found):
        name, kind, default = found.groups()
        return secrets[name] if kind == "?" else secrets.get(name, default)

    def filled(value):
        return re.sub(r"\$\{(\w+):([?-])(.*?)\}", fill, value)

    return {
        name: Container(
            list(map(filled, service["command"])),
            {variable: filled(value) for variable, value in service["environment"].items()},
            [service["healthcheck"]["test"][1:]] if "healthcheck" in service else [],
        )
        for name, service in yaml.safe_load(COMPOSE.read_text())["services"].items()
    }


def kustomization():
    return yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())


def manifests(*kinds):
    texts = [(KUBERNETES / name).read_text() for name in kustomization()["resources"]]
    return [found for text in texts for found in yaml.safe_load_all(text) if found["kind"] in kinds]


def pods():
    workloads = manifests("Deployment", "StatefulSet")
    return {found["metadata"]["name"]: found["spec"]["template"]["spec"] for found in workloads}


def of_kubernetes(secrets):
    return {name: _container(pod["containers"][0], secrets) for name, pod in pods().items()}


def _container(spec, secrets):
    def filled(value):
        return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], value)

    maps = {found["name"]: found["literals"] for found in kustomization()["configMapGenerator"]}
    literals = [line for at in spec.get("envFrom", []) for line in maps[at["configMapRef"]["name"]]]
    env = dict(line.split("=", 1) for line in literals)
    for variable in spec["env"]:
        if "value" in variable:
            env[variable["name"]] = filled(variable["value"])
            continue
        secret = variable["valueFrom"]["secretKeyRef"]
        if secret["key"] in secrets or not secret.get("optional"):
            env[variable["name"]] = secrets[secret["key"]]

    ports, probes = {port["name"]: port["containerPort"] for port in spec.get("ports", [])}, []
    for probe in (spec[name] for name in spec if name.endswith("Probe")):
        if get := probe.get("httpGet"):
            probes.append(["curl", "--fail", f"http://127.0.0.1:{ports[get['port']]}{get['path']}"])
        elif "exec" in probe and probe["exec"]["command"] not in probes:
            probes.append(probe["exec"]["command"])
    return Container(list(map(filled, spec["args"])), env, probes)

"""The chart, installed on the API server."""

import base64
import json
import subprocess
from pathlib import Path

CHART = Path(__file__).parents[2] / "helm"


class Refused(Exception):
    pass


def run(*command: str | Path, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    if done.returncode:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


class Release:
    """In a namespace of its own, which enforces the `restricted` level."""

    def __init__(self, namespace: str, name: str = "wimble") -> None:
        self.namespace, self.name, self.values, self.notes = namespace, name, {}, ""
        self.kubectl("create", "namespace", namespace)
        self.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")

    def kubectl(self, *arguments: str, **options) -> str:
        return run("kubectl", "-n", self.namespace, *arguments, **options)

    def apply(self, **changes) -> None:
        """Installs or upgrades. The values of earlier calls hold unless they are replaced."""
        values = self.values | changes
        command = ["helm", "upgrade", "--install", "-n", self.namespace, self.name, CHART, "--values", "-"]
        self.notes = run(*command, input=json.dumps(values)).partition("NOTES:")[2]
        self.values = values

    def get(self, *what: str) -> dict:
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def stateful_set(self) -> dict:
        (found,) = self.get("statefulsets")["items"]
        return found

    def secrets(self) -> dict[str, dict[str, bytes]]:
        return {
            secret["metadata"]["name"]: {key: base64.b64decode(value) for key, value in secret["data"].items()}
            for secret in self.get("secrets", "--selector", "owner!=helm")["items"]
        }

    def add_secret(self, name: str, data: dict[str, str]) -> None:
        self.kubectl("create", "secret", "generic", name, *(f"--from-literal={key}={data[key]}" for key in data))

"""The API server and S3, from the recipes in `$SERVICES`."""

import contextlib
import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from release import Release, run

# So that a run that is cut short still removes its namespaces.
signal.signal(signal.SIGTERM, signal.default_int_handler)

# It takes any fields. `test_nodes.py` follows them as Prometheus would.
SERVICE_MONITOR = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@contextlib.contextmanager
def serve(name: str) -> Iterator[Path]:
    """Gives the service's folder."""
    script = Path(os.environ["SERVICES"]) / "serve.sh"
    if not script.exists() or os.geteuid():
        pytest.skip(f"it needs {script} and root")
    with subprocess.Popen(["setpriv", "--pdeathsig=TERM", script, name], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith(f"{name} is ready")
            yield Path(line.partition("its files are in ")[2].strip())
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def kube() -> Iterator[None]:
    with serve("kube") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        patch.setenv("KUBECACHEDIR", str(folder / "cache"))
        run("kubectl", "create", "-f", "-", input=SERVICE_MONITOR)
        run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        yield


@pytest.fixture(scope="session")
def s3() -> Iterator[int]:
    """Gives its port."""
    with serve("s3"):
        yield int(os.environ.get("S3_PORT", "19000"))


@pytest.fixture
def release(kube: None) -> Release:
    return Release(f"test-{uuid.uuid4().hex[:8]}")

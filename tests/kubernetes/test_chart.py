"""What Helm and the API server make of the chart."""

import json
import re
import tomllib

import pytest
from release import CHART, Refused, Release, run

EVERYTHING = {
    "replicas": 5,
    "image": {"repository": "example.com/wimble", "tag": "1.0", "pullSecrets": ["pull"]},
    "data": {"volume": {"persistentVolumeClaim": {"claimName": "lake"}}, "subPath": "2024"},
    "shared": {"enabled": True, "storageClass": "nfs"},
    "plugins": {"lake": {"type": "file", "connection": "s3a://lake"}},
    "config": {"threads": 3, "profiles-max": 2_000_000, "security": {"rules": [{"users": ["a"], "method": "reject"}]}},
    "cluster": {"ipv6": True},
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}, "postgresPort": 5432},
    "networkPolicy": {"clients": [{"podSelector": {}}], "egress": [{"ports": [{"port": 443}]}]},
    "ingress": {"enabled": True, "host": "wimble.example.com", "className": "traefik", "tlsSecret": "site"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "serviceAccount": {"annotations": {"a": "b"}},
    "env": [{"name": "A", "value": "b"}],
    "envFrom": [{"secretRef": {"name": "keys"}}],
    "volumes": [{"name": "keytab", "secret": {"secretName": "keytab"}}],
    "volumeMounts": [{"name": "keytab", "mountPath": "/etc/keytab"}],
    "podAnnotations": {"a": "b"},
    "podLabels": {"a": "b"},
    "nodeSelector": {"a": "b"},
    "tolerations": [{"operator": "Exists"}],
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}},
    "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
}


def admit(release: Release, **changes) -> None:
    """The level is enforced on pods, which no controller makes here."""
    stateful_set = release.stateful_set()
    spec = stateful_set["spec"]["template"]["spec"] | changes
    spec["volumes"].append({"name": "state", "persistentVolumeClaim": {"claimName": "state"}})
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": stateful_set["metadata"]["name"]}, "spec": spec}
    release.kubectl("create", "--dry-run=server", "-f", "-", input=json.dumps(pod))


@pytest.mark.parametrize("values", [{}, {"replicas": 1}, EVERYTHING])
def test_lint(values: dict) -> None:
    run("helm", "lint", "--strict", CHART, "--values", "-", input=json.dumps(values))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("replicas=2", "/replicas"),
        ("replica=5", "'replica' not allowed"),
        ("state.size=20GB", "/state/size"),
        ("plugins.lake.connection=s3a://lake", "missing property 'type'"),
        ("ingress.enabled=true", "needs ingress.host"),
    ],
)
def test_wrong_values_are_refused(setting: str, message: str) -> None:
    with pytest.raises(Refused, match=message):
        run("helm", "template", CHART, "--set", setting)


def test_the_image_is_of_this_version() -> None:
    package = tomllib.loads((CHART.parent / "Cargo.toml").read_text())["workspace"]["package"]
    assert f"appVersion: {package['version']}\n" in (CHART / "Chart.yaml").read_text()
    assert f"FROM rust:{package['rust-version']}-" in (CHART.parent / "Dockerfile").read_text()


def test_upgrades_keep_secrets_and_stay_restricted(release: Release) -> None:
    release.apply()
    admit(release)
    with pytest.raises(Refused, match="violates PodSecurity"):
        admit(release, securityContext={})
    first, stateful_set = release.secrets(), release.stateful_set()
    assert stateful_set["spec"]["replicas"] == 3

    release.apply()
    assert release.secrets() == first
    assert release.stateful_set()["spec"] == stateful_set["spec"]

    release.apply(**EVERYTHING, tls={"names": ["sql.example.com"], "addresses": ["192.0.2.1"]})
    admit(release)
    second = release.secrets()
    assert {name for name in first if first[name] != second[name]} == {"wimble-config", "wimble-tls"}
    assert second["wimble-tls"]["ca.crt"] == first["wimble-tls"]["ca.crt"]
    names = run("openssl", "x509", "-noout", "-ext", "subjectAltName", input=second["wimble-tls"]["tls.crt"].decode())
    assert "DNS:sql.example.com" in names and "192.0.2.1" in names
    config = tomllib.loads(second["wimble-config"]["wimble.toml"].decode())
    assert json.dumps(config, sort_keys=True) == json.dumps(EVERYTHING["config"], sort_keys=True)

    run("helm", "uninstall", "-n", release.namespace, release.name)
    assert "deletionTimestamp" not in release.get("pvc", "wimble-shared")["metadata"]


def test_existing_secrets_replace_the_generated(release: Release) -> None:
    release.name = "a-name-that-is-as-long-as-helm-lets-it-be-12345678901"
    release.apply(**{key: {"existingSecret": f"my-{key}"} for key in ["admin", "cluster", "tls"]})
    (config,) = release.secrets()
    stateful_set = release.stateful_set()
    assert len(stateful_set["metadata"]["name"]) <= 52
    sources = stateful_set["spec"]["template"]["spec"]["volumes"][0]["projected"]["sources"]
    assert [source["secret"]["name"] for source in sources] == [config, "my-admin", "my-cluster", "my-tls"]
    assert re.findall(r"get secret (\S+)", release.notes) == ["my-tls", "my-admin"]


def test_scaling_that_may_lose_the_quorum_is_refused(release: Release) -> None:
    release.apply(replicas=7)
    for changes, message in [
        ({"replicas": 3}, "go to 5 first"),
        ({"replicas": 1}, "keep at least 3"),
        ({"replicas": 5, "image": {"tag": "next"}}, "an upgrade of its own"),
    ]:
        with pytest.raises(Refused, match=message):
            release.apply(**changes)
    assert release.stateful_set()["spec"]["replicas"] == 7

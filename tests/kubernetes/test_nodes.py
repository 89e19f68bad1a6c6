"""The chart's pods, run as processes."""

import contextlib
import json
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from load import ANSWERS, FACTS, FILES, ROWS, Load, ask, connect
from network import Network
from pods import Controller, wait_until
from release import Refused, Release, run

S3_KEYS = {"id": "wimble", "secret": "wimble-secret"}
CURL = ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*"]


@pytest.fixture(scope="session")
def facts(s3: int, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder of files, which are in the bucket too."""
    folder = tmp_path_factory.mktemp("facts")
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "{id}:{secret}".format(**S3_KEYS)]
    signed += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    for number in range(FILES):
        file = folder / f"{number}.csv"
        file.write_text("n,k\n" + "".join(f"{n},{k}\n" for n, k in FACTS[number::FILES]))
        run(*CURL, *signed, "--upload-file", file, f"http://127.0.0.1:{s3}/wimble/facts/{file.name}")
    folder.chmod(0o755)
    return folder


@pytest.fixture
def controller(release: Release, s3: int, facts: Path, tmp_path: Path) -> Iterator[Controller]:
    with contextlib.ExitStack() as cleanup:
        controller = Controller(release, Network(cleanup), tmp_path)
        controller.network.forward(s3)
        cleanup.callback(controller.print_logs)
        cleanup.callback(controller.kill)
        yield controller


@pytest.fixture
def lake(release: Release, s3: int) -> dict:
    """The values for a plugin on the bucket, as docs/kubernetes.md has them."""
    release.add_secret("s3", S3_KEYS)
    config = {"fs.s3a.access.key": {"$env": "S3_ID"}, "fs.s3a.secret.key": {"$env": "S3_SECRET"}}
    config |= {"fs.s3a.endpoint": f"http://{Network.GATEWAY}:{s3}", "fs.s3a.path.style.access": "true"}
    workspaces = {"out": {"location": f"/{release.namespace}", "writable": True}}
    return {
        "plugins": {"lake": {"type": "file", "connection": "s3a://wimble", "config": config, "workspaces": workspaces}},
        "env": [
            {"name": f"S3_{key.upper()}", "valueFrom": {"secretKeyRef": {"name": "s3", "key": key}}} for key in S3_KEYS
        ],
    }


@pytest.fixture
def load(release: Release, controller: Controller, lake: dict, facts: Path) -> Load:
    """On three nodes with the bucket, a volume of data and a shared one."""
    spec = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "files"}, "spec": spec}
    release.kubectl("create", "-f", "-", input=json.dumps(claim))
    shutil.copytree(facts, controller.claim("files") / "facts")
    data = {"volume": {"persistentVolumeClaim": {"claimName": "files"}}}
    release.apply(**lake, data=data, shared={"enabled": True}, drain={"delaySeconds": 1})
    controller.reconcile()
    wait_for_voters(controller, 3)
    ask(controller.ready[0], "CREATE TABLE ledger (id int, copies int)")
    return Load(controller)


def wait_for_voters(controller: Controller, count: int) -> None:
    """Every node sees that many voters, all of them up."""
    sql = "SELECT state FROM sys.nodes WHERE role <> 'learner'"
    wait_until(lambda: all(ask(pod, sql) == [("ONLINE",)] * count for pod in controller.ready), f"{count} nodes vote")


def follow_notes(controller: Controller, sql: str, before_psql: str = "") -> str:
    """Runs the notes' own lines, with `psql` on the pods' network."""
    lines = re.findall(r"^  (.*(?:get secret|psql \"host=\S+\.svc).*)", controller.release.notes, re.MULTILINE)
    *secrets, psql = lines
    inside = f"nsenter --net=/run/netns/{controller.network.name} bwrap --dev-bind / / --ro-bind hosts /etc/hosts"
    script = "\n".join([*secrets, before_psql, f"{inside} {psql} -XAtc {shlex.quote(sql)}"])
    return run("bash", "-ec", script, cwd=controller.home).strip()


def test_the_defaults_give_three_nodes_with_logins_and_tls(release: Release, controller: Controller) -> None:
    release.apply()
    controller.reconcile()
    wait_for_voters(controller, 3)
    assert (
        follow_notes(controller, "SELECT ssl, current_user FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == "t|admin"
    )
    with pytest.raises(Refused, match="password authentication failed"):
        follow_notes(controller, "SELECT 1", before_psql="PGPASSWORD=wrong")
    release.notes = release.notes.replace("verify-full", "disable")
    with pytest.raises(Refused, match="encrypt"):
        follow_notes(controller, "SELECT 1")


def test_s3_metrics_and_limits(release: Release, controller: Controller, lake: dict) -> None:
    resources = {"requests": {"memory": "1Gi"}, "limits": {"cpu": 3, "memory": "1Gi"}}
    release.apply(**lake, serviceMonitor={"enabled": True}, resources=resources, config={"queue-large": 2})
    controller.reconcile()
    wait_for_voters(controller, 3)
    assert follow_notes(controller, "SELECT count(*), sum(n) FROM lake.facts") == f"{ROWS}|{sum(range(ROWS))}"
    first, second, _ = controller.ready
    ask(first, "CREATE TABLE lake.out.copy AS SELECT * FROM lake.facts")
    assert ask(second, "SELECT count(*) FROM lake.out.copy") == [(ROWS,)]

    def secret(reference: dict) -> str:
        return controller.secrets[reference["name"]][reference["key"]].decode()

    (endpoint,) = release.get("servicemonitor", "wimble")["spec"]["endpoints"]
    login, tls, port = endpoint["basicAuth"], endpoint["tlsConfig"], first.port(endpoint["port"])
    authority = controller.home / "ca.crt"
    authority.write_text(secret(tls["ca"]["secret"]))
    options = ["--user", f"{secret(login['username'])}:{secret(login['password'])}", "--cacert", authority]
    options += ["--resolve", f"{tls['serverName']}:{port}:{first.address}"]
    with controller.network.entered():
        url = f"{endpoint['scheme']}://{tls['serverName']}:{port}{endpoint['path']}"
        text = run(*CURL, *options, url)
    metrics = {name: float(value) for name, value in re.findall(r"^wimble_(\w+) (\S+)$", text, re.MULTILINE)}
    assert metrics["threads"] == 3
    assert metrics["memory_limit_bytes"] == pytest.approx(0.7 * 2**30)


def test_a_rolling_restart_fails_nothing(release: Release, controller: Controller, load: Load) -> None:
    before = controller.ready
    plan = "\n".join(line for (line,) in ask(before[0], f"EXPLAIN ANALYZE {next(iter(ANSWERS))}"))
    assert all(pod.address in plan for pod in before), plan

    release.apply(config={"queue-small": 16})
    with load.running(), connect(before[-1]) as sleeper:
        # The first pod to stop has a statement to finish.
        sleeper.pgconn.send_query(b"SELECT pg_sleep(4), 'drained'")
        sql = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SELECT pg_sleep%'"
        wait_until(lambda: ask(before[-1], sql), "the statement runs")
        controller.reconcile()
        assert sleeper.pgconn.get_result().get_value(0, 1) == b"drained"
        sleeper.close()
    assert all(pod.is_signalled for pod in before)
    wait_for_voters(controller, 3)
    addresses = sorted((f"{pod.address}:{pod.port('cluster')}",) for pod in controller.ready)
    for pod in controller.ready:
        assert sorted(ask(pod, "SELECT address FROM sys.nodes")) == addresses, f"as {pod.name} sees them"

    # As when all machines are lost at once: every address changes.
    controller.kill()
    controller.reconcile()
    with connect(controller.ready[0]) as client:
        load.check_ledger(client)


def test_three_nodes_to_five_and_back(release: Release, controller: Controller, load: Load) -> None:
    first = controller.ready
    with load.running():
        release.apply(replicas=5)
        controller.reconcile()
        wait_for_voters(controller, 5)
        ask(controller.ready[4], "CREATE VIEW made_on_the_fifth AS SELECT 5 AS n; CREATE ROLE analysts")
        release.apply(replicas=3)
        controller.reconcile()
        wait_for_voters(controller, 3)
    assert controller.ready == first, "scaling restarted a pod"

    # The three can spare one again.
    controller.stop(first[:1])
    with connect(first[1]) as client:
        load.write(client, 1)
        load.check_ledger(client)
        assert client.execute("SELECT n FROM made_on_the_fifth, pg_roles WHERE rolname = 'analysts'").fetchall() == [
            (5,)
        ]


def test_one_node_grows_to_three(release: Release, controller: Controller) -> None:
    release.apply(replicas=1, drain={"delaySeconds": 1})
    controller.reconcile()
    ask(controller.ready[0], "CREATE VIEW first AS SELECT 1")
    release.apply(replicas=3)
    controller.reconcile()
    wait_for_voters(controller, 3)
    assert ask(controller.ready[1], "TABLE first") == [(1,)]

"""Stands in for the kubelet, the StatefulSet controller and DNS, working from the objects on the API server.

A container is a process with its own network, mounts and process ids. Its root is the machine's `/usr` and the binary.
"""

import http.client
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from network import Network
from release import Release

PATIENCE_SECONDS = 90


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


class Pod:
    def __init__(self, controller: "Controller", name: str, stateful_set: dict) -> None:
        self.controller, self.name, self.template = controller, name, stateful_set["spec"]["template"]
        self.spec = self.template["spec"]
        (self.container,) = self.spec["containers"]
        self.namespace, self.address = controller.network.add_host()
        self.folder = controller.home / "pods" / f"{name}-{self.address}"
        self.folder.mkdir(parents=True)
        self.is_signalled = False
        self.volumes = {volume["name"]: self.make_volume(volume) for volume in self.spec["volumes"]}
        for claim in stateful_set["spec"]["volumeClaimTemplates"]:
            self.volumes[claim["metadata"]["name"]] = self.own(controller.claim(f"{claim['metadata']['name']}-{name}"))

    def own(self, folder: Path) -> Path:
        os.chown(folder, 0, self.spec["securityContext"]["fsGroup"])
        folder.chmod(0o2775)
        return folder

    def make_volume(self, volume: dict) -> Path:
        if claim := volume.get("persistentVolumeClaim"):
            self.controller.release.get("pvc", claim["claimName"])
            folder = self.controller.claim(claim["claimName"])
            return folder if claim.get("readOnly") else self.own(folder)
        folder = self.folder / volume["name"]
        folder.mkdir()
        self.own(folder)
        for source in [] if "emptyDir" in volume else volume["projected"]["sources"]:
            data = self.controller.secrets[source["secret"]["name"]]
            for item in source["secret"].get("items") or [{"key": key, "path": key} for key in data]:
                (folder / item["path"]).write_bytes(data[item["key"]])
                (folder / item["path"]).chmod(volume["projected"]["defaultMode"])
        return folder

    def variable(self, variable: dict) -> str:
        match variable:
            case {"value": value}:
                return value
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                return self.address
            case {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1"}}}:
                return self.container["resources"]["limits"]["cpu"]
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.controller.secrets[name][key].decode()
        raise NotImplementedError(variable)

    def make_cgroup(self) -> Path:
        """The files that tell a container its memory limit. Nothing enforces it."""
        folder = self.folder / "cgroup"
        folder.mkdir()
        limit = int(self.container["resources"]["limits"]["memory"].removesuffix("Gi")) << 30
        for name, text in {"max": limit, "current": 0, "stat": "anon 0"}.items():
            (folder / f"memory.{name}").write_text(f"{text}\n")
        return folder

    def start(self) -> None:
        variables = {variable["name"]: self.variable(variable) for variable in self.container["env"]}
        words = self.container["command"] + self.container["args"]
        words = [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in words]

        command = ["nsenter", f"--net=/run/netns/{self.namespace}", "bwrap", "--cap-add", "ALL", "--die-with-parent"]
        command += ["--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", self.name]
        command += ["--proc", "/proc", "--dev", "/dev", "--dir", "/etc", "--dir", "/var/lib", "--dir", "/sys/fs"]
        for folder in ["/usr", "/lib", "/lib64"]:
            command += ["--ro-bind-try", folder, folder]
        command += ["--dir", "/image", "--ro-bind", os.environ["WIMBLE"], "/image/wimble"]
        command += ["--dir", "/etc/ssl", "--ro-bind", "/etc/ssl/certs", "/etc/ssl/certs"]
        command += ["--ro-bind", self.controller.hosts, "/etc/hosts", "--ro-bind", self.make_cgroup(), "/sys/fs/cgroup"]
        for mount in self.container["volumeMounts"]:
            source = self.volumes[mount["name"]] / mount.get("subPath", "")
            command += ["--ro-bind" if mount.get("readOnly") else "--bind", source, mount["mountPath"]]
        if self.container["securityContext"]["readOnlyRootFilesystem"]:
            command += ["--remount-ro", "/"]
        user = self.spec["securityContext"]
        command += ["setpriv", f"--reuid={user['runAsUser']}", f"--regid={user['runAsGroup']}"]
        command += [f"--groups={user['fsGroup']}", "--inh-caps=-all", "--bounding-set=-all", "--pdeathsig=KILL"]
        with (self.folder / "log").open("w") as log:
            variables["PATH"] = "/image:/usr/bin"
            self.process = subprocess.Popen(command + words, env=variables, stdout=log, stderr=log)

    def port(self, name: str) -> int:
        return next(port["containerPort"] for port in self.container["ports"] if port["name"] == name)

    def passes(self, probe: str) -> bool:
        assert self.process.poll() is None, f"{self.name} has ended"
        request, seconds = self.container[probe]["httpGet"], self.container[probe]["timeoutSeconds"]
        assert request["scheme"] == "HTTP"
        connection = http.client.HTTPConnection(self.address, self.port(request["port"]), timeout=seconds)
        try:
            with self.controller.network.entered():
                connection.request("GET", request["path"])
            return 200 <= connection.getresponse().status < 400
        except OSError:
            return False
        finally:
            connection.close()

    def wait_until_ready(self) -> None:
        for probe in ["startupProbe", "readinessProbe", "livenessProbe"]:
            wait_until(lambda probe=probe: self.passes(probe), f"{self.name} passes its {probe}")

    def send(self, number: signal.Signals) -> None:
        """The sandbox passes no signal on."""
        self.is_signalled, sandbox = True, self.process.pid
        if self.process.poll() is None:
            for child in Path(f"/proc/{sandbox}/task/{sandbox}/children").read_text().split():
                os.kill(int(child), number)

    def terminate(self) -> None:
        time.sleep(self.container["lifecycle"]["preStop"]["sleep"]["seconds"])
        self.send(signal.SIGTERM)
        assert self.process.wait(self.spec["terminationGracePeriodSeconds"]) == 0


class Controller:
    def __init__(self, release: Release, network: Network, home: Path) -> None:
        self.release, self.network, self.home, self.hosts = release, network, home, home / "hosts"
        self.pods: dict[str, Pod] = {}
        self.ready: list[Pod] = []
        self.hosts.touch()

    def claim(self, name: str) -> Path:
        folder = self.home / "claims" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def publish(self) -> None:
        """The name of a service that is not headless leads straight to a pod that is ready."""
        lines = ["127.0.0.1 localhost"]
        for service in self.release.get("services")["items"]:
            spec, host = service["spec"], f"{service['metadata']['name']}.{self.release.namespace}.svc"
            for pod in self.pods.values() if spec.get("publishNotReadyAddresses") else self.ready:
                if spec["selector"].items() <= pod.template["metadata"]["labels"].items():
                    is_governing = service["metadata"]["name"] == self.service_name and spec["clusterIP"] == "None"
                    name = f"{pod.name}.{host}" if is_governing else host
                    lines.append(f"{pod.address} {name} {name}.cluster.local")
        # In place, since it is mounted.
        self.hosts.write_text("\n".join(lines) + "\n")

    def start(self, names: list[str], stateful_set: dict) -> None:
        for name in names:
            pod = Pod(self, name, stateful_set)
            pod.start()
            self.pods[name] = pod
        if not self.ready:
            self.publish()
        for name in names:
            self.pods[name].wait_until_ready()
        self.ready = list(self.pods.values())

    def stop(self, pods: list[Pod]) -> None:
        self.ready = [pod for pod in self.ready if pod not in pods]
        with ThreadPoolExecutor() as threads:
            list(threads.map(Pod.terminate, pods))
        for pod in pods:
            del self.pods[pod.name]

    def reconcile(self) -> None:
        """Scales, and then replaces the outdated pods from the last to the first.

        While any pod is ready, names keep their old addresses until the end, as a DNS cache may make them.
        """
        stateful_set, self.secrets = self.release.stateful_set(), self.release.secrets()
        spec, self.service_name = stateful_set["spec"], stateful_set["spec"]["serviceName"]
        assert (spec["podManagementPolicy"], spec["updateStrategy"]["type"]) == ("Parallel", "RollingUpdate")
        names = [f"{stateful_set['metadata']['name']}-{number}" for number in range(spec["replicas"])]
        self.stop([pod for name, pod in self.pods.items() if name not in names])
        self.start([name for name in names if name not in self.pods], stateful_set)
        for name in reversed(names):
            if self.pods[name].template != spec["template"]:
                self.stop([self.pods[name]])
                self.start([name], stateful_set)
                time.sleep(spec["minReadySeconds"])
        self.publish()

    def kill(self) -> None:
        self.ready = []
        while self.pods:
            _, pod = self.pods.popitem()
            pod.send(signal.SIGKILL)
            pod.process.wait(PATIENCE_SECONDS)

    def print_logs(self) -> None:
        for log in sorted(self.home.glob("pods/*/log")):
            print(log.parent.name, *log.read_text().splitlines()[-20:], sep="\n  ")

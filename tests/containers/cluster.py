"""A real etcd, API server and controller manager, with a stand-in for the kubelet.

The stand-in needs no image. It runs a pod's command as its specification says: with those
arguments, variables and volumes, as that user, on a read-only root, as process 1, and with a
network of its own. A Service's name leads straight to the pods, through /etc/hosts.
"""
import base64
import json
import os
import re
import shlex
import signal
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

HOST = "10.74.0.1"
API = "https://127.0.0.1:6443"
NAMESPACE = "locks"
PATIENCE = 90

scratch = Path("/run/cluster")


def run(*words, **options):
    done = subprocess.run(words, text=True, capture_output=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, f"{words} exited with {done.returncode}: {done.stderr}"
    return done.stdout.strip()


def start(name, *words, **options):
    with open(scratch / f"{name}.log", "a") as log:
        return subprocess.Popen(words, stdout=log, stderr=log, **options)


def wait_for(what, condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
    return result


def fetch(url, **options):
    """The body, or None after a refusal of any kind."""
    try:
        with urllib.request.urlopen(url, timeout=10, **options) as response:
            return response.read()
    except OSError:
        return None


def make_certificate(name, subjects):
    """Each is its own authority."""
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        f"/CN={name}",
        "-addext",
        f"subjectAltName={subjects}",
        "-keyout",
        scratch / f"{name}.key",
        "-out",
        scratch / f"{name}.crt",
    )
    return scratch / f"{name}.crt", scratch / f"{name}.key"


def isolate():
    assert os.getpid() == 1, "run tests/containers/chart, which makes the namespaces"
    run("mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run")
    scratch.mkdir()
    (scratch / "hosts").write_text("127.0.0.1 localhost\n")
    run("mount", "--bind", scratch / "hosts", "/etc/hosts")
    run(
        "ip",
        "-batch",
        "-",
        input=f"link set lo up\nlink add pods type bridge\n"
        f"address add {HOST}/24 dev pods\nlink set pods up\n",
    )
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


class ControlPlane:
    def __init__(self):
        certificate, key = make_certificate("api", "IP:127.0.0.1")
        self.token = os.urandom(16).hex()
        self.tls = ssl.create_default_context(cafile=certificate)
        (scratch / "tokens").write_text(f"{self.token},test,test,system:masters\n")
        config = scratch / "kubeconfig"
        config.touch(mode=0o600)
        config.write_text(
            json.dumps(
                {
                    "apiVersion": "v1",
                    "kind": "Config",
                    "current-context": "test",
                    "clusters": [
                        {
                            "name": "test",
                            "cluster": {"server": API, "certificate-authority": str(certificate)},
                        }
                    ],
                    "users": [{"name": "test", "user": {"token": self.token}}],
                    "contexts": [
                        {
                            "name": "test",
                            "context": {"cluster": "test", "user": "test", "namespace": NAMESPACE},
                        }
                    ],
                }
            )
        )
        os.environ.update(KUBECONFIG=str(config), HOME=str(scratch))

        start("etcd", "etcd", "--data-dir", scratch / "etcd")
        start(
            "api",
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--watch-cache=false",  # it needs a newer etcd than conda-forge has
            "--bind-address=127.0.0.1",
            f"--advertise-address={HOST}",
            "--service-cluster-ip-range=10.75.0.0/24",
            f"--token-auth-file={scratch}/tokens",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--service-account-issuer={API}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        wait_for("the API server", lambda: fetch(self.request("/readyz"), context=self.tls))
        start(
            "controllers",
            "kube-controller-manager",
            f"--kubeconfig={config}",
            "--leader-elect=false",
            "--secure-port=0",
            "--controllers=statefulset,job,disruption,serviceaccount,endpointslice",
        )

        # The API server now refuses any pod that asks for more than the strictest standard allows.
        self.call(
            "/api/v1/namespaces",
            "POST",
            {
                "metadata": {
                    "name": NAMESPACE,
                    "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
                }
            },
        )

    def request(self, path, method="GET", body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        return urllib.request.Request(
            API + path,
            json.dumps(body).encode() if body else None,
            method=method,
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": f"application/{kind}",
            },
        )

    def call(self, path, method="GET", body=None):
        with urllib.request.urlopen(self.request(path, method, body), context=self.tls) as response:
            return json.load(response)

    def objects(self, path, method="GET", body=None, group="api/v1"):
        return self.call(f"/{group}/namespaces/{NAMESPACE}/{path}", method, body)

    def add_secret(self, name, data):
        self.objects("secrets", "POST", {"metadata": {"name": name}, "stringData": data})

    def secret(self, name):
        data = self.objects(f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}


def expand(text, variables):
    """Kubernetes's rules for $(NAME) and $$."""
    return re.sub(
        r"\$\$|\$\((\w+)\)",
        lambda match: variables.get(match[1], match[0]) if match[1] else "$",
        text,
    )


class Pod:
    def __init__(self, api, spec, number):
        self.api = api
        self.name = spec["metadata"]["name"]
        self.uid = spec["metadata"]["uid"]
        self.spec = spec["spec"]
        (self.container,) = self.spec["containers"]
        self.address = f"10.74.0.{10 + number}"
        self.reported = None

        network = f"pod{number}"
        run(
            "ip",
            "-batch",
            "-",
            input=f"netns add {network}\n"
            f"link add {network} type veth peer name eth0 netns {network}\n"
            f"link set {network} master pods up\n",
        )
        run(
            "ip",
            "-netns",
            network,
            "-batch",
            "-",
            input="link set lo up\n" f"address add {self.address}/24 dev eth0\nlink set eth0 up\n",
        )

        variables = self.variables()
        command = self.container["command"] + self.container.get("args", [])
        security = self.spec["securityContext"]
        self.process = start(
            self.name,
            "ip",
            "netns",
            "exec",
            network,
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "--mount-proc",
            "sh",
            "-ec",
            self.mounts() + 'exec "$@"',
            "sh",
            "setpriv",
            f"--reuid={security['runAsUser']}",
            f"--regid={security['runAsGroup']}",
            f"--groups={security['fsGroup']}",
            "--no-new-privs",
            *(expand(word, variables) for word in command),
            env={"PATH": f"{scratch}/bin:/usr/bin:/bin:/usr/sbin", **variables},
            cwd="/",
        )

    def variables(self):
        variables = {}
        for variable in self.container["env"]:
            source = variable.get("valueFrom", {})
            if "secretKeyRef" in source:
                reference = source["secretKeyRef"]
                value = self.api.secret(reference["name"])[reference["key"]]
            elif "fieldRef" in source:
                value = {"status.podIP": self.address}[source["fieldRef"]["fieldPath"]]
            else:
                value = expand(variable["value"], variables)
            variables[variable["name"]] = value
        return variables

    def fill(self, volume):
        """Returns a directory that belongs to root and the pod's group, as a kubelet's does."""
        claim = volume.get("persistentVolumeClaim")
        directory = scratch / (claim["claimName"] if claim else f"{self.uid}-{volume['name']}")
        directory.mkdir(exist_ok=True)
        os.chown(directory, 0, self.spec["securityContext"]["fsGroup"])
        directory.chmod(0o2775)
        if not claim:
            source = volume["secret"]
            data = self.api.secret(source["secretName"])
            for item in source.get("items", [{"key": key, "path": key} for key in data]):
                (directory / item["path"]).write_text(data[item["key"]])
                (directory / item["path"]).chmod(source["defaultMode"])
        return directory

    def mounts(self):
        volumes = {volume["name"]: volume for volume in self.spec.get("volumes", [])}
        steps = [["mount", "-t", "tmpfs", "-o", "mode=755", "none", "/var/lib"]]
        for mount in self.container.get("volumeMounts", []):
            mode = "ro" if mount.get("readOnly") else "rw"
            steps.append(
                [
                    "mount",
                    "--mkdir",
                    "--bind",
                    "-o",
                    mode,
                    str(self.fill(volumes[mount["name"]])),
                    mount["mountPath"],
                ]
            )
        if self.container["securityContext"]["readOnlyRootFilesystem"]:
            steps.append(["mount", "-o", "remount,bind,ro", "/"])
        return "".join(shlex.join(step) + "\n" for step in steps)

    def passes(self, probe):
        target = self.container[probe]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        return fetch(f"http://{self.address}:{ports[target['port']]}{target['path']}") is not None

    def report(self):
        code = self.process.poll()
        phase = "Running" if code is None else "Succeeded" if code == 0 else "Failed"
        assert phase != "Failed", f"{self.name} exited with {code}"
        ready = "readinessProbe" in self.container and self.passes("readinessProbe")
        if (phase, ready) == self.reported:
            return
        self.reported = phase, ready
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self.api.objects(
            f"pods/{self.name}/status",
            "PATCH",
            {
                "status": {
                    "phase": phase,
                    "podIP": self.address,
                    "podIPs": [{"ip": self.address}],
                    "conditions": [
                        {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
                    ],
                }
            },
        )

    def has_ended(self):
        return self.reported == ("Succeeded", False)

    def stop(self):
        """Signals its process 1, and returns the exit status."""
        pid = self.process.pid
        if self.process.poll() is None:
            os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGTERM)
        return self.process.wait(self.spec["terminationGracePeriodSeconds"])


class Kubelet:
    def __init__(self, api):
        self.api = api
        self.pods = {}
        self.started = []
        api.call("/api/v1/nodes", "POST", {"metadata": {"name": "node"}})

    def admit(self, spec):
        name = spec["metadata"]["name"]
        self.api.objects(
            f"pods/{name}/binding", "POST", {"metadata": {"name": name}, "target": {"name": "node"}}
        )
        self.started.append(name)
        return Pod(self.api, spec, len(self.started))

    def step(self):
        """Makes the processes match the pods, and the pods' status match the processes."""
        for spec in self.api.objects("pods")["items"]:
            uid = spec["metadata"]["uid"]
            if uid not in self.pods:
                self.pods[uid] = self.admit(spec)
            pod = self.pods[uid]
            if pod.has_ended():
                continue
            if "deletionTimestamp" in spec["metadata"]:
                assert pod.stop() == 0, f"{pod.name} did not stop cleanly"
                self.api.objects(f"pods/{pod.name}?gracePeriodSeconds=0", "DELETE")
            else:
                pod.report()

    def daemons(self):
        return [
            pod
            for pod in self.pods.values()
            if "livenessProbe" in pod.container and pod.process.poll() is None
        ]

    def until(self, what, condition):
        return wait_for(what, lambda: self.step() or condition())

    def ready_addresses(self, service):
        """Asks which pods the Service selects, and lets its name lead to them."""
        path = f"endpointslices?labelSelector=kubernetes.io/service-name={service}"
        slices = self.api.objects(path, group="apis/discovery.k8s.io/v1")["items"]
        addresses = [
            endpoint["addresses"][0]
            for part in slices
            for endpoint in part["endpoints"] or []
            if endpoint["conditions"]["ready"]
        ]
        (scratch / "hosts").write_text(
            "127.0.0.1 localhost\n"
            + "".join(f"{address} {service}.{NAMESPACE}.svc\n" for address in addresses)
        )
        return addresses

"""Installs and upgrades the Helm chart, and holds a lock on its daemons. Run it through `chart`."""
import base64
import json
import shutil
import ssl
import subprocess
import sys
import urllib.request

from cluster import (
    HOST,
    NAMESPACE,
    ControlPlane,
    Kubelet,
    fetch,
    isolate,
    make_certificate,
    run,
    scratch,
    start,
)

CHART = "conf/helm"
SERVICE = "picketd"
SERVICE_HOST = f"{SERVICE}.{NAMESPACE}.svc"
CHECKOUT = {
    "name": "check-out",
    "secret": {"name": "passwords", "key": "checkout"},
    "prefixes": ["stock:", "$$SYS/"],
    "max_leases": 1000000,
}
VALUES = {
    # So long that only `picket init` can end the first start's wait in time.
    "settings": {"redis": {"url": f"rediss://{HOST}"}, "lease": {"max_ttl": "1h"}},
    "redis": {
        "password": {"name": "passwords", "key": "redis"},
        "ca": {"name": "passwords", "key": "redis-ca"},
    },
    "tls": {"secretName": "certificate"},
    "users": [CHECKOUT],
}
MISTAKES = [
    ({"settings": {}}, "must share a Redis"),
    ({"replica": 3}, "replica"),
    ({"users": [{**CHECKOUT, "prefixes": []}]}, "has no prefixes"),
    ({"users": [{**CHECKOUT, "prefixes": "a, b"}]}, "as a list"),
    ({"settings": {**VALUES["settings"], "listen": ":1"}}, "the chart's to set"),
    ({"settings": {"redis": {"url": "redis://a", "password": "p"}}}, "in a Secret"),
]


def values_file(changes):
    (scratch / "values.json").write_text(json.dumps({**VALUES, **changes}))
    return f"--values={scratch}/values.json"


def check_rendering():
    run("helm", "lint", "--strict", CHART, values_file({}))
    for changes, message in MISTAKES:
        done = subprocess.run(
            ["helm", "template", CHART, values_file(changes)], text=True, capture_output=True
        )
        assert done.returncode != 0 and message in done.stderr, (changes, done.stderr)


def check_other_choices():
    """The API server must also accept the branches that the install does not take."""
    changes = {
        "tls": {},
        "redis": {},
        "users": [],
        "web": False,
        "ipv6": True,
        "init": False,
        "admin": {"secret": {"name": "passwords", "key": "checkout"}},
        "image": {"pullSecrets": ["registry"]},
        "storage": {"className": "fast"},
        "replicas": 0,
        "extraVolumes": [{"name": "audit", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "audit", "mountPath": "/var/log/picket"}],
    }
    run("helm", "install", "other", CHART, values_file(changes))


def provide_redis_and_secrets(api):
    redis_certificate, redis_key = make_certificate("redis", f"IP:{HOST}")
    start(
        "redis",
        "redis-server",
        "--bind",
        HOST,
        "--port",
        "0",
        "--tls-port",
        "6379",
        "--tls-cert-file",
        redis_certificate,
        "--tls-key-file",
        redis_key,
        "--tls-auth-clients",
        "no",
        "--requirepass",
        "of/redis",
        "--save",
        "",
        executable=shutil.which("redis-server") or shutil.which("redis-check-rdb"),
        cwd=scratch,
    )
    api.add_secret(
        "passwords",
        {
            "redis": "of/redis\n",
            "checkout": "of-checkout",
            "redis-ca": redis_certificate.read_text(),
        },
    )
    certificate, key = make_certificate("picket", f"DNS:{SERVICE_HOST}")
    api.add_secret(
        "certificate",
        {
            "tls.crt": certificate.read_text(),
            "tls.key": key.read_text(),
            "ca.crt": certificate.read_text(),
        },
    )


def helm(kubelet, verb, changes):
    process = start("helm", "helm", verb, SERVICE, CHART, values_file(changes))

    def finished():
        kubelet.ready_addresses(SERVICE)
        return process.poll() is not None

    kubelet.until(f"helm {verb}", finished)
    assert process.returncode == 0, f"helm {verb} failed"


def picket(user, secret, *words):
    return run(
        scratch / "bin/picket",
        *words,
        env={
            "PICKET_SERVER": f"{SERVICE_HOST}:7440",
            "PICKET_CA_FILE": str(scratch / "picket.crt"),
            "PICKET_USER": user,
            "PICKET_SECRET": secret,
            "PICKET_SERVER_TIMEOUT": "30s",
        },
    )


def check_install(api, kubelet):
    helm(kubelet, "install", {})
    kubelet.until("three ready daemons", lambda: len(kubelet.ready_addresses(SERVICE)) == 3)
    assert [pod.passes("livenessProbe") for pod in kubelet.daemons()] == [True] * 3
    assert len(api.objects("persistentvolumeclaims")["items"]) == 3

    def budget():
        status = api.objects(f"poddisruptionbudgets/{SERVICE}", group="apis/policy/v1")["status"]
        return status["expectedPods"], status["disruptionsAllowed"]

    kubelet.until("a budget of one in three", lambda: budget() == (3, 1))
    admin = api.secret(f"{SERVICE}-admin")["secret"]
    credentials = base64.b64encode(f"admin:{admin}".encode()).decode()
    request = urllib.request.Request(
        f"https://{SERVICE_HOST}:7442/v1/stats", headers={"Authorization": f"Basic {credentials}"}
    )
    stats = fetch(request, context=ssl.create_default_context(cafile=scratch / "picket.crt"))
    assert json.loads(stats)["leases"] == 0

    def linked():
        members = json.loads(picket("admin", admin, "members", "--json"))["members"]
        return [member.get("linked") for member in members] == [None, True, True]

    kubelet.until("a leader and two linked standbys", linked)
    return admin


def check_upgrade(api, kubelet, admin):
    token = picket("check-out", "of-checkout", "acquire", "$SYS/1", "--ttl", "30m")
    before = len(kubelet.started)
    helm(kubelet, "upgrade", {"podAnnotations": {"changed": "yes"}})
    kubelet.until(
        "every daemon to be replaced",
        lambda: len(kubelet.started) >= before + 3
        and sorted(kubelet.ready_addresses(SERVICE))
        == sorted(pod.address for pod in kubelet.daemons()),
    )

    assert kubelet.started[before:] == [f"{SERVICE}-{i}" for i in (2, 1, 0)], kubelet.started
    assert api.secret(f"{SERVICE}-admin")["secret"] == admin
    picket("check-out", "of-checkout", "check", "$SYS/1", token)
    assert int(picket("check-out", "of-checkout", "acquire", "stock:1")) > int(token)


def main(build):
    isolate()
    (scratch / "bin").mkdir()
    for program in "picket", "picketd":
        shutil.copy(f"{build}/{program}", scratch / "bin")
    try:
        check_rendering()
        api = ControlPlane()
        provide_redis_and_secrets(api)
        check_other_choices()
        kubelet = Kubelet(api)
        check_upgrade(api, kubelet, check_install(api, kubelet))
    except Exception:
        for log in sorted(scratch.glob("*.log")):
            print(f"== {log.stem}", *log.read_text().splitlines()[-12:], sep="\n")
        raise
    print("the chart installs and upgrades, and its daemons keep a lock throughout")


main(sys.argv[1])

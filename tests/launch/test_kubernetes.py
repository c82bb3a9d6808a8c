"""The indexed Job of the docs, on a real API server and Job controller. No kubelet runs its pods."""

import json
import subprocess

import pytest
from support.program import ROOT, Process, environment, eventually, free_port, installed, read_report, require

MANIFEST = (ROOT / "docs" / "kubernetes" / "job.yaml").read_text()
INDEX = "batch.kubernetes.io/job-completion-index"


class Cluster:
    def __init__(self, config):
        self._command = [installed("kubectl"), "--kubeconfig", config, "--cache-dir", config.parent / "cache"]

    def kubectl(self, *words, text=None):
        return subprocess.run([*self._command, *words], input=text, capture_output=True, text=True, timeout=60)

    def must(self, *words, text=None):
        done = self.kubectl(*words, text=text)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return done.stdout

    def get(self, namespace, *what):
        return json.loads(self.must("get", "-n", namespace, *what, "-o", "json"))

    def pods(self, namespace):
        """By index, without those that are being deleted."""
        return {int(pod["metadata"]["annotations"][INDEX]): pod for pod in self.get(namespace, "pods")["items"]
                if "deletionTimestamp" not in pod["metadata"]}

    def apply(self, namespace, manifest):
        self.must("create", "namespace", namespace)
        self.must("apply", "-n", namespace, "--validate=strict", "-f", "-", text=manifest)
        eventually(lambda: len(self.pods(namespace)) == 4, "the Job's pods")
        return self.pods(namespace)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    etcd, server, controller, openssl = map(installed, ("etcd", "kube-apiserver", "kube-controller-manager", "openssl"))
    folder = tmp_path_factory.mktemp("kubernetes")
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    subprocess.run([openssl, "genrsa", "-out", folder / "key.pem", "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text("test-token,admin,admin,system:masters\n")
    config = folder / "config.json"
    config.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {
            "server": f"https://127.0.0.1:{port}", "certificate-authority": "certificates/apiserver.crt"}}],
        "users": [{"name": "test", "user": {"token": "test-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }))
    cluster = Cluster(config)
    running = []

    def start(name, *command):
        running.append(Process(command, folder, environment(), name))

    try:
        start("etcd", etcd, "--data-dir=data", f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
              f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
              f"--initial-cluster=default={peers}", "--unsafe-no-fsync")
        start("server", server, f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}",
              "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=certificates",
              "--token-auth-file=tokens.csv", "--service-account-issuer=test", "--service-account-key-file=key.pem",
              "--service-account-signing-key-file=key.pem", "--disable-admission-plugins=ServiceAccount")
        eventually(lambda: (folder / "certificates" / "apiserver.crt").exists()
                   and cluster.kubectl("get", "--raw", "/readyz").stdout == "ok", "the API server", timeout=180)
        start("controller", controller, f"--kubeconfig={config}", "--controllers=job", "--leader-elect=false",
              "--secure-port=0")
        yield cluster
    finally:
        for process in running:
            process.end()


def test_the_server_refuses_a_misspelt_field(cluster):
    refused = cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-",
                              text=MANIFEST.replace("backoffLimitPerIndex", "backoffLimitPerIndx"))
    assert refused.returncode != 0 and "unknown field" in refused.stderr


def test_the_pods_have_rdma_and_their_commands_make_one_job(cluster, collbench):
    require("gloo")
    pods = cluster.apply("healthy", MANIFEST)
    service = cluster.get("healthy", "service", "collbench")
    assert service["spec"]["selector"].items() <= pods[0]["metadata"]["labels"].items()
    assert pods[0]["spec"]["subdomain"] == service["metadata"]["name"]
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}

    def start(index, pod):
        (container,) = pod["spec"]["containers"]
        assert "IPC_LOCK" in container["securityContext"]["capabilities"]["add"]
        assert any(name.startswith("rdma/") for name in container["resources"]["limits"])
        fields = {"spec.nodeName": f"node{index}"}
        for part in ("annotations", "labels"):
            fields.update({f"metadata.{part}['{key}']": value for key, value in pod["metadata"][part].items()})
        variables = {entry["name"]: entry.get("value") or fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
                     for entry in container["env"]}
        assert variables["MASTER_ADDR"] == "{hostname}.{subdomain}".format(**pods[0]["spec"])
        words = [word.replace("$(NODE_NAME)", variables["NODE_NAME"]) for word in container["command"][1:]]
        return collbench.start(*words, "--probe-size", "64K", "--threshold", "90%", "--output", collbench.report_path,
                               env=environment(**{**variables, **rendezvous}))

    outcomes = [process.wait() for process in [start(*item) for item in pods.items()]]
    # A busy machine can make a link look slow.
    assert [outcome.code for outcome in outcomes] in ([0] * 4, [3] * 4), [outcome.text for outcome in outcomes]
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == [f"node{i}" for i in range(4)]


@pytest.mark.parametrize("setting, left", [("backoffLimitPerIndex", [0, 1, 2, 3]), ("backoffLimit", [2])])
def test_the_pod_with_the_report_outlives_a_failed_one(cluster, setting, left):
    namespace = setting.lower()
    pods = cluster.apply(namespace, MANIFEST.replace("backoffLimitPerIndex", setting))
    cluster.must("patch", "-n", namespace, "pod", pods[2]["metadata"]["name"], "--subresource=status",
                 "--type=merge", "-p", '{"status": {"phase": "Failed"}}')
    eventually(lambda: cluster.get(namespace, "job", "collbench")["status"].get("failed"), "the controller")
    names = [pod["metadata"]["name"] for _, pod in sorted(cluster.pods(namespace).items())]
    assert names == [pods[index]["metadata"]["name"] for index in left]

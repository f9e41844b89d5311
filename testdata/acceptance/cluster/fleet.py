"""Machines that share a bucket, a balancer in front of them, and readers."""
import collections
import contextlib
import hashlib
import http.client
import itertools
import json
import os
import pathlib
import re
import ssl
import subprocess
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator

import kit
import seaweed

BALANCER_PORT = 9000
HAPROXY = """
defaults
  mode tcp
  timeout connect 2s
  timeout client 2m
  timeout server 2m
  retries 2
  option redispatch 1
listen readers
  bind 127.0.0.1:{port}
  balance source
  hash-type consistent
  option httpchk GET /healthz
  default-server send-proxy-v2 check inter 200ms fall 2 rise 1
"""


def body_of(path: str) -> bytes:
    """Every path ends in its size, and has bytes of its own."""
    return hashlib.shake_128(path.encode()).digest(int(path.rsplit("/", 1)[1]))


class Fleet:
    """What a case is given: a new prefix, and one CA for all its machines."""

    def __init__(self, name: str, folder: pathlib.Path, origin: kit.Origin, store: seaweed.Seaweed):
        self.folder, self.origin, self.store = folder, origin, store
        self.collection = f"s3://{seaweed.BUCKET}/{name}"
        self.ports = itertools.count(8100)
        origin.route = lambda r: r.send(body_of(r.path))
        self.trust = ssl.create_default_context(cadata=self.run("issuer", "ca", "--pem").stdout)

    def env(self, machine: str, user: str) -> dict[str, str]:
        places = {"REPRISE_HOME": str(self.folder / "ca"), "REPRISE_DATA": str(self.folder / machine), "SSL_CERT_FILE": self.origin.ca}
        return {**os.environ, **seaweed.login(user), **places}

    def run(self, machine: str, *arguments: str) -> subprocess.CompletedProcess:
        done = subprocess.run(["reprise", *arguments], env=self.env(machine, "writer"), capture_output=True, text=True)
        assert done.returncode == 0, f"reprise {' '.join(arguments)}: {done.stdout[-300:]}{done.stderr[-300:]}"
        return done

    def start(self, machine: str, user: str, command: str, flags: str) -> kit.Proxy:
        port = next(self.ports)
        line = f"reprise {command} {self.collection} --listen 127.0.0.1:{port} --log-format json {flags}"
        return kit.Proxy(line, port, self.env(machine, user), self.folder / f"{machine}.log")

    def recorder(self, machine: str, flags: str = "") -> kit.Proxy:
        return self.start(machine, "writer", "record", f"--allow-private {flags}")

    def replica(self, machine: str) -> kit.Proxy:
        return self.start(machine, "reader", "replay", "--balancer 127.0.0.1")

    def log(self, machine: str) -> list[dict]:
        return [json.loads(line) for line in (self.folder / f"{machine}.log").read_text().splitlines()]

    def waiting(self, machine: str) -> list[pathlib.Path]:
        return list((self.folder / machine).glob("*/*.warc.gz"))

    @contextlib.contextmanager
    def balancer(self, *replicas: kit.Proxy) -> Iterator[int]:
        config = self.folder / "haproxy.cfg"
        config.write_text(HAPROXY.format(port=BALANCER_PORT) + "".join(f"  server r{p.port} 127.0.0.1:{p.port}\n" for p in replicas))
        with subprocess.Popen(["haproxy", "-db", "-f", config], stderr=subprocess.DEVNULL) as haproxy:
            try:
                seaweed.wait_until("HAProxy answers", lambda: own_page(BALANCER_PORT, "healthz")[0] == 200)
                yield BALANCER_PORT
            finally:
                haproxy.kill()

    def ask(self, port: int, path: str, reader: int = 1) -> tuple[int, bytes]:
        """Asks from the reader's own address. The status is 0 if the exchange broke off."""
        conn = http.client.HTTPSConnection("127.0.0.1", port, timeout=40, context=self.trust, source_address=(f"127.0.1.{reader}", 0))
        conn.set_tunnel("site.test", 443)
        try:
            conn.request("GET", path, headers={"Host": "site.test"})
            response = conn.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException):
            return 0, b""
        finally:
            conn.close()

    def verdict(self, port: int, path: str, reader: int = 1) -> str:
        status, body = self.ask(port, path, reader)
        return str(status) if status != 200 else "right" if body == body_of(path) else "wrong"

    def expect(self, port: int, paths: list[str]) -> None:
        kit.same(collections.Counter(self.verdict(port, path) for path in paths), {"right": len(paths)})

    def expect_in_new_replica(self, paths: list[str]) -> None:
        with self.replica(f"new{next(self.ports)}") as replica:
            self.expect(replica.port, paths)

    @contextlib.contextmanager
    def load(self, port: int, paths: list[str], readers: int = 8) -> Iterator[list[str]]:
        """Has readers ask for the paths over and over, and yields their verdicts as they come."""
        verdicts, is_over = [], threading.Event()

        def read(reader: int) -> None:
            for path in itertools.takewhile(lambda _: not is_over.wait(0.005), itertools.cycle(paths[reader::readers])):
                verdicts.append(self.verdict(port, path, reader + 1))

        threads = [threading.Thread(target=read, args=[reader]) for reader in range(readers)]
        for thread in threads:
            thread.start()
        try:
            yield verdicts
        finally:
            is_over.set()
            for thread in threads:
                thread.join()


def own_page(port: int, path: str) -> tuple[int, str]:
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}", timeout=10) as page:
            return page.status, page.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except (OSError, http.client.HTTPException):
        return 0, ""


def metric(proxy: kit.Proxy, name: str) -> float:
    return float(re.search(rf"^reprise_{re.escape(name)} (\S+)$", own_page(proxy.port, "metrics")[1], re.MULTILINE)[1])

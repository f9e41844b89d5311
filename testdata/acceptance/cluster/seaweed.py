#!/usr/bin/env python3
"""Runs a command in isolation, beside a SeaweedFS that has the bucket "archive" and that the AWS variables name.

Usage: seaweed.py COMMAND... Needs weed and curl.
"""
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

BUCKET = "archive"
ENDPOINT = "http://127.0.0.1:8333"
USERS = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}


def isolate() -> None:
    if "ISOLATED" not in os.environ:
        os.execv(pathlib.Path(__file__).resolve().parents[1] / "isolate", ["isolate", sys.executable, *sys.argv])


def wait_until(what: str, is_true: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not is_true():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def login(user: str) -> dict[str, str]:
    return {"AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": f"{user}-secret"}


class Seaweed:
    """Leaving its `with` block kills it."""

    def __init__(self, folder: str):
        self.folder = pathlib.Path(folder) / "seaweed"
        self.folder.mkdir()
        identities = [{"name": user, "credentials": [{"accessKey": user, "secretKey": f"{user}-secret"}], "actions": may} for user, may in USERS.items()]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))
        self.start()
        os.environ.update(login("writer"), AWS_ENDPOINT_URL=ENDPOINT, AWS_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")

    def start(self) -> None:
        command = "weed server -s3 -s3.config=s3.json -dir=. -ip=127.0.0.1 -volume.port=8380 -volume.max=64 -master.volumeSizeLimitMB=1024"
        env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*command.split(), "-master.telemetry=false"], cwd=self.folder, env=env, stdout=log, stderr=log)
        wait_until("SeaweedFS has the bucket", lambda: self.ask("?list-type=2") or self.ask("", "-X", "PUT"))
        # It takes small objects some seconds before it has volumes for large ones.
        (self.folder / "probe").write_bytes(bytes(9_000_000))
        wait_until("SeaweedFS takes data", lambda: self.ask("/probe", "-T", str(self.folder / "probe")) is not None)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Seaweed":
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def ask(self, target: str, *options: str) -> str | None:
        """Returns the reply to a signed request, or None if it failed."""
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "writer:writer-secret", "-H", "X-Amz-Content-Sha256: UNSIGNED-PAYLOAD"]
        done = subprocess.run(["curl", "-sf", "-m", "20", *signed, *options, f"{ENDPOINT}/{BUCKET}{target}"], capture_output=True, text=True)
        return done.stdout if done.returncode == 0 else None

    def unfinished_uploads(self) -> list[str]:
        return re.findall("<Key>(.*?)</Key>", self.ask("?uploads=") or "")


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as work, Seaweed(work):
        sys.exit(subprocess.run(sys.argv[1:]).returncode)

"""`serve` and `review` in processes of their own, on loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import fieldguide


class Server:
    def __init__(self, *words, **environment):
        environment = os.environ | {"PYTHONPATH": str(Path(fieldguide.__file__).parent.parent)} | environment
        command = [sys.executable, "-m", "fieldguide", *map(str, words), "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        self.url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.address = urlsplit(self.url)

    def connection(self):
        return http.client.HTTPConnection("127.0.0.1", self.address.port, timeout=60)

    def request(self, path, body=None, **headers):
        """The status, and the body, parsed if it is JSON. A path without a leading slash follows the token."""
        connection = self.connection()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        content = json.dumps(body) if isinstance(body, dict) else body
        path = path if path.startswith("/") else self.address.path + path
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        return response.status, json.loads(answer) if "json" in response.headers.get("content-type", "") else answer

    def stop(self):
        """What it printed since the address."""
        self.process.terminate()
        output, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return output

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def server():
    started = []

    def start(*words, **environment):
        started.append(Server(*words, **environment))
        return started[-1]

    yield start
    for running in started:
        if running.process.returncode is None:
            running.kill()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)

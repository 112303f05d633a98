"""An S3 server and a web server on 127.0.0.1, which note each request and can stop midway."""

import os
import re
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from math import inf

KEY, SECRET = "dummy-key", "dummy-secret"


def client_environment(port):
    """With this, the drivers speak to that port alone, and read no one's own settings."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }


class Minio:
    def __init__(self, folder):
        self.folder = folder
        self.start()

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": self.folder}
        self._process = subprocess.Popen(
            ["minio", "server", f"{self.folder}/data", "--address", f"127.0.0.1:{self.port}"],
            env={"PATH": os.environ["PATH"], "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
            | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for _ in range(600):
            with suppress(OSError):
                connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
                connection.request("GET", "/minio/health/cluster")
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.1)
        self.stop()
        raise TimeoutError("MinIO did not start")

    def stop(self):
        self._process.kill()
        self._process.wait()


class Relay(socketserver.ThreadingTCPServer):
    """Stands before MinIO, and kills it once `bytes_left` have passed in either direction."""

    daemon_threads = True

    def __init__(self, minio):
        super().__init__(("127.0.0.1", 0), None)
        self.minio, self.requests, self.bytes_left = minio, [], inf

    def finish_request(self, client, address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.minio.port)) as server:
            other = {client: server, server: client}
            for each in other:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (sender := select.select(other, [], [])[0][0]).recv(1 << 16):
                self.requests += re.findall(r"\A[A-Z]+ /\S*", data[:999].decode("latin-1"))
                self.bytes_left -= len(data)
                if self.bytes_left < 0:
                    return self.minio.stop()
                other[sender].sendall(data)
        return None

    @contextmanager
    def stopping_after(self, size):
        self.bytes_left = size
        try:
            yield
            assert self.bytes_left < 0, "the server was never stopped"
        finally:
            self.minio.stop()
            self.minio.start()
            self.bytes_left = inf


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        self.server.requests.append(f"{self.command} {self.path}")
        return super().send_head()

    def send_header(self, name, value):
        if not {name, f"{self.command} {name}"} & self.server.left_out:
            super().send_header(name, value)
        if name == "Content-type" and self.server.encoding:
            super().send_header("Content-Encoding", self.server.encoding)

    def copyfile(self, source, target):
        with suppress(OSError):
            self.connection.sendfile(source, count=self.server.most_bytes)


class Web(ThreadingHTTPServer):
    """Python's own file server, which knows no ranges."""

    most_bytes, left_out, encoding = None, frozenset(), None

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), lambda *given: _Handler(*given, directory=folder))
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()

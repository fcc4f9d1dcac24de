"""Servers on this machine that play the Hub, a data set's mirror and ZeroGPU's scheduler."""

import gzip
import hashlib
import io
import json
import pickle
import random
import re
import struct
import tarfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

import numpy as np

from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE


@contextmanager
def _serving(handler):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class FileHost:
    """Serves `files` by the end of their path. A test sets its attributes to misbehave."""

    def __init__(self, files):
        self.files, self.url = files, None
        self.starts = []  # the first byte that each GET asked for
        self.silent_for = None  # a part of a path: it accepts such requests and never answers
        self.cut_after = None  # bytes of each reply
        self.nothing_past = None  # a byte of the file
        self.pause = 0  # seconds after each 64 KB
        self.closing = threading.Event()

    def answer(self, request):
        if self.silent_for is not None and self.silent_for in request.path:
            return self.closing.wait(120)
        self.reply(request)

    def reply(self, request):
        content = next((content for end, content in self.files.items() if request.path.endswith(end)), None)
        if content is None:
            return request.send_error(404)
        self.send(request, content)

    def send(self, request, content, headers=()):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        request.send_response(206 if start else 200)
        request.send_header("Content-Length", len(content) - start)
        for name, value in headers:
            request.send_header(name, value)
        request.end_headers()
        if request.command == "GET":
            self.starts.append(start)
            body = content[start : self.nothing_past][: self.cut_after]
            with suppress(ConnectionError):
                for first in range(0, len(body), 65536):
                    request.wfile.write(body[first : first + 65536])
                    time.sleep(self.pause)


class Hub(FileHost):
    """Answers as the Hugging Face Hub does for the models that a test pushes to it."""

    def __init__(self):
        super().__init__({})
        self.commits = {}  # the files of each commit, by its hash
        self.branches = {}  # the hash for each (repository, branch)
        self.gated = set()
        self.asked = []  # the path of every request
        self.after_listing = lambda: None

    def push(self, repository, files, branch="main"):
        commit = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[commit], self.branches[repository, branch] = files, commit
        return commit

    def reply(self, request):
        self.asked.append(path := urlparse(request.path).path)
        listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?", path)
        download = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        if not (found := listing or download):
            return request.send_error(404)
        repository, revision = found[1], found[2] or "main"
        commit = self.branches.get((repository, revision), revision)
        if (repository, "main") not in self.branches:
            return self.refuse(request, 401, "RepoNotFound")  # the Hub does not say whether it is missing or private
        if commit not in self.commits:
            return self.refuse(request, 404, "RevisionNotFound")
        files = self.commits[commit]
        if listing:
            self.after_listing()
            info = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self.send(request, json.dumps(info).encode())
        if repository in self.gated:
            return self.refuse(request, 401, "GatedRepo")
        if (content := files.get(download[3])) is None:
            return self.refuse(request, 404, "EntryNotFound")
        etag = hashlib.new("sha1" if download[3].endswith(".json") else "sha256", content).hexdigest()
        self.send(request, content, [("ETag", f'"{etag}"'), ("X-Repo-Commit", commit)])

    def refuse(self, request, status, code):
        request.send_response(status)
        request.send_header("X-Error-Code", code)
        request.send_header("Content-Length", 0)
        request.end_headers()

    def environment(self, folder):
        """For a process that is to use this Hub, with empty caches in `folder`."""
        caches = {"HF_HOME": folder / "hf", "HF_HUB_CACHE": folder / "hub", "VITDEMO_DATA": folder / "data"}
        own = {"HF_ENDPOINT": self.url, "HF_TOKEN": "", "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
        return own | {name: str(path) for name, path in caches.items()}


def push_real_weights(host, *names):
    for repository in (CATALOGUE[name].repository for name in names):
        weights = hub.snapshot(repository, unless_cached=[hub.WEIGHTS]).fetch_weights()
        host.push(repository, {hub.WEIGHTS: weights.read_bytes()})


def mnist_files():
    """Noise in MNIST's format."""
    files, noise = {}, random.Random(0)
    for split, count in (("train", 600), ("t10k", 20)):
        pixels = struct.pack(">4I", 2051, count, 28, 28) + noise.randbytes(count * 784)
        labels = struct.pack(">2I", 2049, count) + b"\0\1" * (count // 2)
        files[f"{split}-images-idx3-ubyte.gz"] = gzip.compress(pixels)
        files[f"{split}-labels-idx1-ubyte.gz"] = gzip.compress(labels)
    return files


def cifar10_archive():
    """Noise in CIFAR-10's format. Returns the archive, and the files in it."""
    noise, archive = random.Random(0), io.BytesIO()
    files = {"batches.meta": pickle.dumps({"label_names": ["airplane", "automobile"]})}
    for name in ("data_batch_1", "test_batch"):
        pixels = np.frombuffer(noise.randbytes(40 * 3072), np.uint8).reshape(40, 3072)
        files[name] = pickle.dumps({"data": pixels, "labels": [0, 1] * 20})
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue(), files


def checksums(files):
    """As torchvision lists them."""
    return [(name, hashlib.md5(content).hexdigest()) for name, content in files.items()]


def file_host(files):
    return _hosting(FileHost(files))


def hub_host():
    return _hosting(Hub())


@contextmanager
def _hosting(host):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.answer(self)

        do_HEAD = do_GET

    with _serving(Handler) as host.url:
        try:
            yield host
        finally:
            host.closing.set()


@contextmanager
def zero_gpu_scheduler():
    """Grants every request. Yields its address and the list of the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path.partition("?")[0])
            body = json.dumps({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "t"}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with _serving(Handler) as url:
        yield url, asked

"""torchvision's real loaders, on small files in the real formats, from a server on loopback."""

import gzip
import hashlib
import io
import multiprocessing
import pickle
import struct
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from torchvision import datasets

from ssl_siamese.data import Benchmark
from ssl_siamese.errors import InputError

COLOUR = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)
GRAY = COLOUR[:, :28, :28, 0]
LABELS = (np.arange(20) % 10).astype(np.uint8)


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.path[1:] in self.server.files else 404)
        self.send_header("Content-Length", len(self.server.files.get(self.path[1:], b"")))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        content = self.server.files.get(self.path[1:], b"")
        self.server.downloads.append(self.path)
        if len(self.server.downloads) == self.server.stall_at:
            self.wfile.write(content[:20])
            self.server.stalled.set()
            self.rfile.read()
        else:
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def md5(content):
    return hashlib.md5(content).hexdigest()


def idx(array):
    header = struct.pack(f">{1 + array.ndim}i", 0x800 + array.ndim, *array.shape)
    return gzip.compress(header + array.tobytes())


def serve_mnist(files, url, patch):
    for name, _ in datasets.MNIST.resources:
        files[name] = idx(GRAY if "images" in name else LABELS)
    for dataset in (datasets.MNIST, datasets.FashionMNIST):
        patch(dataset, "mirrors", [url])
        patch(dataset, "resources", [(name, md5(content)) for name, content in files.items()])


def serve_svhn(files, url, patch):
    mat = io.BytesIO()
    y = np.where(LABELS == 0, 10, LABELS)[:, None]
    scipy.io.savemat(mat, {"X": COLOUR.transpose(1, 2, 3, 0), "y": y})
    names = {split: f"{split}_32x32.mat" for split in ("train", "test")}
    files |= dict.fromkeys(names.values(), mat.getvalue())
    splits = {split: [url + name, name, md5(files[name])] for split, name in names.items()}
    patch(datasets.SVHN, "split_list", splits)


def serve_cifar(files, url, patch):
    rows = COLOUR.transpose(0, 3, 1, 2).reshape(20, -1)
    batch = pickle.dumps({"data": rows, "labels": LABELS.tolist()})
    meta, archive = pickle.dumps({"label_names": list("abcdefghij")}), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in {"data_batch_1": batch, "test_batch": batch, "meta": meta}.items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    cifar = datasets.CIFAR10
    files[cifar.filename] = archive.getvalue()
    patch(cifar, "url", url + cifar.filename)
    patch(cifar, "tgz_md5", md5(archive.getvalue()))
    patch(cifar, "train_list", [["data_batch_1", md5(batch)]])
    patch(cifar, "test_list", [["test_batch", md5(batch)]])
    patch(cifar, "meta", {"filename": "meta", "key": "label_names", "md5": md5(meta)})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.downloads = {}, []
        server.stall_at, server.stalled = None, threading.Event()
        for serve in (serve_mnist, serve_svhn, serve_cifar):
            serve(server.files, f"http://127.0.0.1:{server.server_port}/", monkeypatch.setattr)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def read(name="mnist"):
    return Benchmark(name=name, data_dir="data").read()


def fork(target):
    process = multiprocessing.get_context("fork").Process(target=target)
    process.start()
    return process


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist", "svhn", "cifar10"])
def test_images_and_labels_are_right_and_download_once(server, name):
    read(name)
    server.files.clear()
    _, train, test = read(name)
    expected = GRAY[..., None] if "mnist" in name else COLOUR
    for samples in (train, test):
        assert np.array_equal(samples.inputs.permute(0, 2, 3, 1), expected)
        assert samples.labels.tolist() == LABELS.tolist()


def test_parallel_jobs_download_once(server):
    jobs = [fork(read) for _ in range(3)]
    for job in jobs:
        job.join(60)
    assert [job.exitcode for job in jobs] == [0, 0, 0]
    together = len(server.downloads)
    Benchmark(name="mnist", data_dir="alone").read()
    assert len(server.downloads) == 2 * together > 0


def test_a_kill_during_the_download_leaves_no_half_file(server):
    server.stall_at = 3
    job = fork(read)
    assert server.stalled.wait(60)
    job.kill()
    job.join()
    assert not Path("data/MNIST").exists()
    assert len(read()[1]) == 20


def test_offline_the_error_says_which_files_go_where_and_that_works(server):
    files = dict(server.files)
    server.files.clear()
    with pytest.raises(
        InputError, match=r"Put train-images-idx3-ubyte\.gz, .* into data/MNIST/raw"
    ):
        read()
    Path("data/MNIST/raw").mkdir(parents=True)
    for name, _ in datasets.MNIST.resources:
        Path("data/MNIST/raw", name).write_bytes(files[name])
    assert len(read()[1]) == 20


def test_the_download_command_fetches_each_data_set(server, cli):
    status, out, _ = cli("download", "dataset=mnist,svhn", "data_dir=shared data")
    assert status == 0 and out.count("is ready: 20 training images") == 2
    assert Path("shared data/test_32x32.mat").exists()

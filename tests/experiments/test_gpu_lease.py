"""Real processes lease from a made-up list of devices."""

import itertools
import multiprocessing
import threading
import time
from types import SimpleNamespace

import pytest
import torch

from ssl_siamese.experiments.sweeps.gpu_lease import lease_gpu, visible_gpus
from ssl_siamese.experiments.sweeps.naming import job_name
from ssl_siamese.experiments.sweeps.workers import parallel_jobs

processes = multiprocessing.get_context("fork")


@pytest.mark.parametrize(("gpus", "jobs_per_gpu"), [(["4", "5", "6", "7"], 1), (["4", "6"], 2)])
def test_jobs_of_unequal_length_never_overfill_a_gpu(tmp_path, gpus, jobs_per_gpu):
    events, first_four = processes.SimpleQueue(), processes.Barrier(4)
    arrivals = processes.Semaphore(4)

    def job(seconds):
        with lease_gpu(gpus, jobs_per_gpu, tmp_path) as index:
            events.put((index, 1))
            if arrivals.acquire(block=False):
                first_four.wait(30)
            time.sleep(seconds)
            events.put((index, -1))

    jobs = [processes.Process(target=job, args=(0.02 * (n % 4) ** 2,)) for n in range(8)]
    for process in jobs:
        process.start()
    for process in jobs:
        process.join(60)
    assert [process.exitcode for process in jobs] == [0] * 8
    seen = [events.get() for _ in range(16)]
    for gpu in range(len(gpus)):
        load = itertools.accumulate(change for index, change in seen if index == gpu)
        assert max(load) == jobs_per_gpu


def test_a_dead_jobs_lease_is_freed(tmp_path):
    leased = processes.Event()

    def job():
        with lease_gpu(["3"], 1, tmp_path):
            leased.set()
            time.sleep(60)

    process = processes.Process(target=job)
    process.start()
    assert leased.wait(30)
    with lease_gpu(["3", "2"], 1, tmp_path) as index:
        assert index == 1
    process.kill()
    process.join()
    with lease_gpu(["3", "2"], 1, tmp_path) as index:
        assert index == 0


def test_a_wait_is_logged(tmp_path, caplog):
    with lease_gpu(["a"], 1, tmp_path), caplog.at_level("INFO"):
        waiting = threading.Thread(target=lease_gpu(["a"], 1, tmp_path).__enter__)
        waiting.start()
        while "Waiting for a GPU" not in caplog.text:
            assert waiting.is_alive()
    waiting.join()


def test_leases_go_by_each_visible_devices_uuid(monkeypatch):
    cards = [SimpleNamespace(uuid=name) for name in ("5", "2")]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert visible_gpus() == ["5", "2"]
    assert (parallel_jobs("auto", 3), parallel_jobs("cpu", 3)) == (6, -1)


def test_job_names_are_plain_and_distinct():
    values = ["a/b", "a-b", "A-b", "'x=1'", "../..", "März"]
    names = {job_name([f"+dataset.path={value}"], ["dataset.path"], 0) for value in values}
    assert len({name.lower() for name in names}) == len(values)
    assert not any(set(name) & set("=/' ") for name in names)

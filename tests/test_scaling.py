"""Spreading over GPUs and clusters, with stand-ins for both."""

import subprocess
import sys

import pytest
import torch
from support import command

from cvmlib.model.networks import layout_on
from cvmlib.runs import schedule
from cvmlib.training import hardware
from cvmlib.training.inputs import Part
from cvmlib.training.loop import build_network
from cvmlib.training.settings import Settings

HOLD_A_SLOT = """
from cvmlib.training.hardware import claim_slot
print(claim_slot(), flush=True)
input()
"""


def test_runs_take_the_lowest_free_slot_and_a_killed_run_frees_its_own():
    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", HOLD_A_SLOT], **pipes)
        return process, int(process.stdout.readline())

    running = [start() for _ in range(3)]
    running[1][0].kill()
    running[1][0].wait()
    running.append(start())
    for process, _ in running:
        process.kill()
        process.communicate()
    assert [slot for _, slot in running] == [0, 1, 2, 1]


def test_a_slot_picks_the_gpu(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(hardware, "claim_slot", lambda: 4)
    assert str(hardware.set_up("auto")) == "cuda:1"
    assert str(hardware.set_up("cuda:2")) == "cuda:2"
    assert chosen == ["cuda:1", "cuda:2"]


def test_float32_is_not_rounded_to_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    hardware.set_up("cpu")
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("values", [{"stages": 1}, {"backbone": "four_block"}])
def test_batch_norm_gets_channels_last_only_where_its_gradients_are_right(values):
    """The meta device stands in for MPS, since it has strides and is neither the CPU nor CUDA."""
    assert layout_on(torch.device("mps")) == layout_on(torch.device("meta"))
    settings, is_contiguous = Settings(pretrained=False, image_size=64, **values), {}
    for device in ("cpu", "meta"):
        images = torch.zeros(2, 1, 64, 64, device=device)
        network, seen = build_network(settings, Part([], images, torch.zeros(2))), set()
        for layer in network.modules():
            if isinstance(layer, torch.nn.Conv2d):
                seen.add(layer.weight.is_contiguous())
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.register_forward_pre_hook(lambda _, x, s=seen: s.add(x[0].is_contiguous()))
        network(images)
        is_contiguous[device] = all(seen)
    assert is_contiguous == {"cpu": False, "meta": True}


@pytest.mark.parametrize(("visible", "jobs"), [(None, 6), ("0,2", 4), ("", 16)])
def test_two_runs_share_each_visible_gpu(tmp_path, monkeypatch, visible, jobs):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU 0: A\\nGPU 1: B\\nGPU 2: C\\n'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(schedule, "usable_cores", lambda: 16)
    monkeypatch.setattr(schedule, "_BYTES_A_RUN", 1)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert schedule.default_jobs() == jobs
    assert schedule.default_jobs("cpu") == 16


def test_snakemake_accepts_the_slurm_profile(project):
    (project / "plan.json").write_text('{"runs": ["a"]}')
    (project / "a.json").touch()
    outcome = command("snakemake", "--profile", schedule.find_profile("slurm"), "-n", "--jobs", 1)
    assert "runtime=240" in outcome.stdout + outcome.stderr
    assert "Did you mean 'slurm'" in command("cvm", "study", "--profile", "slrum").stderr

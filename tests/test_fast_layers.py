from copy import deepcopy

import pytest
import torch
from torch import nn

from cvmlib.model import winograd
from cvmlib.model.stem import Stem
from cvmlib.model.winograd import WinogradConv2d, is_faster, use_winograd


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(winograd, "is_faster", lambda dtype: True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("shape", "outputs", "bias"),
    [
        ((3, 64, 56, 56), 64, False),
        ((16, 96, 7, 7), 64, True),
        ((5, 64, 18, 13), 80, False),
        ((2, 96, 75, 70), 112, True),
        ((1, 64, 1, 600), 64, True),
    ],
)
def test_outputs_and_gradients_match_pytorch(shape, outputs, bias, layout):
    torch.manual_seed(0)
    layer = nn.Conv2d(shape[1], outputs, 3, padding=1, bias=bias).to(memory_format=layout)
    images = torch.randn(shape).contiguous(memory_format=layout).requires_grad_()
    upstream = torch.randn(shape[0], outputs, *shape[2:])

    def results():
        output = layer(images).mul_(2)
        return output, *torch.autograd.grad(output, [images, *layer.parameters()], upstream)

    expected = results()
    use_winograd(layer)
    actual = results()
    assert not torch.equal(actual[0], expected[0]), "the special path did not run"
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours - theirs).norm() / theirs.norm() < 2e-5


@pytest.mark.parametrize("shape", [(16, 256, 7, 7), (5, 256, 18, 13), (1, 256, 49, 50)])
def test_in_bfloat16_it_stays_within_three_times_pytorchs_own_error(shape):
    torch.manual_seed(0)
    layer = nn.Conv2d(256, 272, 3, padding=1)
    images = torch.randn(shape).relu().requires_grad_()
    upstream = torch.randn(shape[0], 272, *shape[2:])

    def results(is_mixed):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            output = layer(images)
        assert output.dtype == (torch.bfloat16 if is_mixed else torch.float32)
        return output, *torch.autograd.grad(output.float(), [images, layer.weight], upstream)

    exact, plain = results(False), results(True)
    use_winograd(layer)
    actual = results(True)
    assert not torch.equal(actual[0], plain[0]), "the special path did not run"
    for ours, theirs, truth in zip(actual, plain, exact, strict=True):
        assert (ours - truth).norm() < 3 * (theirs - truth).norm()


@pytest.mark.parametrize(
    "options", [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_are_left_alone(options):
    layer = nn.Conv2d(64, 64, 3, padding=1, **options)
    use_winograd(layer)
    assert not isinstance(layer, WinogradConv2d)


@pytest.mark.parametrize(
    ("instructions", "has_mkl", "kernels", "expected"),
    [
        ("AVX2", True, None, True),
        ("AVX512", False, "Cooperlake", True),
        ("AVX512", False, "Haswell", False),
        # NumPy from pip brings its own OpenBLAS, which PyTorch does not use.
        ("AVX512", True, "SkylakeX", False),
        ("DEFAULT", False, "neoversen1", False),
    ],
)
def test_it_is_used_only_where_it_was_measured_to_gain(
    monkeypatch, instructions, has_mkl, kernels, expected
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: has_mkl)
    monkeypatch.setattr(winograd, "threadpool_info", lambda: [{"architecture": kernels}])
    assert takes_the_special_path(monkeypatch, torch.float32, 64) == expected


@pytest.mark.parametrize(
    ("has_amx", "channels", "expected"),
    [(False, 256, True), (True, 256, False), (False, 128, False)],
)
def test_in_bfloat16_it_needs_many_channels_and_no_amx(monkeypatch, has_amx, channels, expected):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: has_amx)
    assert takes_the_special_path(monkeypatch, torch.bfloat16, channels) == expected


def takes_the_special_path(monkeypatch, dtype, channels):
    monkeypatch.setattr(winograd, "is_faster", is_faster.__wrapped__)
    layer = nn.Conv2d(channels, channels, 3, padding=1, bias=False, dtype=dtype)
    use_winograd(layer)
    output = layer(torch.randn(2, channels, 16, 16, dtype=dtype))
    return not output.grad_fn.name().startswith("Convolution")


def test_the_folded_stem_trains_and_predicts_as_its_layers_do():
    torch.manual_seed(0)
    plain = nn.Sequential(
        nn.Conv2d(1, 8, 7, 2, 3, bias=False), nn.BatchNorm2d(8), nn.MaxPool2d(3, 2, 1)
    )
    nn.init.normal_(plain[1].weight)
    # Smooth, as a radiograph is, which is the hard case for a variance made from products.
    images = torch.randn(3, 1, 70, 53).cumsum(2).cumsum(3) / 40 + 1

    def results(network):
        output = network(images)
        gradients = torch.autograd.grad(output.square().sum(), list(network.parameters()))
        return output, *gradients, network.eval()(images)

    for ours, theirs in zip(results(Stem(*deepcopy(plain))), results(plain), strict=True):
        assert (ours - theirs).norm() / theirs.norm() < 2e-4

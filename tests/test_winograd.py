import pytest
import torch
from torch import nn

from cvmlib.model.winograd import WinogradConv2d, use_winograd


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


@pytest.mark.parametrize(
    "options", [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_are_left_alone(options):
    layer = nn.Conv2d(64, 64, 3, padding=1, **options)
    use_winograd(layer)
    assert not isinstance(layer, WinogradConv2d)

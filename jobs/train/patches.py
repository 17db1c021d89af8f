"""Convolution of small volumes on the CPU as one gather and one matrix product.

torch's own kernel for them spends most of its time copying patches voxel by voxel, three times in a step.
The size of a rank's own share decides, so a part of the speed-up with more ranks may come from this choice.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MAX_VOXELS = 4096  # a batch's; with more, the patches leave the cache and oneDNN is faster


class PatchConv3d(nn.Conv3d):
    """A 3-D convolution that runs small volumes on the CPU as one gather and one matrix product.

    It is for cubes, and padding that keeps their size. Other kernels, strides and devices go to torch.

    The weight is laid out once for all calls up to the next backward pass, so it must not change before it.
    """

    _matrices: tuple[Tensor, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        """Convolve by patches where that applies and gradients are on, and otherwise with torch's kernel."""
        small = input.is_cpu and input.numel() <= MAX_VOXELS * self.in_channels
        usual = self.kernel_size == (3, 3, 3) and self.stride == (1, 1, 1) and self.bias is not None
        if not (small and usual and torch.is_grad_enabled()):
            return super().forward(input)
        if self._matrices is None:
            by_input = self.weight.movedim(0, -1).flatten(1)
            by_input.register_hook(self._forget)  # type: ignore[no-untyped-call]
            self._matrices = self.weight.detach().movedim(1, -1).flatten(1), by_input
        output: Tensor = _Convolution.apply(input, *self._matrices, self.bias, self.dilation[0])  # type: ignore[no-untyped-call]
        return output

    def _forget(self, gradient: Tensor) -> None:
        self._matrices = None


class _Convolution(torch.autograd.Function):
    """The patch convolution and its gradients.

    `by_output` and `by_input` are one weight, with a row for each output or input channel.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, by_output: Tensor, by_input: Tensor, bias: Tensor, dilation: int
    ) -> Tensor:
        ctx.save_for_backward(x, by_input)
        ctx.dilation = dilation
        return _volumes(torch.addmm(bias.unsqueeze(1), by_output, _patches(x, dilation).T), x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, Tensor, Tensor, None]:
        (gradient,), (x, by_input) = gradients, ctx.saved_tensors
        # The gradient's mirrored patches give both the input's gradient and the weight's.
        patches = _patches(gradient, -ctx.dilation)
        of_weight = x.transpose(0, 1).flatten(1) @ patches
        return _volumes(by_input @ patches.T, x), None, of_weight, gradient.sum(dim=(0, 2, 3, 4)), None


def _patches(volumes: Tensor, dilation: int) -> Tensor:
    """Gather one row a voxel: the channels of its 27 neighbours. It is valid until the next call."""
    batch, channels, size = volumes.shape[:3]
    rows = F.pad(volumes.movedim(1, -1).reshape(-1, channels), (0, 0, 0, 1))
    index = _neighbours(batch, size, dilation)
    patches = torch.index_select(rows, 0, index, out=_scratch(len(index), channels, rows.dtype))
    return patches.view(-1, 27 * channels)


@functools.cache
def _scratch(rows: int, channels: int, dtype: torch.dtype) -> Tensor:
    # Fresh buffers of this size fragment the heap, and their page faults cost more than the gather.
    return torch.empty(rows, channels, dtype=dtype)


@functools.cache
def _neighbours(batch: int, size: int, dilation: int) -> Tensor:
    """Each voxel's neighbours by row. Those outside the volume point at a row of zeros after the last."""
    voxels, reach = batch * size**3, abs(dilation)
    rows = F.pad(torch.arange(voxels).view(batch, size, size, size), (reach,) * 6, value=voxels)
    for axis in (1, 2, 3):
        rows = rows.unfold(axis, 2 * reach + 1, 1)[..., ::reach]
    return (rows if dilation > 0 else rows.flip(4, 5, 6)).flatten()


def _volumes(channels: Tensor, like: Tensor) -> Tensor:
    return channels.view(-1, len(like), *like.shape[2:]).transpose(0, 1)

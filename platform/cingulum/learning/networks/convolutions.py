"""3D convolutions that give torch's results, and avoid its slow or faulty cases."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

_SAFE_SIDE = 4


class GuardedConv3d(nn.Conv3d):
    """Stays in float32 on tiny maps, where torch's CPU bfloat16 weight gradients are wrong."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and min(input.shape[2:]) < _SAFE_SIDE * self.stride[0]:
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float())
        return super().forward(input)


class FirstConv3d(GuardedConv3d):
    """A strided convolution of one channel, which is too few for a GPU's tensor cores."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_compiling() and input.is_cuda and torch.is_autocast_enabled("cuda"):
            return self.folded(input)
        return super().forward(input)

    def folded(self, volumes: Tensor) -> Tensor:
        """Fold each cell of stride³ voxels into channels, and convolve with a stride of 1."""
        stride, kernel, padding = self.stride[0], self.kernel_size[0], int(self.padding[0])
        spare = -kernel % stride
        margins = []
        for length in reversed(volumes.shape[2:]):
            margins += [padding, padding + spare - (length + 2 * padding - kernel) % stride]
        volumes, weight = F.pad(volumes, margins), F.pad(self.weight, [0, spare] * 3)
        return F.conv3d(_fold(volumes, stride), _fold(weight, stride), self.bias)


def _fold(x: Tensor, side: int) -> Tensor:
    cells = rearrange(x, "b 1 (x i) (y j) (z k) -> b x y z (i j k)", i=side, j=side, k=side)
    return cells.contiguous().movedim(-1, 1)

"""MONAI's ResNet and Swin transformer, as maps from a volume to one feature vector."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from cingulum.learning.compiling import call
from cingulum.learning.cost import RESNET_DEPTHS, SLICES, SWIN_DEPTHS, SWIN_SIDE
from cingulum.learning.networks.convolutions import FirstConv3d, GuardedConv3d
from cingulum.learning.networks.norms import DomainBatchNorm, group_norm
from cingulum.learning.settings import NetworkSettings

_BIAS = 0.35  # of the size of the first convolution's output, for inputs with an SD of 0.25
_BRANCH_GAIN = 0.1


class Backbone(nn.Module):
    """[B, X, Y, Z] → float32 [B, features], for volumes of any size."""

    def __init__(self, settings: NetworkSettings, scanners: int) -> None:
        super().__init__()
        self.planar = settings.backbone.endswith("-2d")
        self.pool = settings.pool
        self.checkpointing = self.compiled = False
        if settings.backbone == "swin":
            blocks, channels = _swin(settings)
        elif settings.norm == "group":
            blocks, channels = _resnet(settings, self.planar, group_norm)
        else:
            blocks, channels = _resnet(
                settings, self.planar, lambda c: DomainBatchNorm(c, scanners)
            )
        self.blocks = nn.ModuleList(blocks)
        self.features = channels * self.pool ** (2 if self.planar else 3)
        self._domain_norms = [m for m in self.modules() if isinstance(m, DomainBatchNorm)]

    def forward(self, volumes: Tensor, scanners: list[int] | None = None) -> Tensor:
        """`scanners` numbers each volume's scanner, for DSBN. By default they count as unseen."""
        x, copies = volumes[:, None], 1
        if self.planar:
            copies, height = SLICES, volumes.shape[-1]
            levels = [height * (level + 2) // (copies + 3) for level in range(copies)]
            x = volumes[..., levels].movedim(-1, 1).flatten(0, 1)[:, None]
        for norm in self._domain_norms:
            norm.domains = [s for s in scanners or [-1] * len(volumes) for _ in range(copies)]
        saving = self.checkpointing and torch.is_grad_enabled()
        for block in self.blocks:
            run = partial(call, _forward, block, compiled=self.compiled)
            x = checkpoint(run, x, use_reentrant=False) if saving else run(x)
        pool = F.adaptive_avg_pool2d if self.planar else F.adaptive_avg_pool3d
        pooled = pool(x.float(), self.pool).reshape(-1, copies, self.features).mean(dim=1)
        return F.layer_norm(pooled, [self.features])


def _forward(block: nn.Module, x: Tensor) -> Tensor:
    return block(x)


class _ChannelsLast(nn.Module):
    """On a CPU in float32, this layout more than halves the time of pooling and GroupNorm."""

    def forward(self, x: Tensor) -> Tensor:
        gains = x.is_cpu and x.ndim == 5 and x.dtype == torch.float32
        return x.contiguous(memory_format=torch.channels_last_3d) if gains else x


def _resnet(
    settings: NetworkSettings, planar: bool, norm: Callable[[int], nn.Module]
) -> tuple[list[nn.Module], int]:
    from monai.networks.nets import ResNet  # MONAI takes seconds to import.

    depths = RESNET_DEPTHS[settings.backbone.removesuffix("-2d")]
    block = "bottleneck" if settings.backbone.startswith("resnet50") else "basic"
    widths = [settings.width * 2**stage for stage in range(4)]
    net = ResNet(
        block,
        list(depths),
        widths,
        spatial_dims=2 if planar else 3,
        n_input_channels=1,
        conv1_t_size=settings.stem,
        conv1_t_stride=2,
        feed_forward=False,
        bias_downsample=False,
    )
    # MONAI's own `norm` argument reaches the stem alone.
    for name, module in list(net.named_modules()):
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            net.set_submodule(name, norm(module.num_features))
        elif isinstance(module, nn.Conv3d) and module.kernel_size[0] > 1:
            module.__class__ = FirstConv3d if module is net.conv1 else GuardedConv3d
    # Without a bias before the first norm, the network could not tell x from 2x: PET's level.
    net.conv1.bias = nn.Parameter(torch.randn(settings.width) * _BIAS / settings.width**0.5)
    stem = nn.Sequential(net.conv1, _ChannelsLast(), net.bn1, net.act)
    if settings.stem_pool:
        stem.append(net.maxpool)
    stages = (net.layer1, net.layer2, net.layer3, net.layer4)[: settings.stages]
    channels = widths[settings.stages - 1] * (4 if block == "bottleneck" else 1)
    blocks = [each for stage in stages for each in stage]
    last = "bn3" if block == "bottleneck" else "bn2"
    for each in blocks:  # Starting near the identity keeps bfloat16 gradients close to float32's.
        nn.init.constant_(each.get_parameter(f"{last}.weight"), _BRANCH_GAIN)
    return [stem, *blocks], channels


def _swin(settings: NetworkSettings) -> tuple[list[nn.Module], int]:
    from monai.networks.nets.swin_unetr import SwinTransformer

    net = SwinTransformer(
        in_chans=1,
        embed_dim=settings.width,
        window_size=(SWIN_SIDE,) * 3,
        patch_size=(SWIN_SIDE,) * 3,
        depths=SWIN_DEPTHS,
        num_heads=[max(settings.width // 32, 1) * 2**stage for stage in range(4)],
        downsample="mergingv2",
    )
    net.patch_embed.proj.__class__ = FirstConv3d
    stages = [*net.layers1, *net.layers2, *net.layers3, *net.layers4][: settings.stages]
    stages[-1].downsample = None
    return [net.patch_embed, *stages], settings.width * 2 ** (settings.stages - 1)

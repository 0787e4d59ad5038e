"""Pretraining as one would write it with MONAI and PyTorch: a DataLoader, per-sample transforms.

The sampling plan and the loss are ours, so that they are the same. Its scans count as harmonised.
"""

import itertools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from monai import transforms as T
from monai.data import set_track_meta
from monai.networks.nets import resnet50
from monai.networks.nets.swin_unetr import SwinTransformer
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from cingulum.learning.pretraining import Pretraining
from cingulum.learning.views import Part, Views
from cingulum.records.visits import MODALITIES

Transform = Callable[[Tensor], Tensor]
Batch = tuple[Views, Tensor]
_VIEW = (128, 128, 128)
_TURN = math.radians(10)


def augmentations(rotated: float = 0.5, blurred: float = 0.5) -> dict[str, Transform]:
    """MONAI's ways to flip, rotate a share of the views, crop, blur a share, and jitter."""
    crop, flip = T.RandSpatialCrop(_VIEW), T.RandFlip(0.5, 0)
    rotate = T.RandRotate(_TURN, _TURN, _TURN, rotated, padding_mode="zeros", dtype=np.float32)
    affine = T.RandAffine(
        1.0, (_TURN,) * 3, None, (16, 32, 16), None, _VIEW, padding_mode="zeros", cache_grid=True
    )
    rest = [
        T.RandGaussianSmooth(*[(0.1, 1.0)] * 3, prob=blurred),
        T.RandScaleIntensity(0.1, prob=1.0),
        T.RandShiftIntensity(0.1, prob=1.0),
    ]
    either = T.OneOf([crop, affine], [1 - rotated, rotated])
    return {
        "eager": T.Compose([flip, rotate, crop, *rest]),
        "lazy": T.Compose([flip, rotate, crop, *rest], lazy=True),
        "one resampling": T.Compose([either, flip, *rest]),
    }


def load(path: Path) -> Tensor:
    return T.LoadImage(ensure_channel_first=True)(path)


class _PlannedScans(Dataset):
    """An item is all of one step's views of one scan, so that it is read once."""

    def __init__(self, items: list[tuple[Path, int]], tuned: bool) -> None:
        self.items = items
        self.transform = augmentations()["one resampling" if tuned else "eager"]
        files = {path.resolve() for path, _ in items} if tuned else ()
        self.cache = {path: load(path).as_tensor() for path in files}

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Tensor:
        set_track_meta(not self.cache)
        path, count = self.items[index]
        volume = self.cache[path.resolve()] if self.cache else load(path)
        views = [self.transform(volume) for _ in range(count)]
        return torch.stack([view.as_subclass(Tensor) for view in views])


def batches(
    plan: list[Views], visits: pd.DataFrame, folder: Path, tuned: bool, device: torch.device
) -> Iterator[Batch]:
    """Yield each step's views on the device, made by a loading process on every core."""
    names = visits[[f"{modality}_volume" for modality in MODALITIES]].to_numpy()
    steps = [pd.Series(range(len(v))).groupby(names[v.row, v.modality]).groups for v in plan]
    items = [(folder / f"{name}.nii.gz", len(at)) for step in steps for name, at in step.items()]
    loader = DataLoader(
        _PlannedScans(items, tuned),
        batch_size=None,
        num_workers=len(os.sched_getaffinity(0)),
        prefetch_factor=4,
        pin_memory=device.type == "cuda",
        worker_init_fn=_seed_transforms,
    )
    scans = iter(loader)
    for views, step in zip(plan, steps, strict=True):
        loaded = [scan.to(device, non_blocking=True) for scan in itertools.islice(scans, len(step))]
        yield views, torch.cat(loaded)[np.argsort(np.concatenate(list(step.values())))]


def _seed_transforms(worker: int) -> None:
    torch.utils.data.get_worker_info().dataset.transform.set_random_state(worker)


def network(backbone: str) -> nn.Module:
    """MONAI's network in the shape of our default: [B, 1, X, Y, Z] → [B, features]."""
    if backbone == "swin":
        swin = SwinTransformer(
            1, 64, (4, 4, 4), (4, 4, 4), (2, 2, 6, 2), (2, 4, 8, 16), downsample="mergingv2"
        )
        swin.layers4[0].downsample = None
        stages = [*swin.layers1, *swin.layers2, *swin.layers3, *swin.layers4]
        net = nn.Sequential(swin.patch_embed, *stages, nn.AdaptiveAvgPool3d(1), nn.Flatten())
        return nn.Sequential(net, nn.LayerNorm(512, elementwise_affine=False))
    net = resnet50(n_input_channels=1, conv1_t_stride=2, feed_forward=False, bias_downsample=False)
    for name, module in list(net.named_modules()):
        if isinstance(module, nn.BatchNorm3d):
            channels = module.num_features
            net.set_submodule(name, nn.GroupNorm(min(32, channels // 4), channels))
    return nn.Sequential(net, nn.LayerNorm(2048, elementwise_affine=False))


def step_ends(objective: Pretraining, data: Iterable[Batch], mixed: bool) -> list[float]:
    """Train with MONAI's networks in place of ours, and return the time at each step's end."""
    device, ends = next(objective.parameters()).device, []
    for modality in MODALITIES:
        online, momentum = (network(objective.network.architecture.network.backbone) for _ in "ab")
        momentum.load_state_dict(online.state_dict())
        objective.network.backbones[modality] = online.to(device)
        objective.momentum.backbones[modality] = momentum.to(device).requires_grad_(False)
    parameters = [p for p in objective.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(parameters, 1e-4, fused=True)
    for step, (views, volumes) in enumerate(data):
        features = volumes.new_zeros(len(views), objective.network.features)
        for encoders, is_key in ((objective.momentum, True), (objective.network, False)):
            for number, modality in enumerate(MODALITIES):
                at = np.flatnonzero(
                    (views.modality == number) & ((views.part == Part.KEY) == is_key)
                )
                if len(at):
                    with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
                        features[at] = encoders.backbones[modality](volumes[at]).float()
        loss = objective.loss(features, views, step)["loss"]
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 5.0)
        optimiser.step()
        objective.after_step()
        assert math.isfinite(loss.item())
        ends.append(time.perf_counter())
    return ends

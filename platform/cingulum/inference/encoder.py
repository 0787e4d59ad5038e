"""One of a model's encoders, as a plain `torch.nn.Module` and as ONNX."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cingulum.inference.model import Model
from cingulum.records.errors import CingulumError, InputError
from cingulum.records.visits import Modality
from cingulum.store.workspace import Workspace

_TOLERANCE = 1e-3  # on features, whose variance is 1


class Encoder(nn.Module):
    """Harmonised float32 volumes [B, *shape] → features [B, features].

    It subtracts the mean training volume itself. `scanner` matters to a DSBN network alone.
    """

    def __init__(self, folder: Workspace, modality: Modality, scanner: str | None = None) -> None:
        super().__init__()
        encoders = Model.load(folder).predictor.encoders
        architecture = encoders.architecture
        if modality not in architecture.modalities:
            known = " or ".join(architecture.modalities)
            raise InputError(f"The model has no encoder for {modality!r}. Ask for {known}.")
        scanners = architecture.scanners.get(modality, ())
        if scanner and scanners and scanner not in scanners:
            raise InputError(f"No scanner {scanner!r} is known. Give none, or one of {scanners}.")
        for other in set(architecture.modalities) - {modality}:
            del encoders.backbones[other]
            setattr(encoders, f"{other}_mean", None)
        del encoders.projection, encoders.standardise
        self.encoders, self.modality, self.scanner = encoders, modality, scanner
        self.shape, self.features = architecture.shape, encoders.features
        self.eval()

    def forward(self, volumes: Tensor) -> Tensor:
        if volumes.shape[1:] != self.shape:
            raise InputError(
                f"Give volumes of shape [B, *{self.shape}], not {list(volumes.shape)}."
            )
        scanners = [self.scanner] * len(volumes) if self.scanner else []
        return self.encoders(self.modality, volumes, scanners)


def onnx_bytes(encoder: Encoder) -> bytes:
    """Return `volumes` → `features` as ONNX, once onnxruntime has been seen to agree with torch."""
    try:
        import onnxruntime
        from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    except ImportError:
        raise CingulumError("ONNX needs more packages: pip install 'cingulum[onnx]'.") from None

    volumes = torch.randn(2, *encoder.shape, generator=torch.Generator().manual_seed(0))
    # DSBN goes through a batch in Python, so its graph takes one volume at a time.
    fixed = encoder.encoders.architecture.network.norm == "dsbn"
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            encoder,
            (volumes[:1] if fixed else volumes,),
            input_names=["volumes"],
            output_names=["features"],
            dynamic_shapes=None if fixed else ({0: "batch"},),
            custom_translation_table={
                torch.ops.aten._adaptive_avg_pool2d.default: _adaptive_pool,
                torch.ops.aten._adaptive_avg_pool3d.default: _adaptive_pool,
            },
            verbose=False,
        )
        expected = encoder(volumes[1:]).numpy()
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # Its stack traces name this machine's paths.
    data = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    error = np.abs(session.run(None, {"volumes": volumes[1:].numpy()})[0] - expected).max()
    if not error <= _TOLERANCE:
        raise CingulumError(
            f"The ONNX encoder differs from torch's by {error:.2g}. Export without ONNX."
        )
    return data


def _adaptive_pool(maps: Any, output_size: Sequence[int]) -> Any:
    """ONNX has no adaptive pooling. Along each axis in turn, it is a product with a matrix."""
    from onnx_ir import tensor
    from onnxscript import opset18

    op: Any = opset18  # whose annotations describe scripts, not traced values
    sides = list(maps.shape)[2:]
    first_to_last = [0, 1, *range(3, 2 + len(sides)), 2]
    for side, cells in zip(sides, output_size, strict=True):
        shares = F.adaptive_avg_pool1d(torch.eye(side), cells).numpy()
        maps = op.MatMul(op.Transpose(maps, perm=first_to_last), op.Constant(value=tensor(shares)))
    return maps

"""Pixel-wise contextual attention (Liu, Han and Yang, CVPR 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from convert.networks.blocks import make_conv, make_conv_bn_relu
from convert.networks.lowerings import ATTENTION_FORMS, WINDOW_DILATION, WINDOW_SIZE

GRID_SIZE = 10  # global attention: 10x10 taps over the whole map


class LocalAttention(nn.Module):
    """Computes, for each pixel, a weighted sum over the window centered on it."""

    form = "windows"  # a key of ATTENTION_FORMS

    def __init__(self, channels: int, hidden_channels: int) -> None:
        super().__init__()
        self.context = make_conv(channels, hidden_channels, WINDOW_SIZE, WINDOW_DILATION)
        self.logits = nn.Sequential(make_conv(hidden_channels, WINDOW_SIZE**2), nn.BatchNorm2d(WINDOW_SIZE**2))

    def forward(self, features: Tensor) -> Tensor:
        return ATTENTION_FORMS[self.form](features, self.logits(F.relu(self.context(features))).softmax(1))


def _run_lstm(lstm: nn.LSTM, sequences: Tensor) -> Tensor:
    with torch.autocast(sequences.device.type, enabled=False):
        return lstm(sequences.to(next(lstm.parameters()).dtype))[0]


class GlobalAttention(nn.Module):
    """Computes, for each pixel, a weighted sum over one fixed grid. A ReNet gives a global receptive field."""

    def __init__(self, channels: int, hidden_channels: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.columns = nn.LSTM(channels, hidden_channels, bidirectional=True)
        self.rows = nn.LSTM(2 * hidden_channels, hidden_channels, bidirectional=True)
        self.logits = nn.Sequential(make_conv(2 * hidden_channels, GRID_SIZE**2), nn.BatchNorm2d(GRID_SIZE**2))

    def compute_context(self, features: Tensor) -> Tensor:
        """Scan the columns, then the rows."""
        c, h, w = map(int, features.shape[1:])
        width = self.rows.input_size
        x = _run_lstm(self.columns, features.permute(2, 0, 3, 1).reshape(h, -1, c))
        x = _run_lstm(self.rows, x.reshape(h, -1, w, width).permute(2, 1, 0, 3).reshape(w, -1, width))
        return x.reshape(w, -1, h, width).permute(1, 3, 2, 0)

    def forward(self, features: Tensor) -> Tensor:
        c, h, w = map(int, features.shape[1:])
        weights = self.logits(self.compute_context(features)).softmax(1)
        if h > (GRID_SIZE - 1) * self.dilation:
            samples = features[..., :: self.dilation, :: self.dilation]
        else:  # the reduced input sizes at the start of training
            samples = F.interpolate(features, (GRID_SIZE, GRID_SIZE))
        return (samples.reshape(-1, c, GRID_SIZE**2) @ weights.reshape(-1, GRID_SIZE**2, h * w)).reshape(-1, c, h, w)


class AttentionFusion(nn.Module):
    """Fuses a feature map with its attended context."""

    def __init__(self, attention: nn.Module, channels: int, out_channels: int) -> None:
        super().__init__()
        self.attention = attention
        self.fuse = make_conv_bn_relu(2 * channels, out_channels, bias=True)

    def forward(self, features: Tensor) -> Tensor:
        return self.fuse(torch.cat([features, self.attention(features)], 1))


def set_attention_form(network: nn.Module, form: str) -> None:
    """Select the implementation of local attention. All forms give the same result."""
    for module in network.modules():
        if isinstance(module, LocalAttention):
            module.form = form

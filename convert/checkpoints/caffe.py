"""Converts the authors' Caffe releases of RAS and PiCANet to state dicts for `convert.networks`."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from convert.checkpoints.caffemodel import read_blobs
from convert.checkpoints.native import Checkpoint, StateDict
from convert.networks.backbones import VGG_BLOCKS
from convert.networks.blocks import make_bilinear_kernel
from edge.core.errors import InputError
from edge.model.registry import ARCHITECTURES

_RAS_MEAN = (104.00698793, 116.66876762, 122.67891434)
_PICANET_MEAN = (104.008, 116.669, 122.675)
_RAS_UPSAMPLING = ("upsample2_dsn5", "upsample2_dsn4", "upsample2_dsn3", "upsample2_1-dsn2", "upsample2_2-dsn2")
_RAS_SIDE_OUTPUTS = ("upsample32_dsn6", "upsample16_dsn5", "upsample8_dsn4", "upsample4_dsn3")
_LSTM_GATE_ORDER = (0, 3, 1, 2)  # Caffe stores i, g, o, f. Blobs 4 to 6 are unused peephole weights.


def convert_checkpoint(path: Path) -> Checkpoint:
    mapper = _LayerMapper(path)
    if "conv1-dsn6" in mapper.unmapped:
        name = "ras-vgg16"
        _map_ras(mapper)
    elif "res2a_branch1" in mapper.unmapped:
        name = "picanet-resnet50"
        _map_picanet_resnet(mapper)
    else:
        name = "picanet-vgg16"
        _map_picanet_vgg(mapper)
    if mapper.unmapped:
        raise mapper.make_error(f"{', '.join(list(mapper.unmapped)[:4])} not expected")
    mean = tuple(level / 255 for level in (_RAS_MEAN if name == "ras-vgg16" else _PICANET_MEAN))
    return Checkpoint(replace(ARCHITECTURES[name].spec, color="bgr", mean=mean, std=(1 / 255,) * 3), mapper.state)


class _LayerMapper:
    """Moves Caffe layers from `unmapped` to `state`, so that unexpected layers can be reported."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unmapped = read_blobs(path)
        self.state: StateDict = {}

    def make_error(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} is not the authors' Caffe RAS or PiCANet: {reason}. docs/checkpoints.md lists the formats."
        )

    def pop_blobs(self, name: str, *valid_counts: int) -> list[Tensor]:
        if name not in self.unmapped:
            raise self.make_error(f"{name} is missing (unmapped: {', '.join(list(self.unmapped)[:4]) or 'none'})")
        if len(self.unmapped[name]) not in valid_counts:
            raise self.make_error(f"{name} has {len(self.unmapped[name])} blobs, not {valid_counts[-1]}")
        return self.unmapped.pop(name)

    def map_conv(self, prefix: str, caffe_name: str) -> None:
        self.state[f"{prefix}.weight"], *bias = self.pop_blobs(caffe_name, 1, 2)
        if bias:
            self.state[f"{prefix}.bias"] = bias[0].flatten()

    def map_batch_norm(self, prefix: str, caffe_template: str) -> None:
        """`caffe_template` has {} for "bn" in the BatchNorm layer's name and "scale" in the Scale layer's."""
        mean, variance, count = (blob.flatten() for blob in self.pop_blobs(caffe_template.format("bn"), 3))
        gamma, beta = (blob.flatten() for blob in self.pop_blobs(caffe_template.format("scale"), 2))
        factor = 1 / count[0] if count[0] else 0
        values = {"weight": gamma, "bias": beta, "running_mean": mean * factor, "running_var": variance * factor}
        self.state |= {f"{prefix}.{key}": value for key, value in values.items()}

    def map_lstm(self, prefix: str, caffe_name: str) -> None:
        all_blobs = self.pop_blobs(caffe_name, 22)
        for suffix, blobs in (("", all_blobs[:11]), ("_reverse", all_blobs[11:])):
            try:
                weights = torch.cat([blobs[gate].squeeze() for gate in _LSTM_GATE_ORDER])
                bias = torch.cat([blobs[7 + gate].flatten() for gate in _LSTM_GATE_ORDER])
                values = {"weight_ih": weights[:, :-256], "weight_hh": weights[:, -256:]}
            except (RuntimeError, IndexError) as error:
                raise self.make_error(f"the gates of {caffe_name} have the wrong shapes") from error
            values |= {"bias_ih": bias, "bias_hh": torch.zeros_like(bias)}
            self.state |= {f"{prefix}.{key}_l0{suffix}": value for key, value in values.items()}


def _map_vgg(mapper: _LayerMapper) -> None:
    for block, (_, depth) in enumerate(VGG_BLOCKS):
        for index in range(depth):
            mapper.map_conv(f"backbone.blocks.{block}.{index}", f"conv{block + 1}_{index + 1}")


def _map_ras(mapper: _LayerMapper) -> None:
    _map_vgg(mapper)
    for number, index in enumerate((0, 1, 3, 5, 7), 1):
        mapper.map_conv(f"coarse.{index}", f"conv{number}-dsn6")
    for stage in range(5):
        for number, index in enumerate((0, 1, 3, 5), 1):
            mapper.map_conv(f"stages.{stage}.{index}", f"conv{number}-dsn{5 - stage}")
    bilinear = make_bilinear_kernel(1)
    for name in _RAS_UPSAMPLING:
        kernel, *bias = mapper.pop_blobs(name, 1, 2)
        if kernel.shape != bilinear.shape or (kernel - bilinear).abs().max() > 1e-6 or any(map(torch.any, bias)):
            raise mapper.make_error(f"{name} is not the fixed bilinear kernel")
    for name in _RAS_SIDE_OUTPUTS:
        mapper.unmapped.pop(name, None)


def _map_picanet_vgg(mapper: _LayerMapper) -> None:
    _map_vgg(mapper)
    mapper.map_conv("fc.0", "fc6")
    mapper.map_conv("fc.3", "fc7")
    for level in range(5):
        mapper.map_batch_norm(f"skips.{level}.0", f"conv_{5 - level}_{{}}")
    mapper.map_conv("merges.4.0", "fm_1_last")
    mapper.map_batch_norm("merges.4.1", "fm_1_last_{}")
    _map_picanet_decoder(mapper, {7: 512, 5: 512, 4: 256, 3: 128, 2: 64, 1: 64})


def _map_picanet_resnet(mapper: _LayerMapper) -> None:
    mapper.map_conv("backbone.conv1", "conv1")
    mapper.map_batch_norm("backbone.bn1", "{}_conv1")
    for stage, blocks in enumerate(("abc", "abcd", "abcdef", "abc"), 1):
        for index, letter in enumerate(blocks):
            branches = {f"2{part}": (f"conv{number}", f"bn{number}") for number, part in enumerate("abc", 1)}
            if not index:
                branches["1"] = "downsample.0", "downsample.1"
            for branch, (conv, batch_norm) in branches.items():
                caffe_suffix = f"{stage + 1}{letter}_branch{branch}"
                mapper.map_conv(f"backbone.layer{stage}.{index}.{conv}", f"res{caffe_suffix}")
                mapper.map_batch_norm(f"backbone.layer{stage}.{index}.{batch_norm}", "{}" + caffe_suffix)
    _map_picanet_decoder(mapper, {5: 1024, 4: 512, 3: 256, 2: 64, 1: 64})


def _map_picanet_decoder(mapper: _LayerMapper, widths: dict[int, int]) -> None:
    """`widths` maps a Caffe module number to its output channels. Two modules have global attention, three local."""
    for index, (module, width) in enumerate(widths.items()):
        if module == 1 or f"pred_{module}" in mapper.unmapped:
            mapper.map_conv(f"heads.{index}", f"pred_{module}")
        else:  # these heads are used only in training, so a deployed model may omit them
            mapper.state[f"heads.{index}.weight"] = torch.zeros(1, width, 1, 1)
            mapper.state[f"heads.{index}.bias"] = torch.zeros(1)
        if index == 5:
            break
        prefix = f"attended.{index - 1}" if index else "top"
        if index:
            mapper.map_conv(f"merges.{index - 1}.0", f"fm_{module}_start")
        if index < 2:
            mapper.map_lstm(f"{prefix}.attention.columns", f"slstm_{module}_vertical")
            mapper.map_lstm(f"{prefix}.attention.rows", f"slstm_{module}_horizontal")
        else:
            mapper.map_conv(f"{prefix}.attention.context", f"pool_{module}_att_1")
            if module > 1:
                mapper.map_conv(f"ups.{index}", f"fm_{module}_last_up")
        mapper.map_conv(f"{prefix}.attention.logits.0", f"pool_{module}_att_raw")
        mapper.map_batch_norm(f"{prefix}.attention.logits.1", f"pool_{module}_att_{{}}")
        mapper.map_conv(f"{prefix}.fuse.0", f"fm_{module}_last")
        mapper.map_batch_norm(f"{prefix}.fuse.1", f"fm_{module}_last_{{}}")

"""Converts the checkpoints of github.com/Ugness/PiCANet-Implementation."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from convert.checkpoints.native import Checkpoint, StateDict
from convert.checkpoints.ugness_attention import has_early_attention_statistics
from convert.networks import Network
from edge.core.errors import InputError
from edge.model.registry import ARCHITECTURES

_REMEDY = "Use a later one, such as 36epo_383000step.ckpt."
_ENCODER_CONV_INDICES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_KEY_REPLACEMENTS = (  # (pattern, replacement)
    *(
        (rf"encoder\.seq\.{index}\.", f"backbone.blocks.{block}.{layer}.")
        for block, indices in enumerate(_ENCODER_CONV_INDICES)
        for layer, index in enumerate(indices)
    ),
    (r"encoder\.conv6\.", "fc.0."),
    (r"encoder\.conv7\.", "fc.1."),
    (r"decoder\.5\.conv2\.", "cells.5.head."),
    *(
        (rf"decoder\.(\d)\.{source_name}\.", rf"cells.\1.{target_name}.")
        for source_name, target_name in {
            "bn_en": "skip",
            "conv1": "merge",
            "conv2": "attended.fuse.0",
            "bn_feature": "attended.fuse.1",
            "conv3": "head",
            "picanet.renet.vertical": "attended.attention.columns",
            "picanet.renet.horizontal": "attended.attention.rows",
            "picanet.renet.conv": "attended.attention.logits.0",
            "picanet.conv1": "attended.attention.context",
            "picanet.conv2": "attended.attention.logits",
        }.items()
    ),
)


def matches_format(state: StateDict) -> bool:
    return "encoder.seq.0.weight" in state


def convert_checkpoint(state: StateDict, path: Path) -> Checkpoint:
    merge_weight = state.get("decoder.0.conv1.weight")
    if merge_weight is not None and merge_weight.shape[-1] == 3:
        raise InputError(
            f"{path} is an Ugness checkpoint from before September 2018 (decoder.0.conv1.weight is 3x3), whose "
            f"attention differs. {_REMEDY}"
        )
    spec = replace(ARCHITECTURES["picanet-ugness"].spec, license="MIT code; trained on DUTS-TR")
    renamed_state = {_rename_key(key): value for key, value in state.items()}
    return Checkpoint(spec, renamed_state, partial(_reject_early_attention, path=path))


def _reject_early_attention(network: Network, path: Path) -> None:
    if has_early_attention_statistics(network):
        raise InputError(
            f"{path} is an Ugness checkpoint from before mid-October 2018 (its BatchNorm statistics fit the earlier "
            f"attention), and would give wrong masks. {_REMEDY}"
        )


def _rename_key(key: str) -> str:
    renamed = (re.sub(pattern, prefix, key) for pattern, prefix in _KEY_REPLACEMENTS if re.match(pattern, key))
    return next(renamed, key)

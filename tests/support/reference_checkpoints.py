"""Writers and reference implementations of the public checkpoint formats. They share no code with `convert`.

Each layer's weights are generated when it is evaluated, so a checkpoint contains exactly the evaluated layers.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

VGG_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


class ExecutablePickle:
    """Creates the file MARKER_PATH if it is unpickled without restrictions."""

    MARKER_PATH = Path("executed")

    def __reduce__(self):
        return Path.touch, (self.MARKER_PATH,)


def make_random_kernel(out_channels, in_channels, size, gain=2.0):
    return torch.randn(out_channels, in_channels, size, size) * (gain / in_channels / size**2) ** 0.5


def encode_caffemodel(layers):
    def encode_varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + encode_varint(value >> 7)

    def encode_field(tag, data):
        return encode_varint(tag << 3 | 2) + encode_varint(len(data)) + data

    def encode_blob(tensor):
        return encode_field(
            7,
            encode_field(7, encode_field(1, b"".join(map(encode_varint, tensor.shape))))
            + encode_field(5, tensor.numpy().tobytes()),
        )

    entries = (
        encode_field(100, encode_field(1, name.encode()) + b"".join(map(encode_blob, blobs)))
        for name, blobs in layers.items()
    )
    return encode_field(1, b"net") + b"".join(entries)


def scan(x, axis, compute_gates):
    """Run one direction of an LSTM over [channels, height, width]. `compute_gates(x, h)` returns i, f, g and o."""
    h = c = torch.zeros(256, x.shape[3 - axis])
    outputs = []
    for line in x.unbind(axis):
        i, f, g, o = compute_gates(line, h)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        outputs.append(h := o.sigmoid() * c.tanh())
    return torch.stack(outputs, axis)


def scan_bidirectionally(x, axis, forward_step, backward_step):
    return torch.cat([scan(x[0], axis, forward_step), scan(x[0].flip(axis), axis, backward_step).flip(axis)])[None]


def compute_global_context(weights, x):
    return sum(weights[:, 10 * u + v] * x[:, :, 3 * u, 3 * v, None, None] for u in range(10) for v in range(10))


def iter_local_terms(weights, x):
    padded = F.pad(x, [6] * 4)
    side = x.shape[2]
    return (
        weights[:, 7 * u + v] * padded[..., 2 * u :, 2 * v :][..., :side, :side] for u in range(7) for v in range(7)
    )


def make_caffe_ras():
    """Return the layers' blobs, and the prototxt that OpenCV needs to run them."""
    layers = {}
    text = ['input: "data" input_shape { dim: 1 dim: 3 dim: 320 dim: 320 }']

    def add_layer(name, kind, *bottoms, parameters=""):
        inputs = " ".join(f'bottom: "{bottom}"' for bottom in bottoms)
        text.append(f'layer {{ name: "{name}" type: "{kind}" {inputs} top: "{name}" {parameters} }}')
        return name

    def add_conv(name, x, in_channels, out_channels, size, relu=True, gain=2.0):
        layers[name] = [make_random_kernel(out_channels, in_channels, size, gain), torch.randn(out_channels) / 10]
        x = add_layer(
            name,
            "Convolution",
            x,
            parameters=f"convolution_param {{ num_output: {out_channels} kernel_size: {size} pad: {size // 2} }}",
        )
        return add_layer(f"{name}_relu", "ReLU", x) if relu else x

    x = "data"
    in_channels = 3
    feature_maps = []
    for block, (width, depth) in enumerate(VGG_BLOCKS, 1):
        for index in range(1, depth + 1):
            x = add_conv(f"conv{block}_{index}", x, in_channels, width, 3, gain=2e-4 if in_channels == 3 else 2)
            in_channels = width
        feature_maps.append((x, width))
        window = "kernel_size: 2" if block < 4 else "kernel_size: 3 pad: 1"
        x = add_layer(f"pool{block}", "Pooling", x, parameters=f"pooling_param {{ pool: MAX stride: 2 {window} }}")
    x = add_conv("conv1-dsn6", x, 512, 256, 1, False, 1)
    for index in (2, 3, 4):
        x = add_conv(f"conv{index}-dsn6", x, 256, 256, 5)
    score = add_conv("conv5-dsn6", x, 256, 1, 1, False, 0.2)
    names = "upsample2_dsn5", "upsample2_dsn4", "upsample2_dsn3", "upsample2_1-dsn2", "upsample2_2-dsn2"
    bilinear_taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    for i, name, (feature_map, width) in zip((5, 4, 3, 2, 1), names, reversed(feature_maps), strict=True):
        layers[name] = [torch.outer(bilinear_taps, bilinear_taps)[None, None], torch.zeros(1)]
        up = add_layer(
            name, "Deconvolution", score, parameters="convolution_param { num_output: 1 kernel_size: 4 stride: 2 }"
        )
        up = add_layer(f"crop{i}", "Crop", up, feature_map, parameters="crop_param { axis: 2 offset: 0 }")
        gate = add_layer(
            f"not{i}", "Power", add_layer(f"sigmoid{i}", "Sigmoid", up), parameters="power_param { scale: -1 shift: 1 }"
        )
        x = add_layer(
            f"gated{i}",
            "Eltwise",
            add_layer(f"tiled{i}", "Concat", *[gate] * width),
            feature_map,
            parameters="eltwise_param { operation: PROD }",
        )
        x = add_conv(f"conv1-dsn{i}", x, width, 64, 1, False, 1)
        x = add_conv(f"conv2-dsn{i}", x, 64, 64, 3)
        x = add_conv(f"conv3-dsn{i}", x, 64, 64, 3)
        score = add_layer(f"sum{i}", "Eltwise", up, add_conv(f"conv4-dsn{i}", x, 64, 1, 3, False, 0.2))
    add_layer("sigmoid-score1", "Sigmoid", score)
    return layers, "\n".join(text)


class CaffePicanet:
    def __init__(self, frame, is_resnet):
        self.layers = {}
        x = torch.from_numpy((frame - np.float32([104.008, 116.669, 122.675])).transpose(2, 0, 1)[None].copy())
        self.logits = self.add_conv("pred_1", self.run_resnet(x) if is_resnet else self.run_vgg(x), 1, 1)

    def add_conv(self, name, x, out_channels, size, dilation=1, stride=1, bias=True):
        in_channels = x.shape[1]
        self.layers[name] = [
            make_random_kernel(out_channels, in_channels, size, 2e-4 if in_channels == 3 else 1.5),
            *[torch.randn(out_channels) / 10] * bias,
        ]
        return F.conv2d(x, *self.layers[name], stride=stride, padding=size // 2 * dilation, dilation=dilation)

    def add_batch_norm(self, bn, scale, x, gain=1.0):
        mean, beta = torch.randn(2, x.shape[1], 1, 1) / 10
        variance, gamma = torch.rand(2, x.shape[1], 1, 1) + 0.5
        self.layers[bn] = [mean.flatten() * 999, variance.flatten() * 999, torch.tensor([999.0])]
        self.layers[scale] = [gamma.flatten() * gain, beta.flatten()]
        return (x - mean) / (variance + 1e-5).sqrt() * gamma * gain + beta

    def add_lstm(self, name, x, axis):
        def make_direction():
            blobs = [*torch.randn(4, 256, x.shape[1] + 256) / 20, *torch.randn(3, 256, 256), *torch.randn(4, 256) / 3]
            self.layers.setdefault(name, []).extend(blobs)

            def compute_gates(line, h):
                i, g, o, f = (blobs[n] @ torch.cat([line, h]) + blobs[7 + n][:, None] for n in range(4))
                return i, f, g, o

            return compute_gates

        return scan_bidirectionally(x, axis, make_direction(), make_direction())

    def add_decoder_module(self, i, x, skip, out, is_global, up=False):
        if skip is not None:
            x = self.add_conv(f"fm_{i}_start", torch.cat([x, skip], 1), skip.shape[1], 1).relu()
        if is_global:
            context = self.add_lstm(f"slstm_{i}_horizontal", self.add_lstm(f"slstm_{i}_vertical", x, 1), 2)
        else:
            context = self.add_conv(f"pool_{i}_att_1", x, 128, 7, 2).relu()
        raw = self.add_conv(f"pool_{i}_att_raw", context, 100 if is_global else 49, 1)
        weights = self.add_batch_norm(f"pool_{i}_att_bn", f"pool_{i}_att_scale", raw, 4).softmax(1)
        x = self.add_fusion(
            i, [x, compute_global_context(weights, x) if is_global else sum(iter_local_terms(weights, x))], out
        )
        if not up:
            return x
        self.layers[f"fm_{i}_last_up"] = [torch.rand(out, 1, 4, 4) / 2]
        return F.conv_transpose2d(x, self.layers[f"fm_{i}_last_up"][0], stride=2, padding=1, groups=out)

    def add_fusion(self, i, parts, out):
        x = self.add_conv(f"fm_{i}_last", torch.cat(parts, 1), out, 1)
        return self.add_batch_norm(f"fm_{i}_last_bn", f"fm_{i}_last_scale", x).relu()

    def run_vgg(self, x):
        skips = {}
        for i, (width, depth) in enumerate(VGG_BLOCKS, 1):
            for index in range(1, depth + 1):
                x = (raw := self.add_conv(f"conv{i}_{index}", x, width, 3, 2 if i == 5 else 1)).relu()
            skips[i] = self.add_batch_norm(f"conv_{i}_bn", f"conv_{i}_scale", raw).relu()
            x = F.max_pool2d(F.pad(x, [0, 1, 0, 1]), 3, 2) if i < 4 else F.max_pool2d(F.pad(x, [1] * 4), 3, 1)
        x = self.add_decoder_module(
            7, self.add_conv("fc7", self.add_conv("fc6", x, 1024, 3, 12).relu(), 1024, 1).relu(), None, 512, True
        )
        for i, out in ((5, 512), (4, 256), (3, 128), (2, 64)):
            x = self.add_decoder_module(i, x, skips[i], out, is_global=i == 5, up=i < 5)
        return self.add_fusion(1, [x, skips[1]], 64)

    def run_resnet(self, x):
        def add_branch(name, x, out_channels, size, dilation=1, stride=1, gain=1.0):
            return self.add_batch_norm(
                f"bn{name}",
                f"scale{name}",
                self.add_conv(f"res{name}", x, out_channels, size, dilation, stride, False),
                gain,
            )

        skips = {1: self.add_batch_norm("bn_conv1", "scale_conv1", self.add_conv("conv1", x, 64, 7, stride=2)).relu()}
        x = F.max_pool2d(F.pad(skips[1], [0, 1, 0, 1]), 3, 2)
        for i, letters, dilation in ((2, "abc", 1), (3, "abcd", 1), (4, "abcdef", 2), (5, "abc", 4)):
            for letter in letters:
                name = f"{i}{letter}_branch"
                width = 2 ** (4 + i)
                stride = 2 if (i, letter) == (3, "a") else 1
                y = add_branch(
                    f"{name}2b", add_branch(f"{name}2a", x, width, 1, stride=stride).relu(), width, 3, dilation
                ).relu()
                shortcut = add_branch(f"{name}1", x, 4 * width, 1, stride=stride) if letter == "a" else x
                x = skips[i] = (shortcut + add_branch(f"{name}2c", y, 4 * width, 1, gain=0.3)).relu()
        x = self.add_decoder_module(5, x, None, 1024, True)
        for i, out in ((4, 512), (3, 256), (2, 64), (1, 64)):
            x = self.add_decoder_module(i, x, skips[i], out, is_global=i == 4, up=i in (3, 2))
        return x


class UgnessPicanet:
    """`attention_means` has the input means of the first cell's `bn_feature`, under each version of the attention."""

    def __init__(self, frame):
        self.state = {}
        skips = []
        layer_index = 0
        x = torch.from_numpy(frame[..., ::-1].transpose(2, 0, 1)[None].copy()) / 255
        for i, (width, depth) in enumerate(VGG_BLOCKS, 1):
            for _ in range(depth):
                x = self.add_conv(f"encoder.seq.{layer_index}", x, width, 3, 2 if i == 5 else 1).relu()
                layer_index = layer_index + 2
            skips.append(x)
            x = F.max_pool2d(x, 2) if i < 4 else x
            layer_index = layer_index + 1
        x = self.add_conv("encoder.conv7", self.add_conv("encoder.conv6", x, 1024, 3, 12), 1024, 3)
        for j, (skip, out) in enumerate(zip([x, *skips[::-1]], (512, 512, 256, 128, 64, 1), strict=True)):
            cell = f"decoder.{j}"
            if j > 2:
                x = F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            x = self.add_conv(
                f"{cell}.conv1", torch.cat([self.add_batch_norm(f"{cell}.bn_en", skip).relu(), x], 1), skip.shape[1], 1
            ).relu()
            if j < 5:
                context = (self.attend_globally if j < 2 else self.attend_locally)(f"{cell}.picanet", x)
                fused = self.add_conv(f"{cell}.conv2", torch.cat([x, context], 1), out, 1)
                if j == 0:
                    self.attention_means = {"current": fused.mean((0, 2, 3)), "early": self.compute_early_means(x)}
                x = self.add_batch_norm(f"{cell}.bn_feature", fused).relu()
            self.logits = self.add_conv(f"{cell}.conv{3 if j < 5 else 2}", x, 1, 1)

    def add_conv(self, name, x, out_channels, size, dilation=1, gain=1.5):
        weight = make_random_kernel(out_channels, x.shape[1], size, gain)
        bias = torch.randn(out_channels) / 10
        self.state |= {f"{name}.weight": weight, f"{name}.bias": bias}
        return F.conv2d(x, weight, bias, padding=size // 2 * dilation, dilation=dilation)

    def add_batch_norm(self, name, x):
        values = torch.rand(4, x.shape[1]) + torch.tensor([[-0.5], [0.5], [0.5], [-0.5]])
        keys = "running_mean", "running_var", "weight", "bias"
        self.state |= {f"{name}.{key}": value.clone() for key, value in zip(keys, values, strict=True)}
        return F.batch_norm(x, *values)

    def add_lstm(self, name, x, axis):
        def make_direction(suffix):
            shapes = {"weight_ih": (1024, x.shape[1]), "weight_hh": (1024, 256), "bias_ih": (1024,), "bias_hh": (1024,)}
            w, r, a, b = values = [torch.randn(shape) / 20 for shape in shapes.values()]
            self.state |= {f"{name}.{key}_l0{suffix}": value for key, value in zip(shapes, values, strict=True)}
            return lambda line, h: (w @ line + r @ h + (a + b)[:, None]).chunk(4)

        return scan_bidirectionally(x, axis, make_direction(""), make_direction("_reverse"))

    def attend_globally(self, name, x):
        context = self.add_lstm(f"{name}.renet.horizontal", self.add_lstm(f"{name}.renet.vertical", x, 2), 1)
        self.global_weights = self.add_conv(f"{name}.renet.conv", context, 100, 1, gain=400).softmax(1)
        return compute_global_context(self.global_weights, x)

    def compute_early_means(self, x):
        """Until mid-October 2018, the attention was a 3-D convolution with one kernel for each pixel."""
        kernels = self.global_weights.reshape(-1, 1, 1, 10, 10)
        context = F.conv3d(x[None], kernels, dilation=(1, 3, 3)).reshape(x.shape)
        parameters = self.state["decoder.0.conv2.weight"], self.state["decoder.0.conv2.bias"]
        return F.conv2d(torch.cat([x, context], 1), *parameters).mean((0, 2, 3))

    def attend_locally(self, name, x):
        weights = self.add_conv(f"{name}.conv2", self.add_conv(f"{name}.conv1", x, 128, 7, 2), 49, 1).softmax(1)
        return torch.stack(list(iter_local_terms(weights, x)), 2).reshape(*x.shape, 49).sum(-1)

"""NVIDIA Warp kernels. They are not specialized on a frame size or layout, and also run on Warp's CPU device.

A launch writes one output plane, whose channels are the color components from `first_component` on.
"""

import warp as wp

wp.set_module_options({"enable_backward": False, "max_unroll": 0})  # unrolled loops are slow to compile

Component = wp.array2d(dtype=wp.uint8)
Plane = wp.array3d(dtype=wp.uint8)


@wp.struct
class Layer:
    """Three components with any sizes and strides: B, G and R, or Y, U and V."""

    first: Component
    second: Component
    third: Component
    to_output: wp.mat44  # the affine map to the color space that the kernel computes in


@wp.func
def sample_component(component: Component, position: wp.vec2) -> float:
    """`position` is (x, y) in 0..1. Pixel centers and clamped borders are those of cv2.INTER_LINEAR."""
    x = wp.clamp(position[0] * float(component.shape[1]) - 0.5, 0.0, float(component.shape[1] - 1))
    y = wp.clamp(position[1] * float(component.shape[0]) - 0.5, 0.0, float(component.shape[0] - 1))
    left = int(x)
    top = int(y)
    right = wp.min(left + 1, component.shape[1] - 1)
    bottom = wp.min(top + 1, component.shape[0] - 1)
    upper = wp.lerp(float(component[top, left]), float(component[top, right]), x - float(left))
    lower = wp.lerp(float(component[bottom, left]), float(component[bottom, right]), x - float(left))
    return wp.lerp(upper, lower, y - float(top))


@wp.func
def get_position(output: Plane, row: int, column: int) -> wp.vec2:
    return wp.vec2((float(column) + 0.5) / float(output.shape[1]), (float(row) + 0.5) / float(output.shape[0]))


@wp.func
def read_component(component: Component, output: Plane, row: int, column: int) -> float:
    """Return the component, stretched to the size of `output`, at one of its pixels."""
    if component.shape[0] == output.shape[0] and component.shape[1] == output.shape[1]:
        return float(component[row, column])
    return sample_component(component, get_position(output, row, column))


@wp.func
def read_layer(layer: Layer, output: Plane, row: int, column: int) -> wp.vec4:
    first = read_component(layer.first, output, row, column)
    second = read_component(layer.second, output, row, column)
    third = read_component(layer.third, output, row, column)
    return layer.to_output * wp.vec4(first, second, third, 1.0)


@wp.func
def apply_curve(level: float, curve: wp.vec4) -> float:
    """`curve` has the fields of `AlphaCurve`."""
    below_knee = wp.clamp((level - curve[0]) / (curve[1] - curve[0]), 0.0, 1.0)
    above_knee = wp.clamp((level - curve[1]) / (curve[2] - curve[1]), 0.0, 1.0)
    return wp.lerp(curve[3] * below_knee, 1.0, above_knee)


@wp.func
def estimate_foreground(pixel: wp.vec4, subject: wp.vec4, background: wp.vec4, mixture: float, alpha: float) -> wp.vec4:
    """Evaluate the formula of `EdgeColors`."""
    estimate = subject + alpha * alpha * alpha * (pixel - wp.lerp(background, subject, mixture))
    return wp.min(wp.max(estimate, wp.min(subject, pixel)), wp.max(subject, pixel))


@wp.func
def write_pixel(color: wp.vec4, first_component: int, output: Plane, row: int, column: int):
    for channel in range(output.shape[2]):
        output[row, column, channel] = wp.uint8(wp.clamp(color[first_component + channel] + 0.5, 0.0, 255.0))


@wp.func
def sample_window(source: Layer, window: wp.vec4, in_window: wp.vec2) -> wp.vec4:
    """`window` is x, y, width and height in the pixels of the source, and `in_window` is (x, y) in 0..1 within it."""
    x = window[0] + wp.clamp(in_window[0] * window[2], 0.5, window[2] - 0.5)
    y = window[1] + wp.clamp(in_window[1] * window[3], 0.5, window[3] - 0.5)
    position = wp.vec2(x / float(source.first.shape[1]), y / float(source.first.shape[0]))
    first = sample_component(source.first, position)
    second = sample_component(source.second, position)
    third = sample_component(source.third, position)
    return source.to_output * wp.vec4(first, second, third, 1.0)


@wp.func
def compute_cubic_weight(offset: float) -> float:
    """The kernel of cv2.INTER_CUBIC: Keys's, with a = -0.75."""
    distance = wp.abs(offset)
    if distance <= 1.0:
        return (1.25 * distance - 2.25) * distance * distance + 1.0
    return -0.75 * (((distance - 5.0) * distance + 8.0) * distance - 4.0)


@wp.func
def sample_window_bicubic(source: Layer, window: wp.vec4, in_window: wp.vec2) -> wp.vec4:
    """The taps are at the centers of the window's pixels, where `sample_window` does not interpolate luma."""
    window_size = wp.vec2(window[2], window[3])
    point = wp.cw_mul(in_window, window_size)
    first_tap = wp.vec2(wp.floor(point[0] - 0.5) - 0.5, wp.floor(point[1] - 0.5) - 0.5)
    color = wp.vec4()
    for tap_index in range(16):
        tap = first_tap + wp.vec2(float(tap_index % 4), float(tap_index // 4))
        weight = compute_cubic_weight(tap[0] - point[0]) * compute_cubic_weight(tap[1] - point[1])
        color += weight * sample_window(source, window, wp.cw_div(tap, window_size))
    return color


@wp.kernel
def resize(source: Layer, window: wp.vec4, first_component: int, output: Plane):
    """Only the samples are color-converted."""
    row, column = wp.tid()
    write_pixel(sample_window(source, window, get_position(output, row, column)), first_component, output, row, column)


@wp.kernel
def reframe(
    source: Layer,
    box: wp.vec4,
    placement: wp.vec4,
    output_size: wp.vec2,
    supersampling: int,
    is_bicubic: bool,
    extends_edges: bool,
    bgr_to_output: wp.mat44,
    first_component: int,
    output: Plane,
):
    """Execute a `Framing`. `placement` and `output_size` are in the image's pixels, even for a subsampled plane."""
    row, column = wp.tid()
    pixel_size = wp.cw_div(output_size, wp.vec2(float(output.shape[1]), float(output.shape[0])))
    placement_size = wp.vec2(placement[2], placement[3])
    center = wp.cw_mul(wp.vec2(float(column) + 0.5, float(row) + 0.5), pixel_size) - wp.vec2(placement[0], placement[1])
    nearest_center = wp.min(wp.max(center, wp.vec2(0.5)), placement_size - wp.vec2(0.5))
    color = bgr_to_output * wp.vec4(0.0, 0.0, 0.0, 1.0)
    if extends_edges or wp.length_sq(center - nearest_center) == 0.0:
        if is_bicubic:
            color = sample_window_bicubic(source, box, wp.cw_div(nearest_center, placement_size))
        else:
            total = wp.vec4()
            for sample_row in range(supersampling):
                for sample_column in range(supersampling):
                    in_pixel = wp.vec2(float(sample_column) + 0.5, float(sample_row) + 0.5) / float(supersampling)
                    point = nearest_center + wp.cw_mul(in_pixel - wp.vec2(0.5), pixel_size)
                    total += sample_window(source, box, wp.cw_div(point, placement_size))
            color = total / float(supersampling * supersampling)
    write_pixel(color, first_component, output, row, column)


@wp.kernel
def composite(
    matte: Component,
    foreground: Layer,
    background: Layer,
    edge_subject: Layer,
    edge_background: Layer,
    has_edge_colors: bool,
    alpha_curve: wp.vec4,
    opacity: float,
    bgr_to_output: wp.mat44,
    first_component: int,
    output: Plane,
):
    """Execute a `Composition`. The layers map to BGR, so that the foreground estimate is clamped as on the CPU."""
    row, column = wp.tid()
    level = wp.round(read_component(matte, output, row, column))
    coverage = apply_curve(level, alpha_curve)
    alpha = opacity * coverage
    color = wp.vec4()
    if alpha > 0.0:
        color = read_layer(foreground, output, row, column)
        if has_edge_colors and level < alpha_curve[2]:
            subject_color = read_layer(edge_subject, output, row, column)
            background_color = read_layer(edge_background, output, row, column)
            color = estimate_foreground(color, subject_color, background_color, level / alpha_curve[2], coverage)
    if output.shape[2] == 4:
        color[3] = 255.0 * alpha
    else:
        if alpha < 1.0:
            color = wp.lerp(read_layer(background, output, row, column), color, alpha)
        color = bgr_to_output * color
    write_pixel(color, first_component, output, row, column)

import av
import numpy as np
import pytest

from tests.support.media import read_all_frames, write_recording

PQ = 16
HLG = 18
RED = [30, 40, 200]


def convert_srgb_to_linear(levels):
    return ((np.array(levels) / 255 + 0.055) / 1.055) ** 2.4


@pytest.mark.parametrize("transfer", [PQ, HLG], ids=["PQ", "HLG"])
def test_hdr_video_is_converted_to_srgb(transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * to_bt2020 @ convert_srgb_to_linear([120, 150, 190])
    power = (nits / 10000) ** 0.1593
    scene = (nits / 1000) ** (1 / 1.2)
    pq = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    hlg = np.where(scene < 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(12 * scene - 0.28467) + 0.55991)
    frame = np.full((64, 64, 3), np.round(255 * (pq if transfer == PQ else hlg))[::-1], np.uint8)
    write_recording("a.mkv", frames=[frame], pixel_format="yuv420p10le", color_trc=transfer, color_primaries=9)
    assert read_all_frames("a.mkv")[0].image[32, 32].tolist() == pytest.approx([190, 150, 120], abs=6)


@pytest.fixture(scope="module")
def untagged_hd_video(tmp_path_factory):
    """One red frame in BT.709, in a format that has no color tags."""
    path = tmp_path_factory.mktemp("video") / "a.y4m"
    frame = av.VideoFrame.from_ndarray(np.full((720, 1280, 3), RED, np.uint8), format="bgr24")
    planes = frame.reformat(format="yuv420p", dst_colorspace="itu709").to_ndarray()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", 10, width=1280, height=720)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
    return path


def test_untagged_hd_video_is_decoded_as_bt709(untagged_hd_video):
    assert read_all_frames(untagged_hd_video)[0].image[9, 9].tolist() == pytest.approx(RED, abs=4)


def test_output_of_untagged_video_has_all_color_tags(invoke_run, untagged_hd_video):
    invoke_run(untagged_hd_video, "-o", "out.mp4")
    with av.open("out.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc) == (6, 1, 1, 1)

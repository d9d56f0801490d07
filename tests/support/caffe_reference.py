"""The mask that OpenCV's Caffe reader computes for `make_caffe_ras`. It is stored because OpenCV 5 has no such reader.

To regenerate it, with OpenCV 4: python -m tests.support.caffe_reference
"""

from pathlib import Path

import cv2
import numpy as np
import torch

from tests.support import reference_checkpoints
from tests.support.images import load_photo

MASK_PATH = Path(__file__).with_name("caffe-ras-mask.png")
MAX_LEVEL = 16383


def make_frame():
    return load_photo(size=(320, 320))


def read_mask():
    return cv2.imread(str(MASK_PATH), cv2.IMREAD_UNCHANGED) / MAX_LEVEL


def write_mask():
    torch.manual_seed(0)
    layers, prototxt = reference_checkpoints.make_caffe_ras()
    buffers = (
        np.frombuffer(data, np.uint8) for data in (prototxt.encode(), reference_checkpoints.encode_caffemodel(layers))
    )
    network = cv2.dnn.readNetFromCaffe(*buffers)
    network.setInput(cv2.dnn.blobFromImage(make_frame(), mean=(104.00698793, 116.66876762, 122.67891434)))
    levels = np.rint(network.forward()[0, 0] * MAX_LEVEL).astype(np.uint16)
    cv2.imwrite(str(MASK_PATH), levels, [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    write_mask()

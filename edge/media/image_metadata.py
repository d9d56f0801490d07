"""The metadata that is copied from an input image to its output. No other field is, in particular no GPS position."""

import functools
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageCms

MAX_DPI = 65535  # JPEG's limit
_MAX_TEXT_BYTES = 16000  # JPEG's whole EXIF segment is limited to 64 kB
_ICC_DATE_FIELD = slice(24, 36)
_ICC_DATE = b"".join(number.to_bytes(2, "big") for number in (2000, 1, 1, 0, 0, 0))

Dpi = tuple[float, float]


@dataclass(frozen=True)
class ImageMetadata:
    dpi: Dpi | None = None
    author: bytes = b""  # EXIF declares no encoding, so the bytes are copied
    copyright: bytes = b""
    software: str = ""

    @classmethod
    def from_image(cls, image: Image.Image) -> "ImageMetadata":
        dpi = tuple(map(float, image.info.get("dpi", ())))
        valid_dpi = (dpi[0], dpi[1]) if len(dpi) == 2 and all(1 < value <= MAX_DPI for value in dpi) else None
        exif = image.getexif()
        return cls(valid_dpi, _read_text(exif, ExifTags.Base.Artist), _read_text(exif, ExifTags.Base.Copyright))

    def create_exif(self) -> Image.Exif:
        tags = ExifTags.Base
        fields = {tags.Artist: self.author, tags.Copyright: self.copyright, tags.Software: self.software}
        exif = Image.Exif()
        exif.update({tag: value for tag, value in fields.items() if value})
        return exif


NO_METADATA = ImageMetadata()


@functools.cache
def get_srgb_profile() -> bytes:
    """Return the ICC profile of every color output. Its date is fixed, so that equal images give equal files."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[_ICC_DATE_FIELD] = _ICC_DATE
    return bytes(profile)


def _read_text(exif: Image.Exif, tag: int) -> bytes:
    value = exif.get(tag)
    text = value.encode("latin-1", "replace") if isinstance(value, str) else value  # Pillow decodes it as Latin-1
    return text[:_MAX_TEXT_BYTES] if isinstance(text, bytes) else b""

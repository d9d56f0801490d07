import pytest
from PIL import Image

from edge.media.tiff_file import TiffPageFile


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}, {"big_tiff": True}], ids=str)
def test_file_opens_at_the_page_of_its_offset(options):
    first, *rest = (Image.new("L", (8 + index, 8), 50 * index) for index in range(3))
    first.save("scan.tif", save_all=True, append_images=rest, **options)
    with Image.open("scan.tif") as tiff:
        tiff.seek(2)
        offset = tiff.tag_v2.offset
    with TiffPageFile("scan.tif", offset) as file, Image.open(file) as page:
        assert (page.size, page.getextrema()) == ((10, 8), (100, 100))

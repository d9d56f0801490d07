"""Multi-page images."""

from PIL import Image

from tests.support.images import make_square_frame


def write_pages(path, page_count):
    """The square of page N has its centroid at x = 30 * N + 19.5."""
    first, *rest = (Image.fromarray(make_square_frame(30 * page)) for page in range(1, page_count + 1))
    first.save(path, save_all=True, append_images=rest)

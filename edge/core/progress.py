"""Progress bars on standard error."""

import threading
from typing import Any

from tqdm import tqdm


class ProgressBar(tqdm):
    """Shown only on a terminal, and removed when it is closed."""

    # tqdm's default lock is a semaphore. It starts a resource tracker process, and leaks if its process is killed.
    _lock = threading.RLock()

    def __init__(self, *args: Any, **options: Any) -> None:
        options = {"leave": False, "disable": None, **options}
        super().__init__(*args, **options)

"""A second process that draws a command's pictures while the command goes on.

Matplotlib holds the GIL, so a thread would gain nothing. The process is a new interpreter that
runs this module: nothing is forked, and the user's script is not imported again. It writes no
file, and ends when its pipe closes. A picture that it fails at, or warns about, is drawn again by
the command, so errors and warnings come the usual way.
"""

import gc
import math
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from microarray.report.content import Colored, Drawing, Picture

# Otherwise glibc keeps the freed pixels of the largest figures, some 50 MiB.
_GIVING_MEMORY_BACK = {
    "MALLOC_MMAP_THRESHOLD_": str(4 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(8 << 20),
}
# With fewer pictures to go, the other process ends before this one could load Matplotlib.
_LEAST_TO_SHARE = 3


class _Process:
    def __init__(self, plots: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *plots],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), **_GIVING_MEMORY_BACK},
        )
        self._queue = ThreadPoolExecutor(1)
        # By the picture's id, which is its own as long as the picture is held here.
        self._orders: dict[int, tuple[Picture, Future[Drawing | None]]] = {}

    def order(self, picture: "Picture", colored: "Colored") -> "Future[Drawing | None]":
        if id(picture) not in self._orders:
            self._orders[id(picture)] = picture, self._queue.submit(self._ask, picture, colored)
        return self._orders[id(picture)][1]

    def place_of(self, picture: "Picture") -> int:
        return list(self._orders).index(id(picture))

    def end(self) -> None:
        self._process.kill()
        self._queue.shutdown(cancel_futures=True)
        self._process.communicate()

    def _ask(self, picture: "Picture", colored: "Colored") -> "Drawing | None":
        import cloudpickle

        assert self._process.stdin is not None and self._process.stdout is not None
        with suppress(Exception):
            # Pickled twice, so that a failure on either side leaves the pipe in step.
            arrays: list[pickle.PickleBuffer] = []  # which are not copied for it
            request = cloudpickle.dumps((picture, colored), 5, arrays.append)
            _send((request, arrays), self._process.stdin)
            return pickle.load(self._process.stdout)
        return None


_current: ContextVar[_Process | None] = ContextVar("drawing_process", default=None)


@contextmanager
def drawing_process(plots: Sequence[str] = ()) -> Iterator[None]:
    """Start the process, which loads these plots meanwhile. Without it, `drawings` works alone."""
    try:
        process = _Process(plots)
    except OSError:
        process = None
    token = _current.set(process)
    try:
        yield
    finally:
        _current.reset(token)
        if process is not None:
            process.end()


def draw_ahead(pictures: Sequence["Picture"], colored: "Colored") -> "list[Future[Drawing | None]]":
    """Have the second process, if there is one, start on these pictures."""
    if (process := _current.get()) is None:
        return []
    # With the small ones last, both processes end at about the same time.
    for picture in sorted(pictures, key=lambda picture: -math.prod(picture.size)):
        process.order(picture, colored)
    return [process.order(picture, colored) for picture in pictures]


def drawings(pictures: "list[Picture]", colored: "Colored") -> "Iterator[tuple[Picture, Drawing]]":
    """Each picture, drawn. This process works from the queue's end, until it meets the other."""
    draw_ahead(pictures, colored)
    if (process := _current.get()) is not None:
        pictures = sorted(pictures, key=process.place_of)
    orders = draw_ahead(pictures, colored)
    for number, picture in reversed(list(enumerate(pictures))):
        if sum(not order.done() for order in orders[: number + 1]) >= _LEAST_TO_SHARE:
            import_module("microarray.report.drawing")
        is_left = not orders or ("matplotlib" in sys.modules and orders[number].cancel())
        if (drawn := None if is_left else orders[number].result()) is None:
            from microarray.report.drawing import draw

            drawn = draw(picture, colored)
            gc.collect(1)  # A figure's parts refer to each other, and hold megabytes of pixels.
        yield picture, drawn


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _serve() -> None:
    # With PYTHONUNBUFFERED, stdout's own stream may write a part only, and pickle would not notice.
    answers, sys.stdout = os.fdopen(os.dup(1), "wb"), sys.stderr
    gc.disable()
    from microarray import plot
    from microarray.report.content import Colored, Picture
    from microarray.report.drawing import draw

    for name in sys.argv[1:]:
        getattr(plot, name)
    # The first figure loads fonts and more modules.
    draw(Picture("", "", (1, 1), lambda ax: ax.set(xticks=[0], yticks=[])), Colored())
    import_module("joblib")  # which counts the cores for a heat map's trees
    # Loading it later takes longer than the command needs for a classifier's pictures, and 70 MiB.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    while True:
        gc.collect(1)
        (request, arrays), drawn = pickle.load(sys.stdin.buffer), None
        with suppress(Exception), warnings.catch_warnings(record=True) as warned:
            drawn = draw(*pickle.loads(request, buffers=arrays))
        _send(None if warned else drawn, answers)
        del arrays


if __name__ == "__main__":
    _serve()

"""Processes that draw a report's pictures, so that the caller's Matplotlib is left as it is.

Each is a new interpreter that runs this module: nothing is forked, and the user's script is not
imported again. It writes no file, and ends when its pipe closes.
"""

import gc
import math
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from queue import SimpleQueue
from threading import Thread
from typing import IO, TYPE_CHECKING

from microarray.core.parallel import BLAS_VARIABLES

if TYPE_CHECKING:
    from microarray.report.content import Colored, Drawing, Picture

    # A drawing with its warnings, or why there is none.
    Answer = tuple[Drawing, list[tuple[str, type[Warning]]]] | str

# The environment of a process that is ours. An empty MPLBACKEND counts as none.
OWN_ENVIRONMENT = {
    "MPLBACKEND": "",
    "MATPLOTLIBRC": os.devnull,
    **dict.fromkeys(BLAS_VARIABLES, "1"),  # BLAS would start threads that spin.
}
_FEW_PICTURES = 2  # The other process draws this many while the command would load Matplotlib.
# Python may print as it starts. After this line, the pipe holds only answers.
_READY = b"microarray is ready to draw\n"


class _Drawers:
    """Processes, each with a thread that hands it one order at a time."""

    def __init__(self, owns_process: bool) -> None:
        self.owns_process = owns_process
        self.processes: list[tuple[subprocess.Popen[bytes], Thread]] = []
        # By the picture's id, which is its own as long as the picture is held here.
        self.orders: dict[int, tuple[Picture, Colored, Future[Answer]]] = {}
        self._waiting: SimpleQueue[int | None] = SimpleQueue()

    def start(self) -> None:
        paths = os.pathsep.join(path for path in sys.path if isinstance(path, str))
        log = tempfile.TemporaryFile()  # noqa: SIM115 (the thread closes it)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | OWN_ENVIRONMENT | {"PYTHONPATH": paths},
        )
        thread = Thread(target=self._attend, args=(process, log), daemon=True)
        self.processes.append((process, thread))
        thread.start()

    def order(self, picture: "Picture", colored: "Colored") -> None:
        if id(picture) not in self.orders:
            self.orders[id(picture)] = picture, colored, Future()
            self._waiting.put(id(picture))

    def end(self) -> None:
        for *_, answer in self.orders.values():
            answer.cancel()
        for process, _ in self.processes:
            process.kill()
            self._waiting.put(None)
        for process, thread in self.processes:
            thread.join()
            process.communicate()

    def _attend(self, process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        import cloudpickle

        assert process.stdin is not None and process.stdout is not None
        for line in process.stdout:
            if line.endswith(_READY):
                break
        with log:
            while (key := self._waiting.get()) is not None:
                picture, colored, answer = self.orders[key]
                if not answer.set_running_or_notify_cancel():
                    continue
                try:
                    # Pickled twice, so that a failure on either side leaves the pipe in step.
                    arrays: list[pickle.PickleBuffer] = []  # which are not copied for it
                    request = cloudpickle.dumps((picture, colored), 5, arrays.append)
                    _send((request, arrays), process.stdin)
                    answer.set_result(pickle.load(process.stdout))
                except (OSError, EOFError):
                    process.kill()
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    answer.set_result(f"it ended with status {process.wait()}. {said}".strip())
                except Exception as error:
                    answer.set_result(repr(error))


_current: ContextVar[_Drawers | None] = ContextVar("drawers", default=None)


@contextmanager
def drawing_processes(count: int, *, owns_process: bool = False) -> Iterator[None]:
    """Start processes that draw. Within another such block, do nothing.

    With `owns_process`, the caller is the command, which draws too.
    """
    if _current.get() is not None:
        yield
        return
    token = _current.set(drawers := _Drawers(owns_process))
    try:
        for _ in range(count):
            try:
                drawers.start()
            except (OSError, TypeError) as error:  # An embedded Python may have no executable.
                warnings.warn(f"The drawing process could not start: {error}", stacklevel=1)
        yield
    finally:
        _current.reset(token)
        drawers.end()


def draw_ahead(pictures: Sequence["Picture"], colored: "Colored") -> None:
    """Have the processes, if there are any, start on these pictures."""
    if (drawers := _current.get()) is not None:
        # With the small ones last, all processes end at about the same time.
        for picture in sorted(pictures, key=lambda picture: -math.prod(picture.size)):
            drawers.order(picture, colored)


def drawings(pictures: "list[Picture]", colored: "Colored") -> "Iterator[tuple[Picture, Drawing]]":
    """Each picture, drawn. The command works from the queue's end, until it meets the others."""
    drawers = _current.get()
    assert drawers is not None, "call it within drawing_processes"
    draw_ahead(pictures, colored)
    wanted = set(map(id, pictures))
    orders = [order for key, order in drawers.orders.items() if key in wanted]
    failures = set()
    n_waiting = sum(not (future.running() or future.done()) for *_, future in orders)
    is_quicker = n_waiting > _FEW_PICTURES or "matplotlib" in sys.modules
    draws_here = (drawers.owns_process and is_quicker) or not drawers.processes
    for picture, _, future in reversed(orders) if draws_here else orders:
        answer = None if draws_here and future.cancel() else future.result()
        if isinstance(answer, tuple):
            for text, category in answer[1]:
                warnings.warn(text, category, stacklevel=1)
            yield picture, answer[0]
            continue
        from microarray.report.drawing import draw

        if drawers.owns_process:
            gc.freeze()  # Else the collection below goes through all of Matplotlib.
        # A fault of the picture itself is raised here, with its traceback.
        yield picture, draw(picture, colored, owns_process=drawers.owns_process)
        gc.collect(1)  # A figure's parts refer to each other, and hold megabytes of pixels.
        if answer is not None and answer not in failures:
            failures.add(answer)
            note = f"The drawing process failed, so figures were drawn without it: {answer}"
            warnings.warn(note, stacklevel=1)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _serve() -> None:
    # With PYTHONUNBUFFERED, stdout's own stream may write a part only, and pickle would not notice.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever is printed from now on goes to the log.
    gc.disable()
    from microarray import plot
    from microarray.report.content import Colored, Picture, later
    from microarray.report.drawing import draw

    # These load most of what figures need, while the first result is still to come.
    _ = plot.heatmap, plot.volcano
    draw(Picture("", "", (2, 2), later("frames.axes")), Colored(), owns_process=True)
    gc.freeze()
    answers.write(_READY)
    answers.flush()
    with suppress(EOFError):
        while True:
            request, arrays = pickle.load(requests)
            try:
                with warnings.catch_warnings(record=True, action="default") as warned:
                    drawn = draw(*pickle.loads(request, buffers=arrays), owns_process=True)
                answer: Answer = drawn, [(str(w.message), w.category) for w in warned or ()]
            except Exception as error:
                answer = repr(error)
            _send(answer, answers)
            del arrays
            gc.collect(1)


if __name__ == "__main__":
    _serve()

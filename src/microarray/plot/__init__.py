"""Figures. Each takes ``ax=`` and returns the Axes, or the Figure if it has several panels."""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    plot = _load(name)
    from microarray.plot.fonts import any_script
    from microarray.plot.frames import any_size

    globals()[name] = public = any_script(any_size(plot))
    public.__module__ = __name__  # where pickle looks for it
    return public

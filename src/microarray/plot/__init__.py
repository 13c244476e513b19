"""Figures. Each takes ``ax=`` and returns the Axes, or the Figure if it has several panels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

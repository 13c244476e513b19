"""Build with `python setup.py build_ext --inplace`, where microarray-core is installed."""

from Cython.Build import cythonize
from setuptools import setup

import microcore

setup(ext_modules=cythonize("embedded.pyx", include_path=[microcore.get_include()]))

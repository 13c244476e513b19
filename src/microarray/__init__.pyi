from . import datasets as datasets
from . import plot as plot
from .dataset import Dataset as Dataset
from .differential.tnom_table import tnom as tnom
from .errors import InputError as InputError

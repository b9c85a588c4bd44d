"""The kinds of array in which observations are kept."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

UNKNOWN = -1  # the label of a row whose component is hidden
TOP = 200  # the rows that are looked at to find the shape of a table

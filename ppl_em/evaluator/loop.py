"""The loop that runs a tape's steps. It is the only code of ours that is compiled."""

from enum import IntEnum, auto

import numba
import numpy as np
from numpy.typing import NDArray


class Step(IntEnum):
    GATHER = auto()  # z = the numbers at the places listed from indices[condition] on
    SUM = auto()  # the one number z = Σ x
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MAXIMUM = auto()
    LESS = auto()  # True is 1, and False is 0
    EQUAL = auto()
    WHERE = auto()  # z = x if the condition holds, or else y
    EXP = auto()
    LOG = auto()
    LOG1P = auto()
    SQRT = auto()


# A sum may be taken in any order, so that the processor can add several numbers at once.
@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def run(steps: NDArray[np.uint64], indices: NDArray[np.uint64], numbers: NDArray) -> None:
    """Take each step, on `length` consecutive places of `numbers` from z on.

    An operand is a first place and a stride: 1 for a run of numbers, or 0 for one number repeated.
    """
    for row in range(len(steps)):
        step, length, z = np.int64(steps[row, 0]), steps[row, 1], steps[row, 2]
        x, y, condition = steps[row, 3], steps[row, 4], steps[row, 5]
        x_runs, y_runs, condition_runs = steps[row, 6], steps[row, 7], steps[row, 8]
        first_x, first_y = numbers[x], numbers[y]
        if step == Step.ADD:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a + b
        elif step == Step.SUBTRACT:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a - b
        elif step == Step.MULTIPLY:
            # 0 · ∞ and 0 / 0 count as 0. They arise in the gradient of a branch that is not taken.
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a * b if (a != 0) & (b != 0) else 0.0
        elif step == Step.DIVIDE:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a / b if a != 0 else 0.0
        elif step == Step.MAXIMUM:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a if (a > b) | (a != a) else b  # NaN wins, as in NumPy
        elif step == Step.LESS:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a < b
        elif step == Step.EQUAL:
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                numbers[z + i] = a == b
        elif step == Step.WHERE:
            first_condition = numbers[condition]
            for i in range(length):
                a, b = numbers[x + i] if x_runs else first_x, numbers[y + i] if y_runs else first_y
                holds = numbers[condition + i] if condition_runs else first_condition
                numbers[z + i] = a if holds else b
        elif step == Step.SUM:
            total = 0.0
            for i in range(length):
                total += numbers[x + i] if x_runs else first_x
            numbers[z] = total
        elif step == Step.GATHER:
            for i in range(length):
                numbers[z + i] = numbers[indices[condition + i]]
        else:
            for i in range(length):
                a = numbers[x + i]
                if step == Step.EXP:
                    numbers[z + i] = np.exp(a)
                elif step == Step.LOG:
                    numbers[z + i] = np.log(a)
                elif step == Step.LOG1P:
                    numbers[z + i] = np.log1p(a)
                else:
                    numbers[z + i] = np.sqrt(a)

"""A back end for PyTensor graphs that starts at once. It knows nothing of what a graph means.

Compiling a graph takes PyTensor and Numba 6 to 25 seconds. Here the graph is instead recorded as a
tape, a list of simple steps on runs of numbers, which one loop can run. That loop is compiled once
on a machine. Gradients are graphs too, and come from `pytensor.grad`.

`bayes/backend.py` checks a tape against PyTensor, and has PyTensor compile what no tape can serve.
"""

from ppl_em.evaluator.operations import record
from ppl_em.evaluator.tape import NotRecorded

__all__ = ["NotRecorded", "record"]

"""Expressions such as `log(dose + 1)`, read as data and never run as Python.

formulaic would pass a formula's factors to `eval`. Here Python's parser only gives their tree,
which is checked against a list of operations and then worked out in floating point with NumPy, so
that no power can take long.
"""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError

FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
Operations = dict[str | type, Any]  # by a function's name, or by the class of an operator's node
ARITHMETIC: Operations = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
IN_FORMULAS: Operations = {
    **ARITHMETIC,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    "I": np.positive,
    **{prefix + name: getattr(np, name) for name in FUNCTIONS for prefix in ("", "np.")},
    "center": "center",  # these two keep the fitted rows' mean and sd for new rows
    "scale": "scale",
}
DEEPEST = 100

# A name, a number, or an operation and its operands.
Tree = str | float | tuple[Any, ...]


class Factor(NamedTuple):
    text: str
    tree: Tree
    categorical: bool = False  # written as C(column)
    reference: str | None = None  # written as C(column, 'level')
    logical: bool = False  # a comparison, such as I(age > 50)

    @property
    def columns(self) -> list[str]:
        return names_in(self.tree)


def names_in(tree: Tree) -> list[str]:
    if isinstance(tree, tuple):
        return [name for operand in tree[1:] for name in names_in(operand)]
    return [tree] if isinstance(tree, str) else []


def parse(source: str, refusal: InputError) -> ast.expr:
    try:
        # No comment may hide the rest.
        return ast.parse(
            re.sub(r"""('[^']*'|"[^"]*")|#""", lambda x: x[1] or "?", source).strip(), mode="eval"
        ).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refusal from None


def as_tree(
    root: ast.AST,
    named: Callable[[ast.AST], str | None],
    operations: Operations,
    refusal: InputError,
) -> Tree:
    """`named` gives the name that a node stands for, if it is one."""

    def tree(node: ast.AST, depth: int) -> Tree:
        if name := named(node):
            return name
        operation: Any = None
        match node:
            case ast.Constant(int() | float() as number) if abs(number) < 1e300:
                return float(number)
            case ast.Call(function, operands, []):
                operation = operations.get(_dotted(function) or "")
            case ast.UnaryOp(sign, operand):
                operation, operands = operations.get(type(sign)), [operand]
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                operation, operands = operations.get(type(operator)), [left, right]
        if (
            not operation
            or min(len(operands), 2) != getattr(operation, "nin", 1)
            or depth > DEEPEST
        ):
            raise refusal
        return (operation, *(tree(each, depth + 1) for each in operands))

    return tree(root, 0)


def _dotted(node: ast.AST) -> str | None:
    """A name, with the dots that R allows in one."""
    if isinstance(node, ast.Attribute) and (head := _dotted(node.value)):
        return f"{head}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def read_factor(text: str) -> Factor:
    """Check that an expression holds only columns, numbers, arithmetic and the listed functions."""
    names: dict[str, str] = {}
    refusal = InputError(
        f"a formula cannot hold {quoted(text)}: it takes columns, numbers, arithmetic and the "
        f"functions {', '.join(FUNCTIONS)}, I, center, scale and C; write a power as I(x**2), "
        "and a name with spaces in `backticks`"
    )

    def plain_python(match: re.Match[str]) -> str:
        if match[1] is None:
            return "**" if match[0] == "^" else match[0]
        names[stand_in := f"_column_{len(names)}_"] = match[1]
        return stand_in

    def column(node: ast.AST) -> str | None:
        return (name := _dotted(node)) and names.get(name, name)

    root = parse(re.sub(r"""`([^`]*)`|'[^']*'|"[^"]*"|\^""", plain_python, text), refusal)
    match root:
        case ast.Call(ast.Name("offset")):
            raise InputError(
                "a formula takes no offset; for offset(log(t)) in a model of counts, give "
                "--column exposure=t, without the log"
            )
        case ast.Call(ast.Name("C" | "factor"), [node], []) if name := column(node):
            return Factor(name, name, categorical=True)
        case ast.Call(ast.Name("C" | "factor"), [node, ast.Constant(x)], []) if name := column(
            node
        ):
            return Factor(name, name, categorical=True, reference=str(x))
    written = text.replace("`", "").replace(" ** ", "**").replace(" ^ ", "^")
    factor = Factor(written, as_tree(root, column, IN_FORMULAS, refusal), logical=_compares(root))
    if not factor.columns:
        raise InputError(f"{quoted(text)} in a formula names no column")
    return factor


def _compares(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("I"), [inner]):
            return _compares(inner)
    return isinstance(node, ast.Compare)


@np.errstate(all="ignore")  # the caller names the row of a value that is not finite
def evaluate(
    tree: Tree,
    column: Callable[[str], Array],
    moments: Callable[[Tree, Array], tuple[float, ...]] = lambda tree, values: (0, 1),
) -> Any:
    """`moments` gives the mean and the sd by which `center` and `scale` change their operand."""
    if not isinstance(tree, tuple):
        return column(tree) if isinstance(tree, str) else tree
    operation, *operands = tree
    values = [evaluate(each, column, moments) for each in operands]
    if not isinstance(operation, str):
        return (reduce(operation, values) if values[1:] else operation(*values)) * 1.0
    mean, sd = moments(operands[0], values[0])
    return (values[0] - mean) / (sd if operation == "scale" and sd else 1.0)

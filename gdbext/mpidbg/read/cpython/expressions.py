"""Evaluates a Python expression over the objects of a process, which runs none of its code."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from ...errors import DamagedError, MpidbgError
from .arrays import Array, NarrowFloat
from .objects import Communicator, Dict, Items, Object, Unreadable, subscript
from .values import MOST_VALUES, elements_of, plain, text_of

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (min, max, sum, any, all)}
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (abs, round, int, float, math.isnan, math.isinf, math.isfinite)
}
FUNCTIONS = {"len", *_REDUCTIONS, *_OF_NUMBERS}
_GETTERS = {"Get_rank": "rank", "Get_size": "size"}  # mpi4py's
_MODULES = "math", "np", "numpy"  # whose functions of those names mean the same


class NotPythonError(MpidbgError):
    """The expression has another syntax, or a name that no Python frame has."""


def parse(expression: str) -> ast.expr:
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise NotPythonError(f"{expression.strip()} is no Python expression") from None


def _function_of(call: ast.Call) -> str | None:
    """Its name, if it is one of ours."""
    callee, name = call.func, None
    if isinstance(callee, ast.Name):
        name = callee.id
    elif isinstance(callee, ast.Attribute) and getattr(callee.value, "id", "") in _MODULES:
        name = callee.attr
    return name if name in FUNCTIONS and not call.keywords else None


def _is_known_method(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", "")
    return (name in _REDUCTIONS or name in _GETTERS) and not (call.args or call.keywords)


def names_in(node: ast.AST) -> list[str]:
    """The variables that it needs. Raises MpidbgError if it could never be evaluated."""
    if isinstance(node, ast.Name):
        return [node.id]
    parts: list[Any] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and _function_of(node):
        parts = node.args
    elif isinstance(node, ast.Call) and not _is_known_method(node):
        raise MpidbgError(f"{ast.unparse(node.func)}() would take a call into the rank")
    elif isinstance(node, ast.expr) and not hasattr(_Evaluator, f"visit_{type(node).__name__}"):
        raise MpidbgError(f"{ast.unparse(node)} is more than can be evaluated from outside")
    return [name for part in parts for name in names_in(part)]


def _operand(value: Any) -> Any:
    if isinstance(value, Array) and value.shape:
        raise TypeError("operators take single elements of an array; for all, use `mpi array`")
    if isinstance(value, Object) and not isinstance(value, (Items, Dict)):
        raise TypeError(f"an operator on a {value.type.name} takes a call into the rank")
    return plain(value)


def _length(value: Any) -> int:
    if isinstance(value, Object) and not isinstance(value, (Items, Dict)):
        raise TypeError(f"the length of a {value.type.name} takes a call into the rank")
    return value.shape[0] if isinstance(value, Array) else len(value)


def is_true(value: Any) -> bool:
    if isinstance(value, Array):
        if value.size != 1:
            raise MpidbgError("an array is neither true nor false; use .any() or .all()")
        return bool(next(elements_of(value)))
    return bool(value)


def _is_too_large(op: ast.operator, left: Any, right: Any) -> bool:
    if isinstance(op, ast.Mod):
        return isinstance(left, (str, bytes))  # a format may ask for any width
    if isinstance(op, ast.Mult):
        pairs = (left, right), (right, left)
        return any(
            hasattr(a, "__len__") and isinstance(b, int) and len(a) * b > MOST_VALUES
            for a, b in pairs
        )
    if not (isinstance(left, int) and isinstance(right, int)):
        return False
    bits = {ast.Pow: (left.bit_length() - 1) * right, ast.LShift: right}.get(type(op), 0)
    return bits > MOST_VALUES


def _compare(op: ast.cmpop, left: Any, right: Any) -> bool:
    if isinstance(op, (ast.In, ast.NotIn)):
        items = elements_of(right) if isinstance(right, Array) else right
        if isinstance(right, (Array, Items, Dict, list, tuple)):
            items = map(plain, items)
        return (_operand(left) in items) == isinstance(op, ast.In)
    if isinstance(op, (ast.Is, ast.IsNot)) or (left is None) != (right is None):
        if isinstance(left, (Object, Array)) and type(left) is type(right):
            return bool(left.address == right.address) == isinstance(op, ast.Is)
        if isinstance(op, (ast.Is, ast.IsNot, ast.Eq, ast.NotEq)):
            is_same = type(left) is type(right) and left == right
            return is_same == isinstance(op, (ast.Is, ast.Eq))
    operands = [_operand(left), _operand(right)]
    if isinstance(left, NarrowFloat) != isinstance(right, NarrowFloat):
        # As in numpy, a float32 that prints as 0.1 equals 0.1.
        operands = [
            float(repr(v)) if isinstance(v, NarrowFloat) else _operand(v) for v in (left, right)
        ]
    return bool(_OPERATORS[type(op)](*operands))


class _Evaluator(ast.NodeVisitor):
    def __init__(self, variable: Callable[[str], Any]) -> None:
        self._variable = variable

    def visit(self, node: ast.AST) -> Any:
        value = super().visit(node)
        if isinstance(value, Unreadable):
            raise DamagedError(value)
        return value

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        return self._variable(node.id)

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(self.visit, node.elts))

    def visit_List(self, node: ast.List) -> Any:
        return list(map(self.visit, node.elts))

    def visit_Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        value, name = self.visit(node.value), node.attr
        if isinstance(value, Object):
            return value.attribute(name)
        if isinstance(value, Array):
            shape, strides = value.shape, value.strides
            known = {
                "shape": shape,
                "strides": strides,
                "ndim": len(shape),
                "size": value.size,
                "dtype": value.dtype,
                "itemsize": value.element.size,
                "nbytes": value.size * value.element.size,
                "T": Array(value.heap, value.address, value.element, shape[::-1], strides[::-1]),
            }
            if name not in known:
                raise AttributeError(f"of an array, only {', '.join(known)} can be read")
            return known[name]
        if name not in ("real", "imag", "start", "stop", "step"):
            raise AttributeError(f"{text_of(value, 20)} has no attribute {name}")
        return getattr(value, name)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        value, index = self.visit(node.value), self.visit(node.slice)
        if isinstance(value, Array):
            is_tuple = isinstance(index, tuple) or getattr(index, "base", "") == "tuple"
            return subscript(value, *(index if is_tuple else [index]))
        if isinstance(value, Dict):
            wanted = plain(index)
            for at, key in enumerate(value):
                if plain(key) == wanted:
                    return value.value(at)
            raise LookupError(f"there is no key {text_of(index)}")
        if isinstance(value, Items) and not value.is_set:
            return value.part(index) if isinstance(index, slice) else value[operator.index(index)]
        if isinstance(value, Object):
            raise TypeError(f"a subscript of a {value.type.name} takes a call into the rank")
        return value[index]

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.visit(node.operand)
        if isinstance(node.op, ast.Not):
            return not is_true(value)
        return _OPERATORS[type(node.op)](_operand(value))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        left, right = _operand(self.visit(node.left)), _operand(self.visit(node.right))
        if type(node.op) not in _OPERATORS or _is_too_large(node.op, left, right):
            raise ValueError("that is more than can be evaluated from outside")
        return _OPERATORS[type(node.op)](left, right)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        for part in node.values[:-1]:
            if is_true(value := self.visit(part)) == isinstance(node.op, ast.Or):
                return value
        return self.visit(node.values[-1])

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self.visit(node.body if is_true(self.visit(node.test)) else node.orelse)

    def visit_Compare(self, node: ast.Compare) -> Any:
        left = self.visit(node.left)
        for op, part in zip(node.ops, node.comparators):
            if not _compare(op, left, right := self.visit(part)):
                return False
            left = right
        return True

    def visit_Call(self, node: ast.Call) -> Any:
        name, parts = _function_of(node), node.args
        if not name:
            assert isinstance(node.func, ast.Attribute)
            name, parts = node.func.attr, [node.func.value]
        arguments = list(map(self.visit, parts))
        if name in _GETTERS:
            if not isinstance(arguments[0], Communicator):
                raise TypeError(f"{name}() would take a call into the rank")
            return arguments[0].attribute(_GETTERS[name])
        if name == "len":
            return _length(*arguments)
        if name in _REDUCTIONS and len(arguments) == 1 and isinstance(arguments[0], Array):
            elements = list(map(_operand, elements_of(arguments[0])))
            if name in ("min", "max") and any(one != one for one in elements):
                return math.nan  # as numpy does
            return _REDUCTIONS[name](elements)
        if any(isinstance(one, range) and one[MOST_VALUES:] for one in arguments):
            raise ValueError(f"that is over {MOST_VALUES:,} values")
        return {**_REDUCTIONS, **_OF_NUMBERS}[name](*map(_operand, arguments))


def evaluate(expression: str, variable: Callable[[str], Any]) -> Any:
    """`variable` gives the value of a name. Any failure is an MpidbgError of one line."""
    tree = parse(expression)
    try:
        names_in(tree)
        return _Evaluator(variable).visit(tree)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise MpidbgError(f"{expression.strip()}: {error}") from None

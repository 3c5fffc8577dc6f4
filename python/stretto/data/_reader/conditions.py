"""Conditions on rows, which pyarrow evaluates."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stretto._shared import arguments as _arguments

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: operator.and_,
    ast.Or: operator.or_,
}
_TESTS = {
    "is_null": pc.Expression.is_null,
    "is_nan": pc.Expression.is_nan,
    "is_valid": pc.Expression.is_valid,
    "is_not_null": pc.Expression.is_valid,
}


def _compared(left: ast.expr, how: ast.cmpop, right: ast.expr) -> pc.Expression:
    if isinstance(how, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple | ast.Set):
        among = _built(left).isin(list(ast.literal_eval(right)))
        return among if isinstance(how, ast.In) else ~among
    if type(how) not in _OPERATORS:
        raise ValueError("compare with ==, !=, <, <=, >, >= or in [...], or use is_null(column)")
    return _OPERATORS[type(how)](_built(left), _built(right))


def _built(node: ast.expr) -> pc.Expression:
    match node:
        case ast.Name() | ast.Attribute():
            return pc.field(ast.unparse(node))
        case ast.Constant(value=None):
            raise ValueError("nothing equals None, so use is_null(column)")
        case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
            return pc.scalar(ast.literal_eval(node))
        case ast.UnaryOp(op=ast.Not()):
            return ~_built(node.operand)
        case ast.BoolOp():
            return functools.reduce(_OPERATORS[type(node.op)], map(_built, node.values))
        case ast.Compare():
            pairs = map(_compared, [node.left, *node.comparators], node.ops, node.comparators)
            return functools.reduce(operator.and_, pairs)
        case ast.Call(func=ast.Name(id="is_in"), args=[column, values], keywords=[]):
            return _compared(column, ast.In(), values)
        case ast.Call(func=ast.Name(id=name), args=[column], keywords=[]) if name in _TESTS:
            return _TESTS[name](_built(column))
    raise ValueError(f"'{ast.unparse(node)}' is not a column, a constant or a comparison")


def parsed(name: str, given: Any) -> pc.Expression:
    """`given` is text such as "x > 1 and kind in ['a', 'b']", or a pyarrow expression."""
    _arguments.instance(name, given, (str, pc.Expression), "a string or a pyarrow expression")
    if isinstance(given, pc.Expression):
        return given
    try:
        return _built(ast.parse(given.strip(), mode="eval").body)
    except (SyntaxError, ValueError, OverflowError, pa.ArrowException) as error:
        raise ValueError(
            f"{name}={given!r} cannot be used: {getattr(error, 'msg', error)}. For anything "
            "else, pass a pyarrow expression, or use filter(function)."
        ) from None


def matching(table: pa.Table, condition: pc.Expression, owner: str) -> pa.Table:
    try:
        return table.filter(condition)
    except (pa.ArrowException, TypeError) as error:
        columns = ", ".join(f"{field.name}: {field.type}" for field in list(table.schema)[:20])
        raise ValueError(
            f"The filter {condition} does not fit {owner}, which has {columns}. "
            f"{str(error).partition(' in ')[0].splitlines()[0]}."
        ) from None


def columns_in(condition: pc.Expression, schema: pa.Schema, owner: str) -> list[str]:
    """pyarrow does not tell, so these are the columns without which it cannot be evaluated."""
    empty = schema.empty_table()
    matching(empty, condition, owner)

    def suffice(names: list[str]) -> bool:
        try:
            empty.select(names).filter(condition)
        except pa.ArrowException:
            return False
        return True

    text = str(condition)
    if "FieldPath(" in text:
        raise ValueError(f"The filter {condition} must name its columns, and not number them.")
    named = [name for name in schema.names if name in text]
    named = named if suffice(named) else schema.names
    needed = [name for name in named if not suffice([it for it in named if it != name])]
    # A table without columns would lose its rows.
    return needed or list(schema.names[:1])

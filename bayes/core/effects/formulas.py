"""From a formula's text to its terms, as lme4 reads it. `formulae` gives the syntax tree, and codes each term."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import formulae
import numpy as np
import pandas as pd
from formulae import expr
from formulae.categorical import ENCODINGS
from formulae.environment import Environment
from formulae.matrices import CommonEffectsMatrix, DesignMatrices
from formulae.parser import Parser
from formulae.resolver import Resolver
from formulae.scanner import Scanner
from formulae.terms import Intercept, Model, Term
from formulae.transforms import TRANSFORMS

# A product of columns or calls, each under its own text. The empty one is the intercept.
Product = dict[str, Any]


class FirstCoding(str):
    """A formula from a version 1 fit. Its coefficients mean what `formulae` alone made of this text."""


class Block(NamedTuple):
    """Terms that are coded together: the common ones, those before one bar, or an offset."""

    terms: list[Any]
    factors: tuple[str, ...] = ()  # What follows the bar.
    offset: bool = False


def parse(parameter: str, formula: str, such_as: str = "order + (1 | participant)") -> list[Block]:
    """The common terms come first. Nothing is evaluated."""
    example = f"Write a formula such as {such_as!r}."
    try:
        blocks = _first_coding(formula) if isinstance(formula, FirstCoding) else _blocks(_tree(formula))
    except Exception as error:  # formulae's errors share no base class.
        raise ValueError(f"The effects on {parameter}, {formula!r}, cannot be read ({error}). {example}") from None
    if not any(isinstance(term, Intercept) for term in blocks[0].terms):
        raise ValueError(
            f"The effects on {parameter}, {formula!r}, must be a right-hand side that keeps its intercept, which is "
            f"{parameter} itself. {example}"
        )
    return blocks


def _first_coding(formula: str) -> list[Block]:
    model = formulae.model_description(formula.strip().removeprefix("~"))
    blocks = [Block([*model.common_terms])]
    for factor in dict.fromkeys(term.factor.name for term in model.group_terms):
        varying = [term for term in model.group_terms if term.factor.name == factor]
        blocks.append(Block([term.expr for term in varying], tuple(sorted(varying[0].factor.var_names))))
    return blocks


def _tree(formula: str, whole: bool = True) -> Any:
    def respelt(match: re.Match[str]) -> str:
        return {"||": "|", "^": "**"}.get(match[0], match[0])

    text = re.sub(r"""`[^`]*`|'[^']*'|"[^"]*"|\|\||\^""", respelt, formula.strip().removeprefix("~"))
    parser = Parser(Scanner(text).scan(add_intercept=False))
    tree = parser.parse()
    if whole and not parser.at_end():
        raise ValueError(f"nothing joins {parser.peek().lexeme!r} to what comes before it: put + between terms")
    return tree


def _operator(node: Any) -> str | None:
    return node.operator.kind if isinstance(node, expr.Binary | expr.Unary) else None


def _bare(node: Any) -> Any:
    return _bare(node.expression) if isinstance(node, expr.Grouping) else node


def _summands(node: Any, sign: int = 1) -> Iterator[tuple[int, Any]]:
    if (operator := _operator(node := _bare(node))) not in ("PLUS", "MINUS"):
        yield sign, node
        return
    if isinstance(node, expr.Binary):
        yield from _summands(node.left, sign)
    yield from _summands(node.right, sign if operator == "PLUS" else -sign)


def _blocks(tree: Any) -> list[Block]:
    if _operator(tree) == "PIPE" and not isinstance(tree.left, expr.Literal):
        raise ValueError("put brackets round each term with a bar")
    common, more = [], []
    for sign, node in _summands(tree):
        if sign > 0 and _operator(node) == "PIPE":
            for group in _products(node.right):
                factors = tuple(sorted({name for one in group.values() for name in _atom(one).var_names}))
                if len(factors) != len(group):
                    raise ValueError("only columns can follow a bar")
                more.append(Block(_coded(_sum(_summands(node.left), intercept=True)), factors))
        elif sign > 0 and _called(node) == "offset" and len(node.args) == 1:
            more.append(Block(_coded([{"": expr.Call(_tree("I"), node.args)}]), offset=True))
        else:
            common.append((sign, node))
    return [Block(_coded(_sum(iter(common), intercept=True))), *more]


def _sum(summands: Iterator[tuple[int, Any]], intercept: bool = False) -> list[Product]:
    found: list[Product] = [{}] * intercept
    for sign, node in summands:
        zero = isinstance(node, expr.Literal) and node.value == 0
        products = [{}] if zero else _products(node)
        removed = [set(one) for one in products if (sign < 0) != zero]
        found = [one for one in found if set(one) not in removed] if removed else _distinct(found + products)
    return found


def _products(node: Any) -> list[Product]:
    operator = _operator(node := _bare(node))
    if operator in ("PLUS", "MINUS"):
        return _sum(_summands(node))
    if isinstance(node, expr.Literal) and node.value == 1:
        return [{}]
    if isinstance(node, expr.Variable | expr.QuotedName | expr.Call) and _called(node) != "offset":
        return [{_atom(node).name: node}]
    if operator == "STAR_STAR" and isinstance(node.right, expr.Literal) and isinstance(node.right.value, int):
        found = own = _products(node.left)
        for _ in range(min(node.right.value, len(own)) - 1):
            found = _distinct(found + _crossed(found, own))
        return found
    if operator not in ("COLON", "STAR", "SLASH"):
        raise ValueError("terms are columns or calls, joined by + - : * / or ^, and arithmetic goes inside I()")
    left, right = _products(node.left), _products(node.right)
    if operator == "SLASH":
        return _distinct(left + _crossed([{name: one for product in left for name, one in product.items()}], right))
    return _distinct((left + right) * (operator == "STAR") + _crossed(left, right))


def _crossed(left: list[Product], right: list[Product]) -> list[Product]:
    return [a | b for a in left for b in right]


def _distinct(products: list[Product]) -> list[Product]:
    found: dict[frozenset[str], Product] = {}
    for product in products:
        found.setdefault(frozenset(product), product)
    return list(found.values())


def _called(node: Any) -> str | None:
    return node.callee.name.lexeme if isinstance(node, expr.Call) else None


def _atom(node: Any) -> Any:
    return Resolver(node).resolve().components[0]


def _coded(products: list[Product]) -> list[Any]:
    """A term is coded against those before it, so lower orders go first wherever that matters. Terms share no parts."""
    if any(len(a) > len(b) and (a.keys() & b.keys() or not b) for a, b in itertools.combinations(products, 2)):
        products = sorted(products, key=len)
    return [Term(*map(_atom, product.values())) if product else Intercept() for product in products]


def columns_of(block: Block) -> set[str]:
    """Names such as Sum in C(x, Sum) are not columns, unless they stand alone."""
    parts = [part for term in block.terms for part in getattr(term, "components", ())]
    return {name for part in parts for name in part.var_names if name and (name not in ENCODINGS or name == part.name)}


class _NumPy:
    """`formulae` copies its environment, which it cannot do to a module."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(np, name)


FROM_R = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")}
FROM_R |= {"factor": TRANSFORMS["C"]}


def evaluated(block: Block, table: pd.DataFrame, failure: str) -> CommonEffectsMatrix:
    try:
        return DesignMatrices(Model(*block.terms), table, Environment([{"np": _NumPy(), **FROM_R}])).common
    except Exception as error:  # As in parse.
        raise ValueError(f"{failure}: {error}") from None


def other_calls(formula: str) -> list[str]:
    """What a formula calls beyond NumPy's ufuncs and the formula transforms, which is where it could run any code."""

    def calls(node: Any) -> Iterator[str]:
        if isinstance(node, expr.Call):
            yield node.callee.name.lexeme if isinstance(node.callee, expr.Variable) else "a computed function"
        for part in vars(node).values():
            for child in part if isinstance(part, list) else [part]:
                if type(child).__module__ == expr.__name__:
                    yield from calls(child)

    def known(name: str) -> bool:
        ufunc = name.startswith("np.") and isinstance(vars(np).get(name.removeprefix("np.")), np.ufunc)
        return ufunc or name in TRANSFORMS or name in ENCODINGS or name in FROM_R

    return [name for name in calls(_tree(formula, whole=False)) if not known(name)]

"""Reading formulas such as ``order + (1 | participant)``, with the meaning that they have in R's lme4.

The notation is Wilkinson & Rogers's (1973), with the bars of Bates, Mächler, Bolker & Walker (2015). The `formulae`
package parses the text and turns each term into columns. The operators between terms are expanded here.

That takes `formulae`'s syntax tree, which it does not export, so pyproject.toml bounds its version. Its public
``model_description`` does not serve: it drops whatever follows a missing operator (``a b`` is read as ``a``), and it
does not list the functions that a stored formula would call. formulaic, the other library, has no bars.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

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

# A term such as a:log(x), as the syntax tree of each of its components, by name. The intercept has no components.
Product = dict[str, Any]


class Block(NamedTuple):
    """Terms that are turned into columns together: the common (fixed) effects, those before one bar, or an offset."""

    terms: list[Any]
    factors: tuple[str, ...] = ()  # The grouping columns, which follow the bar.
    offset: bool = False
    correlated: bool = False  # Whether its bar is single. After a double bar, ||, a level's effects are independent.


class Reading:
    """The rules by which a formula's text becomes columns and default priors. This class holds lme4's.

    A formula may be a str with an attribute ``reading``, and then follows those rules instead. That is how the
    coefficients of a stored fit keep the meaning that they were fitted with.
    """

    def blocks(self, formula: str) -> list[Block]:
        return _blocks(_tree(formula))

    def predictors(self, block: Block) -> set[str]:
        """The columns in which text that spells a number, such as a trial's, counts as that number."""
        return columns_of(block)

    def unit(self, components: list[Any], n_trials: int) -> float:
        """The factor on a term's columns. R's ``scale`` divides by the sample sd, formulae's by the population sd."""
        n_scaled = sum(component.name.startswith("scale(") for component in components)
        return float((1 - 1 / n_trials) ** (n_scaled / 2))

    def spreads(self, components: list[Any], has_contrasts: bool) -> np.ndarray:
        """The sd of the numbers in each of a term's columns, which scales its default prior. It is 1 for factors."""
        if not any(component.kind == "numeric" for component in components):
            return np.ones(1)
        product = np.ones((len(components[0].value), 1))
        for component in components:  # The last component varies fastest, as in the term's own columns.
            values = np.asarray(component.value, float).reshape(len(product), 1, -1)
            numbers = values if component.kind == "numeric" else np.ones_like(values)
            product = (product[..., None] * numbers).reshape(len(product), -1)
        return np.where(product.std(axis=0) > 0, product.std(axis=0), 1.0)


LME4 = Reading()


def reading_of(formula: str) -> Reading:
    return getattr(formula, "reading", LME4)


def parse(parameter: str, formula: str, such_as: str = "order + (1 | participant)") -> list[Block]:
    """The blocks of a formula for the effects on ``parameter``, the common terms first. No code is run."""
    example = f"Write a formula such as {such_as!r}."
    try:
        blocks = reading_of(formula).blocks(formula)
    except Exception as error:  # formulae's errors share no base class.
        raise ValueError(f"The effects on {parameter}, {formula!r}, cannot be read ({error}). {example}") from None
    if not any(isinstance(term, Intercept) for term in blocks[0].terms):
        raise ValueError(
            f"The effects on {parameter}, {formula!r}, must be a right-hand side that keeps its intercept, which is "
            f"{parameter} itself. {example}"
        )
    return blocks


def respelt(formula: str, operators: dict[str, str]) -> str:
    """The formula with other text in place of some of the operators ``|``, ``||`` and ``^``, outside quotes."""
    return re.sub(r"""`[^`]*`|'[^']*'|"[^"]*"|\|\|?|\^""", lambda match: operators.get(match[0], match[0]), formula)


def _tree(formula: str, whole: bool = True) -> Any:
    """The syntax tree. With ``whole``, leftover text is an error.

    The parser lacks R's ``^`` and ``||``. The double bar becomes ``| 0 +``, in which the 0 adds no grouping.
    """
    text = respelt(formula.strip().removeprefix("~"), {"||": "| 0 +", "^": "**"})
    parser = Parser(Scanner(text).scan(add_intercept=False))
    tree = parser.parse()
    if whole and not parser.at_end():
        raise ValueError(f"nothing joins {parser.peek().lexeme!r} to what comes before it: put + between terms")
    return tree


def _operator(node: Any) -> str | None:
    return node.operator.kind if isinstance(node, expr.Binary | expr.Unary) else None


def _bare(node: Any) -> Any:
    """The node without any brackets around it."""
    return _bare(node.expression) if isinstance(node, expr.Grouping) else node


def _summands(node: Any, sign: int = 1) -> Iterator[tuple[int, Any]]:
    """Each operand of a chain of + and -, with its sign."""
    if (operator := _operator(node := _bare(node))) not in ("PLUS", "MINUS"):
        yield sign, node
        return
    if isinstance(node, expr.Binary):
        yield from _summands(node.left, sign)
    yield from _summands(node.right, sign if operator == "PLUS" else -sign)


def _blocks(tree: Any) -> list[Block]:
    if _operator(tree) == "PIPE" and not isinstance(tree.left, expr.Literal):
        raise ValueError("put brackets round each term with a bar")
    common = []
    more: list[Block] = []  # Their terms are still products.
    for sign, node in _summands(tree):
        if sign > 0 and _operator(node) == "PIPE":
            single = not isinstance(next(_summands(node.right))[1], expr.Literal)
            for group in _products(node.right):
                factors = tuple(sorted({name for one in group.values() for name in _atom(one).var_names}))
                if len(factors) != len(group):
                    raise ValueError("only columns can follow a bar")
                _add_bar(more, Block(_sum(_summands(node.left), intercept=True), factors, correlated=single))
        elif sign > 0 and _called(node) == "offset" and len(node.args) == 1:
            more.append(Block([{"": expr.Call(_tree("I"), node.args)}], offset=True))
        else:
            common.append((sign, node))
    blocks = [Block(_sum(iter(common), intercept=True)), *more]
    return [block._replace(terms=_coded(block.terms)) for block in blocks]


def _add_bar(blocks: list[Block], new: Block) -> None:
    """A term that is given twice counts once, so ``(1 | person) + (1 + x | person)`` is ``(1 + x | person)``."""
    for at, block in enumerate(blocks):
        joined = _distinct(block.terms + new.terms)
        if block.factors == new.factors and len(joined) < len(block.terms) + len(new.terms):
            blocks[at] = block._replace(terms=joined, correlated=block.correlated or new.correlated)
            return
    blocks.append(new)


def _sum(summands: Iterator[tuple[int, Any]], intercept: bool = False) -> list[Product]:
    """Add and remove terms from left to right. ``+ 0`` removes the intercept, as ``- 1`` does."""
    found: list[Product] = [{}] * intercept
    for sign, node in summands:
        zero = isinstance(node, expr.Literal) and node.value == 0
        products = [{}] if zero else _products(node)
        removed = [set(one) for one in products if (sign < 0) != zero]
        found = [one for one in found if set(one) not in removed] if removed else _distinct(found + products)
    return found


def _products(node: Any) -> list[Product]:
    """Expand an expression into its terms: ``a * b`` is ``a + b + a:b``, and ``a / b`` is ``a + a:b``."""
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
    """A single column or call, as a new `formulae` component."""
    return Resolver(node).resolve().components[0]


def _coded(products: list[Product]) -> list[Any]:
    """The products as `formulae` terms.

    `formulae` codes a term against those before it, so main effects are moved ahead of their interactions. Each term
    gets components of its own, because a component keeps the coding that it was last given.
    """
    if any(len(a) > len(b) and (a.keys() & b.keys() or not b) for a, b in itertools.combinations(products, 2)):
        products = sorted(products, key=len)
    return [Term(*map(_atom, product.values())) if product else Intercept() for product in products]


def columns_of(block: Block) -> set[str]:
    """The columns that a block reads. The name of a coding, such as Sum in ``C(x, Sum)``, is not one."""
    parts = [part for term in block.terms for part in getattr(term, "components", ())]
    return {name for part in parts for name in part.var_names if name and (name not in ENCODINGS or name == part.name)}


class _NumPy:
    """Stands for ``np`` in formulas, because `formulae` copies its environment and a module cannot be copied."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(np, name)


FROM_R = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")}
FROM_R |= {"factor": TRANSFORMS["C"]}


def evaluated(block: Block, table: pd.DataFrame, failure: str) -> CommonEffectsMatrix:
    """A block's design matrix on a table. ``failure`` starts the message of any error."""
    try:
        return DesignMatrices(Model(*block.terms), table, Environment([{"np": _NumPy(), **FROM_R}])).common
    except Exception as error:  # formulae's errors share no base class.
        raise ValueError(f"{failure}: {error}") from None


def other_calls(formula: str) -> list[str]:
    """The functions that a formula calls, other than NumPy's ufuncs and formula transforms. They could run any code."""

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

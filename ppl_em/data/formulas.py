"""Formulas such as 'dose * sex + log(age)': formulaic expands them into terms."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from operator import mul
from typing import Any, Self

from ppl_em.data.expressions import Factor, read_factor
from ppl_em.data.spelling import quoted
from ppl_em.errors import InputError
from ppl_em.limits import LIMITS, at_most

Term = tuple[Factor, ...]  # their product
KINDS = ("varying", "shared", "weights_by")
OPTIONS = (*KINDS, "group")
LOGICAL = ("False", "True")  # the levels of a comparison


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True, eq=False)
class RegressionFormulas:
    """What the user wrote, and what the fitted rows settled. It is checked when built or loaded."""

    varying: str = ""
    shared: str = ""
    weights_by: str = ""
    group: str = ""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the reference comes first
    moments: dict[str, tuple[float, ...]] = field(default_factory=dict)  # for center and scale
    as_in_r: bool = True  # not in results saved by 0.2.0, whose coefficients need their columns

    def __post_init__(self) -> None:
        for option in OPTIONS:
            if not isinstance(text := getattr(self, option), str):
                raise InputError(f"{option} must be text, such as 'x + log(z)', not {text!r}")
        for both in self.spans("varying"):
            if both in self.spans("shared"):
                name = ":".join(sorted(both))
                raise InputError(f"{name!r} cannot be both in --varying and in --shared")

    @classmethod
    def among(cls, options: Any) -> Self | None:
        given = {name: options[name] for name in OPTIONS if options.get(name) not in (None, "")}
        return cls(**given) if given else None

    @cached_property
    def terms(self) -> dict[str, list[Term]]:
        return {kind: _parse(getattr(self, kind), flag(kind), self.as_in_r) for kind in KINDS}

    def terms_in(self, *kinds: str) -> list[Term]:
        return [term for kind in kinds or KINDS for term in self.terms[kind]]

    def spans(self, *kinds: str) -> list[set[str]]:
        """Each term as the set of its factors, those with fewest first."""
        return sorted(({each.text for each in term} for term in self.terms_in(*kinds)), key=len)

    def factors(self, *kinds: str) -> list[Factor]:
        return [each for term in self.terms_in(*kinds) for each in term]

    def has_reference(self, factor: Factor, term: Term, kind: str) -> bool:
        """Whether a factor's first level gets no column in this term.

        R's rule: it gets none if the rest of the term is empty, or part of an earlier term.
        """
        spans = self.spans(kind) if kind == "weights_by" else self.spans("varying", "shared")
        own = {each.text for each in term}
        rest = own - {factor.text}
        if not self.as_in_r:
            return not rest or factor.logical or rest in spans
        return not rest or any(rest <= earlier for earlier in spans[: spans.index(own)])

    def term_of(self, label: str, *kinds: str) -> Term:
        """The term behind a coefficient's label, such as arm=high:dose."""

        def pattern(factor: Factor) -> str:
            levels = LOGICAL if factor.logical else self.levels.get(factor.text, ())
            return f"{re.escape(factor.text)}(=({'|'.join(map(re.escape, levels))}))?"

        terms = self.terms_in(*kinds)
        return next(term for term in terms if re.fullmatch(":".join(map(pattern, term)), label))

    def entangled(self, *kinds: str) -> list[str]:
        """The columns that are in an interaction, or in several terms."""
        uses: Counter[str] = Counter()
        for term in self.terms_in(*kinds):
            uses.update({name: len(term) for each in term for name in each.columns})
        return [name for name in uses if uses[name] > 1]

    @property
    def columns(self) -> list[str]:
        return [name for names in self.roles.values() for name in names]

    @property
    def roles(self) -> dict[str, list[str]]:
        """For a reader, so that it takes none of these columns for an outcome or a count."""
        factors = self.factors()
        text = [each.text for each in factors if each.categorical or each.text in self.levels]
        others = [name for each in factors for name in each.columns if name not in text]
        roles = {
            "covariates": others,
            "categories": text,
            "group": [self.group] if self.group else [],
        }
        return {role: [*dict.fromkeys(names)] for role, names in roles.items() if names}


@lru_cache  # fitted rows, new rows and figures all ask for the same ones
def _parse(text: str, option: str, as_in_r: bool) -> list[Term]:
    if not text.strip():
        return []
    from formulaic.parser import DefaultFormulaParser  # slow to import

    at_most("formula characters", len(text), f"shorten {option}")
    try:
        parser = _parser_as_in_r() if as_in_r else DefaultFormulaParser()
        # formulaic reads a call as Python, in which `as` is a keyword.
        tree = parser.get_ast(text.strip().removeprefix("~").replace("as.factor(", "factor("))
        _count_terms(tree, option)
        assert tree
        found = tree.to_terms()
        expanded = sorted((term.factors for term in getattr(found, "root", found)), key=len)
    except InputError:
        raise
    except Exception as error:  # formulaic lets Python's own errors through
        cause = re.sub(r"\s*\(<unknown>.*", "", str(error).partition("\n")[0])
        raise InputError(f"cannot read {option} {quoted(text)}: {cause}") from None

    terms = []
    for factors in expanded:
        kinds = {each.expr: each.eval_method.value for each in factors}
        if "literal" not in kinds.values():
            terms.append(
                tuple(Factor(x, x) if kinds[x] == "lookup" else read_factor(x) for x in kinds)
            )
        elif list(kinds) != ["1"]:
            raise InputError(f"{option}: put arithmetic inside I(), as in I(2 * x)")
    if len(terms) == len(expanded):
        raise InputError(f"{option} cannot remove the intercept: each component has its own")
    return terms


def _parser_as_in_r() -> Any:
    """To formulaic, `x %in% a` is `a / x`. In R it brings no term for `a`, and binds before `*`."""
    from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
    from formulaic.parser.types import Operator, OrderedSet

    def nested(inner: Any, outer: Any) -> Any:
        return OrderedSet(reduce(mul, outer, term) for term in inner)

    class Resolver(DefaultOperatorResolver):
        @property
        def operators(self) -> list[Operator]:
            within = Operator("in", arity=2, precedence=250, associativity="left", to_terms=nested)
            return [within if each.symbol == "in" else each for each in super().operators]

    return DefaultFormulaParser(operator_resolver=Resolver())


def _count_terms(node: Any, option: str) -> int:
    """At most how many terms this part expands to. What would mislead is refused on the way."""
    if not hasattr(node, "operator"):
        return 1
    symbol, sizes = node.operator.symbol, [_count_terms(each, option) for each in node.args]
    if symbol in ("~", "|", "."):
        raise InputError(
            f"{option} takes only covariates, such as 'x + log(z)', with no {symbol}; name the "
            "outcome with --column, and groups with --group"
        )
    count = sum(sizes)
    if symbol in ("**", "^"):
        if sizes[0] == 1:  # which formulas take for the column itself
            raise InputError(f"{option}: put a power inside I(), as in I(x**2)")
        power = str(node.args[1])
        count = sizes[0] ** min(int(power), 20) if power.isdecimal() else count
    elif symbol == ":":
        count = sizes[0] * sizes[1]
    elif symbol == "*":
        count += sizes[0] * sizes[1]
    if count > 10 * LIMITS["terms"]:
        raise InputError(f"{option} has too many terms; the most is {LIMITS['terms']}")
    return count

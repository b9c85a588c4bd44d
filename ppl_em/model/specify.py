"""From a user's options to a checked model."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypedDict, Unpack

import numpy as np

import ppl_em
from ppl_em.data.covariates import RegressionData, with_covariates
from ppl_em.data.examples import example, is_example
from ppl_em.data.formulas import OPTIONS, RegressionFormulas
from ppl_em.data.objects import as_data
from ppl_em.data.observations import Data
from ppl_em.errors import InputError
from ppl_em.limits import within_limit
from ppl_em.model.built_in import BuiltInMixture
from ppl_em.model.cells import Cells
from ppl_em.model.families import as_family, suited
from ppl_em.model.family import Family
from ppl_em.model.fixed import Fixed, read_fixed
from ppl_em.model.mixture import Mixture
from ppl_em.model.notation import Numbers, Priors, as_texts, parse_params, parse_prior
from ppl_em.model.parameters import Params
from ppl_em.model.predictor import scaling
from ppl_em.model.priors import DefaultPrior, Prior
from ppl_em.model.quantities import Definitions
from ppl_em.model.regression.family import Regression
from ppl_em.model.symbols import Symbols, in_labels, read_symbols
from ppl_em.model.weights import ConstantWeights, LogitWeights, Weighting
from ppl_em.model.words import Nouns, read_nouns
from ppl_em.model.zeros import with_zeros, zeros_first


class ModelOptions(TypedDict, total=False):
    """The keyword options that describe a model, wherever one is fitted."""

    family: str | Family | None  # by default, the one that the data were read for
    covariance: str | None  # of several Normal columns: "full", "tied", "diag" or "spherical"
    prior: Priors | None  # "p=Beta(2,2)", or several such
    start: Numbers | None  # K − 1 weights, then the component parameters
    fix: Fixed  # "rate[1]=0", or several such; with no value, the start's is fixed
    symbols: Symbols | None  # "π,p,q": what to call each value of a start
    words: Nouns | None  # "heads=boy,trial=family": the nouns for sentences, axes and tables
    quantity: Definitions | None  # "gap=p[2]-p[1]", or several such
    varying: str | None  # covariates with a coefficient for each component, as in "x + log(z)"
    shared: str | None  # covariates with one coefficient for all components
    weights_by: str | None  # covariates of the weights
    zero_inflated: bool | None  # one more component, listed first, that always gives 0
    group: str | None  # the column that names the rows which share one hidden component
    drop_missing: bool | None  # leave out the rows that lack the outcome, a covariate or the group


@dataclass(frozen=True, eq=False)
class Model:
    """A mixture together with the data that it is to explain."""

    data: Data
    mixture: Mixture
    start: Params | None = None

    @cached_property
    def cells(self) -> Cells:
        return self.mixture.cells(self.data)

    def with_strength(self, strength: float) -> Model:
        """The same model under the family's own prior of this strength."""
        return self.with_prior(self.mixture.default_prior(self.cells, strength))

    @cached_property
    def symmetric(self) -> Model:
        """As `Mixture.symmetric`."""
        if len(self.mixture.exchangeable) == 1:
            return self
        return replace(self, mixture=self.mixture.symmetric(self.cells))

    def with_quantities(self, given: Definitions | None) -> Model:
        symbols, parts = self.mixture.symbols, (x.partition("=") for x in as_texts(given))
        definitions = tuple(name + sign + in_labels(x, symbols) for name, sign, x in parts)
        if not definitions:
            return self
        mixture = replace(self.mixture, definitions=definitions)
        # This reads the definitions, so a fault shows now and not after the fit.
        if both := {each.name for each in mixture.derived} & {*symbols.values()}:
            raise InputError(f"{min(both)} is both a symbol and a quantity; rename one")
        return replace(self, mixture=mixture)

    def with_prior(self, prior: Prior) -> Model:
        return replace(self, mixture=replace(self.mixture, prior=prior))

    def in_words(self, given: Nouns | None) -> Model:
        family = _renamed(self.mixture.family, given)
        return replace(self, mixture=replace(self.mixture, family=family))


def specify(data: Any, components: int | None = None, **options: Unpack[ModelOptions]) -> Model:
    """Check the options against the data. K defaults to what the start or labels imply, or 2."""
    if unknown := options.keys() - ModelOptions.__annotations__.keys():
        raise TypeError(f"unexpected option {min(unknown)!r}")
    if _is_written(data):
        raise InputError(
            "this needs data and a family; a PyMC model can be given to compare, assess and fit_em"
        )
    if is_example(data):
        data = example(data)
    chosen, formulas = options.get("family"), RegressionFormulas.among(options)
    chosen = None if chosen is None else as_family(chosen).plain_family
    roles = formulas.roles if formulas and not isinstance(data, Data) else None
    data = as_data(data, chosen, columns=roles, drop_missing=options.get("drop_missing"))
    family = as_family(chosen or data.source.family or data.layout)
    family = suited(family, len(data.columns), data.answers, options.get("covariance"))
    data = with_covariates(data, formulas) if formulas else data
    family = family.checked(data)
    weighting: Weighting = ConstantWeights()
    if isinstance(data, RegressionData):
        family, weighting, formulas = *_composed(family, data), data.formulas

    # An example brings nouns of its own, which the user's come before.
    family = _renamed(family, options.get("words"), "" if family.words.nouns else data.source.words)

    start = options.get("start")
    if components is not None:
        components = within_limit("components", components)
    labels = data.label_names
    if zero_inflated := bool(options.get("zero_inflated")):
        labels, components = zeros_first(data.plain, family), components and components + 1
    if start is not None:
        start = parse_params(start, family, len(data.columns), components, weighting=weighting)
        components = len(start["weights"])
    names = _component_names(labels, components)
    used = data.counts > 0
    labelled = [data.label_names[i] for i in np.unique(data.labels[used]) if i >= 0]

    packing = weighting.packing(family.packing(names, data.columns))
    symbols = read_symbols(given, packing) if (given := options.get("symbols")) else {}
    to_fix = [in_labels(text, symbols) for text in as_texts(options.get("fix") or ())]
    fixed = read_fixed(to_fix, packing, start)
    if zero_inflated:
        fixed = with_zeros(fixed, family, packing)
    mixture = BuiltInMixture(
        family,
        names,
        data.columns,
        Prior(None, None),  # the default depends on the cells, which the mixture makes
        fixed,
        labelled=tuple(map(names.index, labelled)),
        symbols=symbols,
        weighting=weighting,
        formulas=formulas,
        zero_inflated=zero_inflated,
    )
    _check_fixed(mixture, start or {})
    prior: Prior = DefaultPrior(partial(_default_prior, mixture, data))
    if written := options.get("prior"):
        prior = parse_prior(written, packing, prior, mixture.factors(prior))
    start = start and weighting.completed(mixture.hold(start), mixture.cells(data))
    model = Model(data, replace(mixture, prior=prior), start)
    return model.with_quantities(options.get("quantity"))


def _default_prior(mixture: Mixture, data: Data) -> Prior:
    return mixture.default_prior(mixture.cells(data))


def _renamed(family: Family, given: Nouns | None, otherwise: str = "") -> Family:
    layout = str(family.layout)
    nouns = read_nouns(otherwise, layout, strict=False) | read_nouns(given or "", layout)
    return family.in_words(family.words.renamed(nouns)) if nouns else family


def _composed(family: Family, data: RegressionData) -> tuple[Family, Weighting]:
    """The components and the weights that the data's formulas ask for."""
    if data.terms["varying"] or data.terms["shared"]:
        family = Regression.of(family, data)
    if data.groups:
        family = family.in_words(replace(family.words, observation="group"))
    if terms := data.terms["weights_by"]:
        return family, LogitWeights(terms, scaling(data.weights_by, data.counts))
    return family, ConstantWeights()


def _check_fixed(mixture: Mixture, start: Params) -> None:
    if mixture.weighting.predictor and "weights" in mixture.fixed:
        raise InputError("with --weights-by the weights follow from weight_coef, so fix that")
    if mixture.fixed and not mixture.dimension:
        raise InputError("every parameter is fixed, so there is nothing to fit")
    for given in (start, mixture.fixed):
        if "weight_coef" in given and np.nan_to_num(given["weight_coef"][0]).any():
            raise InputError("the first component is the reference, so its weight_coef must be 0")


def _is_written(data: Any) -> bool:
    pymc = sys.modules.get("pymc")  # whoever has such a model has imported it
    return isinstance(data, (Model, pymc.Model) if pymc else Model)


def as_model(model: Any, components: int | None, options: dict[str, Any]) -> Model:
    """As `specify`, but a user's own PyMC model may stand in for the data."""
    if not _is_written(model):
        return specify(model, components, **options)
    instead = {
        "components": "its mixture sets their number",
        "family": "its mixture sets the components",
        "prior": "write the priors in the model",
        "start": "EM tries many starts, beginning from the model's initvals",
        "zero_inflated": "write a zero-inflated distribution in the model",
        "fix": "write a constant in the variable's place",
        **dict.fromkeys(OPTIONS, "write the regression in the model"),
    }
    for name, value in {"components": components, **options}.items():
        if name != "quantity" and value is not None and not (name == "fix" and not len(value)):
            advice = instead.get(name, "write that in the model")
            raise InputError(f"{name} cannot be given with a PyMC model: {advice}")
    model = model if isinstance(model, Model) else ppl_em.from_pymc(model)
    return model.with_quantities(options.get("quantity"))


def _component_names(labels: tuple[str, ...], components: int | None) -> tuple[str, ...]:
    components = components or within_limit("components", max(2, len(labels)))
    if len(labels) > components:
        raise InputError(
            f"the data name {len(labels)} components ({', '.join(labels[:5])}), "
            f"more than the {components} to be fitted"
        )
    numbers = tuple(str(k + 1) for k in range(components))
    if set(labels) <= set(numbers):
        return numbers
    others = (f"other {k + 1}" for k in range(2 * components) if f"other {k + 1}" not in labels)
    return (*labels, *others)[:components]

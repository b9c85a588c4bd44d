"""From a plain family and data with covariates, the family of the regression."""

from dataclasses import replace

import numpy as np

from ppl_em.data.covariates import RegressionData
from ppl_em.errors import InputError
from ppl_em.model.family import Family
from ppl_em.model.regression import dispatch  # noqa: F401 (it registers its functions)
from ppl_em.model.regression.family import Regression
from ppl_em.model.regression.glm import GLMS
from ppl_em.model.regression.newton import scaling


def regression_family(plain: Family, data: RegressionData) -> Regression:
    component, words, terms = plain, plain.words, data.terms
    if terms["varying"] or terms["shared"]:
        if type(plain) not in GLMS:
            raise InputError(
                "--varying and --shared need one binomial, Poisson or Normal outcome; for other "
                "data, --weights-by lets covariates predict the component"
            )
        counts, unit = data.distinct_counts, 1.0
        if plain.parameters[1:]:
            unit = float(scaling(data.distinct_rows[:, :1], counts)[1, 1])
            if not np.ptp(data.distinct_rows[counts > 0, 0]):
                raise InputError(
                    f"every value is {data.distinct_rows[0, 0]:g}, so there is no spread to fit"
                )
        design = scaling(data.distinct_rows[:, len(data.columns) :], counts)
        component = GLMS[type(plain)](plain, terms["varying"], terms["shared"], design, unit)
        overall = f"{words.overall.removeprefix('overall ')} at the average covariates"
        words = replace(words, component="component", observation="row", overall=overall)
    return Regression(
        component=component,
        weights_by=terms["weights_by"],
        scaling=scaling(data.weights_by, data.counts),
        words=replace(words, observation="group") if data.groups else words,
        name=plain.name,
    )

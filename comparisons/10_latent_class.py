# %% [markdown]
# # 10. Latent classes: seven pathologists
#
# Seven pathologists each judged 118 slides for carcinoma (Agresti, *Categorical Data Analysis*,
# 2002). Nobody knows the true state of any slide.
#
# ## Question
#
# With no right answers to mark them against, can we learn how the pathologists differ?
#
# Suppose that each slide belongs to a hidden class, and that within a class the verdicts are
# independent. A class is then a row of coins, one for each pathologist:
#
# $$P(x) = \sum_k w_k \prod_j p_{kj}^{x_j} (1 - p_{kj})^{1 - x_j}.$$
#
# All agreement between pathologists is put down to the class. The M-step is that of the coins, once
# for each pathologist: expected yeses over expected verdicts.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.example("carcinoma")
choice = ppl_em.choose(data, 4, bootstrap=0, loo=False)
show(choice.table[["log_likelihood", "parameters", "bic"]].round(1))

# %% [markdown]
# Healthy and diseased are not enough: three classes have the lowest BIC. Each row below gives every
# pathologist's chance of saying "carcinoma", and the figure's classes are in the same order.

# %%
result = ppl_em.assess(data, 3)
fit = result.mle
classes = ["clearly not", "disputed", "clearly so"]
mle = pd.DataFrame(fit.params["p"], classes, data.columns)
show(mle.assign(weight=fit.weights).round(2))

# %%
show(ppl_em.figures(result)["items"])

# %% [markdown]
# On the disputed slides B, E and G mostly say yes, while C, D and F almost never do.
#
# Many of these estimates are exactly 0 or 1. They claim that a verdict is impossible because it was
# not seen in a few dozen slides. The posterior makes no such claim.

# %%
draws = ppl_em.gibbs(data, 3, start=fit.params)
posterior = pd.DataFrame(draws.params["p"].mean(axis=(0, 1)), classes, data.columns)
show(posterior.round(2))

# %% [markdown]
# ## Result
#
# Yes, as long as the verdicts are independent within a class. The pathologists differ mostly in
# where they draw the line on a group of doubtful slides. The names of the classes are our reading:
# the model cannot say who is right.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Which patterns of verdicts leave the class most in doubt? `fit.responsibilities` has a row
# for each of `data.rows`.
#
# <details><summary>Solution</summary>
#
# ```python
# doubt = data.rows.assign(sureness=fit.responsibilities.max(axis=1))
# show(doubt.nsmallest(3, "sureness").round(2))
# ```
#
# `sureness` is the chance of the likeliest class. These patterns lie between two classes. Most
# others leave no doubt at all, because so many of the estimates are 0 or 1.
#
# </details>

# %% [markdown]
# **2.** Keep only pathologists A and B, and fit two classes. A row of `data.rows` is a pattern, so
# keep its count too: `data.rows[["A", "B", "count"]]`. Count the unknowns and the patterns, then
# read what `ppl_em.assess` finds.
#
# <details><summary>Solution</summary>
#
# ```python
# pair = ppl_em.assess(data.rows[["A", "B", "count"]], 2, family="latent-class")
# show(f"There are still {pair.model.data.observations} slides.")
# show(*(finding.message for finding in pair.findings))
# ```
#
# There are five unknowns: a weight, and two chances for each class. The four patterns have chances
# that sum to one, so they give only three equations. The model is not identified.
#
# </details>

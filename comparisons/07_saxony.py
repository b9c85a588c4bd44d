# %% [markdown]
# # 7. Real data: the families of Saxony
#
# Geissler counted the boys in 6,115 families of twelve children. Take a family for a trial, a birth
# for a flip and a boy for heads.
#
# ## Question
#
# Is the chance of a boy the same in every family? If not, what can we say of how it varies?

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.example("saxony")
choice = ppl_em.choose(data, 3, bootstrap=0, loo=False)
show(choice.table[["log_likelihood", "parameters", "bic"]].round(1))

# %% [markdown]
# The BIC charges a fit for each of its parameters, and lower is better. A second coin is well worth
# its two parameters. A third is not. But coins are not the only way for families to differ. In a
# beta-binomial, each family has a chance of its own, drawn from one smooth curve.

# %%
show(f"The {choice.rival.name} has a BIC of {choice.rival.bic:.1f}.")

# %% [markdown]
# That is lower than any in the table. Keep it in mind as you read the two-coin model, fitted three
# ways.

# %%
result = ppl_em.compare(data, bootstrap=0)
table = result.summary()
show(table[["mle", "mle_lower", "mle_upper", "map", "mean", "lower", "upper"]].round(3))

# %%
show(ppl_em.figures(result)["predictions"])

# %% [markdown]
# In the table, the overall chance of a boy is known closely, and the weight of the first coin is
# not. The next map shows why: along a ridge, many pairs of coins fit almost equally well.

# %%
lesson = ppl_em.lesson(result)
show(lesson.landscape())

# %% [markdown]
# The same ridge makes EM slow. Twelve births say little about a family's coin, so the bound is far
# more curved than the likelihood, and each step is short. The caption counts the steps until
# a millionth is left to gain, and the lines run on beyond that.

# %%
show(lesson.race(steps=5_000))

# %% [markdown]
# A rule that stops when a step gains little then mistakes slow for finished.

# %%
hasty = ppl_em.fit_em(data, start=[0.5, 0.4, 0.6], stop="gain", tolerance=1e-3)
show(pd.DataFrame({"stopped at a gain of 0.001": hasty.summary(), "MLE": table["mle"]}).round(3))

# %% [markdown]
# ## Result
#
# The families vary more than one coin allows. That does not show two *kinds* of family: a chance
# that varies smoothly has the lower BIC, and births that depend on each other could look the same.
# The mean and the spread are well determined, and the split into two coins is not.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** For each draw in `result.draws.params`, compute the spread between families,
# $\sqrt{w (1 - w)} \, |p - q|$. How well is it known, beside $w$?
#
# <details><summary>Solution</summary>
#
# ```python
# w, p = result.draws.params["weights"][..., 0].ravel(), result.draws.params["p"].reshape(-1, 2)
# drawn = pd.DataFrame({"w": w, "spread": (w * (1 - w)) ** 0.5 * abs(p[:, 0] - p[:, 1])})
# show(drawn.quantile([0.025, 0.5, 0.975]).round(3))
# ```
#
# Far better. Along the ridge, the weight and the coins change together in just the way that keeps
# the mean and the spread.
#
# </details>

# %% [markdown]
# **2.** How small must `tolerance` be for the hasty fit to get the weight within 0.005 of the MLE?
# Try powers of ten.
#
# <details><summary>Solution</summary>
#
# ```python
# for power in range(3, 10):
#     tried = ppl_em.fit_em(data, start=[0.5, 0.4, 0.6], stop="gain", tolerance=10.0**-power)
#     if abs(tried.weights[0] - table.loc["weights[1]", "mle"]) < 0.005:
#         show(f"A tolerance of {10.0**-power:g} is enough, after {tried.steps:,} steps.")
#         break
# ```
#
# </details>

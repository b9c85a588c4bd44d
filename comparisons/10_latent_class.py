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

data = ppl_em.example("carcinoma")
assert data.observations == 118 and len(data.columns) == 7
choice = ppl_em.choose(data, 4, bootstrap=0, loo=False)
assert choice.best == 3
choice.table[["log_likelihood", "parameters", "bic"]].round(1)

# %% [markdown]
# Healthy and diseased are not enough: the data ask for three classes. Each row below gives every
# pathologist's chance of saying "carcinoma".

# %%
result = ppl_em.assess(data, 3)
fit = result.mle
classes = ["clearly not", "disputed", "clearly so"]
mle = pd.DataFrame(fit.params["p"], classes, data.columns)
assert (mle.loc["disputed", ["B", "E", "G"]] > 0.6).all()
assert (mle.loc["disputed", ["C", "D", "F"]] < 0.1).all()
mle.assign(weight=fit.weights).round(2)

# %%
ppl_em.figures(result)["items"]

# %% [markdown]
# On the disputed slides B, E and G mostly say yes, while C, D and F almost never do.
#
# Many of these estimates are exactly 0 or 1. They claim that a verdict is impossible because it was
# not seen in a few dozen slides. The posterior makes no such claim.

# %%
draws = ppl_em.gibbs(data, 3, start=fit.params)
posterior = pd.DataFrame(draws.params["p"].mean(axis=(0, 1)), classes, data.columns)
assert mle.isin([0, 1]).to_numpy().sum() >= 10
assert ((posterior > 0.01) & (posterior < 0.99)).all(axis=None)
posterior.round(2)

# %% [markdown]
# ## Result
#
# Yes, as long as the verdicts are independent within a class. The pathologists differ mostly in
# where they draw the line on a group of doubtful slides. The names of the classes are our reading:
# the model cannot say who is right.
#
# ## Exercise
#
# 1. Which patterns of verdicts leave the class most in doubt? See `fit.responsibilities`.
# 2. Keep only two pathologists and fit two classes. Count the unknowns and the patterns, then read
#    what `ppl_em.assess` finds.

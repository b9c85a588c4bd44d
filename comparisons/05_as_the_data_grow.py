# %% [markdown]
# # 5. MLE, MAP and posterior as the data grow
#
# One model gives three answers.
#
# - The **MLE** is the peak of the likelihood.
# - The **MAP** is the peak of the likelihood times the prior. EM finds it too: a Beta$(a, b)$ prior
#   adds $a - 1$ heads and $b - 1$ tails to each coin in the M-step.
# - The **posterior** is that whole product, scaled to be a distribution. Its mean is an average
#   over every explanation, not the best one.
#
# ## Question
#
# When does it matter which of the three we report?
#
# ## One experiment, stopped at five sizes
#
# The true coins are 0.3 and 0.7, and the prior leans towards fair coins. `sweep` shuffles the
# trials, and fits more and more of them.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

trials = ppl_em.simulate([0.4, 0.3, 0.7], 1280, flips=10).rows
prior = "p=Beta(5,5)"

growing = ppl_em.sweep(trials, over="trials", values=[5, 20, 80, 320, 1280], prior=prior)
table = growing.summary().xs("p[2]", level="quantity")[["mle", "map", "mean", "lower", "upper"]]
show("The higher coin's chance of heads:", table.round(3))

# %%
show(growing.figure())

# %% [markdown]
# The first five trials do not even show that there are two coins. After that the band narrows about
# like $1/\sqrt{n}$. The prior is worth a fixed number of flips, so the gaps between the three lines
# shrink about like $1/n$, which is faster.

# %%
answers = table[["mle", "map", "mean"]]
gap = answers.max(axis=1) - answers.min(axis=1)
width = table["upper"] - table["lower"]
show(pd.DataFrame({"largest gap": gap, "width of the interval": width}).round(4))

# %% [markdown]
# ## Result
#
# The choice matters when the data are few. With plenty of data, and a model that they identify,
# the three agree to within a small part of their uncertainty. A peak needs an interval added to
# it; the posterior brings its own.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Fit five other trials, `trials[:5]`, under the flat prior `p=Beta(1,1)`. Which two answers
# now coincide, and why does the third not?
#
# <details><summary>Solution</summary>
#
# ```python
# flat = ppl_em.compare(trials[:5], prior="p=Beta(1,1)", bootstrap=0).summary()
# show(flat[["mle", "map", "mean"]].round(3))
# ```
#
# A flat prior leaves the peak where it was, so the MAP is the MLE. The mean is an average, and the
# posterior is not symmetric about its peak.
#
# </details>

# %% [markdown]
# **2.** Simulate the 1,280 trials with `flips=1`, and compare the three answers under the lesson's
# prior. Do they agree? [Lesson 1](01_three_coins.py) says why.
#
# <details><summary>Solution</summary>
#
# ```python
# single = ppl_em.simulate([0.4, 0.3, 0.7], 1280, flips=1)
# ridge = ppl_em.compare(single, prior=prior, bootstrap=0).summary()
# show(ridge[["mle", "map", "mean", "lower", "upper"]].round(3))
# ```
#
# Only on `overall`. Single flips do not identify the rest, so the start decides the MLE, and the
# prior decides the other two.
#
# </details>

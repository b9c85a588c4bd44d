# %% [markdown]
# # 2. Three flips, step by step
#
# Now the chosen coin is flipped three times, so that flips of one trial say something about each
# other. We see HHH, HTH and HHT.
#
# ## Question
#
# What exactly do the E-step and the M-step do?
#
# ## One step by hand
#
# If we knew each trial's coin, we would count: a coin's chance of heads would be its heads over
# its flips. We do not, so the **E-step** splits each trial between the coins by Bayes' rule. The
# **M-step** then counts as before, with the fractions.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.example("three-flips")
step = ppl_em.worked_step(data, start=[0.5, 0.8, 0.4], symbols="w,p,q")
show(step)

# %% [markdown]
# Carry on, and both coins arrive at $7/9$, the share of heads in all nine flips. One coin explains
# these trials as well as two, and the weight is then whatever the start left behind.

# %%
fit = ppl_em.fit_em(data, start=[0.5, 0.8, 0.4])
show(fit)

# %% [markdown]
# ## Two coins that do differ
#
# Do and Batzoglou (*Nature Biotechnology* 26, 2008) take five trials of ten flips, and hold the
# weights at one half. They print $(0.71, 0.58)$ after one step, and $(0.80, 0.52)$ after ten.

# %%
primer = ppl_em.coins([5, 9, 8, 4, 7], flips=10)
trace = ppl_em.fit_em(primer, start=[0.5, 0.6, 0.5], fix="weights", steps=10).trace

rows = [[*each.params["p"], each.log_likelihood] for each in trace]
show(pd.DataFrame(rows, columns=["p", "q", "log-likelihood"]).round(4))

# %% [markdown]
# Told which coin made each trial, we would only count: 24 heads in 30 flips, and 9 in 20.

# %%
known = pd.DataFrame({"heads": [5, 9, 8, 4, 7], "flips": 10, "component": list("BAABA")})
counted = ppl_em.fit_em(known, fix="weights")
show(counted)

# %% [markdown]
# ## Result
#
# EM is counting with fractional counts. The E-step makes the fractions from the parameters, and the
# M-step makes the parameters from the fractions.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Work the second step for HHH, HTH, HHT on paper, to three decimals. The command
# `ppl-em step three-flips --start 0.5,0.8,0.4 --step 2 --no-answers` prints a form to fill in. Then
# give `ppl_em.check(data, rows)` your rows of $w$, $p$ and $q$, the start first.
#
# <details><summary>Solution</summary>
#
# ```python
# rows = [[0.5, 0.8, 0.4], [0.677, 0.813, 0.705], [0.680, 0.791, 0.749]]
# marking = ppl_em.check(data, rows)
# show(marking)
# ```
#
# Change a number, and `print(marking.details())` shows the working of that step.
#
# </details>

# %% [markdown]
# **2.** In Do and Batzoglou's trials, the second coin came out higher with hidden labels than with
# known ones. Which trials lent it their heads? See `trace[10].responsibilities`.
#
# <details><summary>Solution</summary>
#
# ```python
# shares = known.assign(second_coin=trace[10].responsibilities[:, 1])
# show(shares.round(2))
# ```
#
# Mostly the trial with 7 heads. It came from coin A, but the second coin explains it fairly well,
# and so takes a large share of it.
#
# </details>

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
import numpy as np
import pandas as pd

import ppl_em

data = ppl_em.example("three-flips")
step = ppl_em.worked_step(data, start=[0.5, 0.8, 0.4])
assert np.allclose(step.after["weights"][0], 128 / 189)
assert np.allclose(step.after["p"], [13 / 16, 43 / 61])
step

# %% [markdown]
# Carry on, and both coins arrive at $7/9$, the share of heads in all nine flips. One coin explains
# these trials as well as two, and the weight is then whatever the start left behind.

# %%
fit = ppl_em.fit_em(data, start=[0.5, 0.8, 0.4])
assert np.allclose(fit.params["p"], 7 / 9)
fit

# %% [markdown]
# ## Two coins that do differ
#
# Do and Batzoglou (*Nature Biotechnology* 26, 2008) take five trials of ten flips, and hold the
# weights at one half. Their first step gives $(0.71, 0.58)$ and their tenth $(0.80, 0.52)$.

# %%
primer = ppl_em.coins([5, 9, 8, 4, 7], flips=10)
trace = ppl_em.fit_em(primer, start=[0.5, 0.6, 0.5], fix="weights", steps=10).trace
assert np.allclose(trace[1].params["p"].round(2), [0.71, 0.58])
assert np.allclose(trace[10].params["p"].round(2), [0.80, 0.52])

rows = [[*each.params["p"], each.log_likelihood] for each in trace]
pd.DataFrame(rows, columns=["p", "q", "log-likelihood"]).round(4)

# %% [markdown]
# Told which coin made each trial, we would only count, and find $(0.80, 0.45)$.

# %%
known = pd.DataFrame({"heads": [5, 9, 8, 4, 7], "flips": 10, "component": list("BAABA")})
counted = ppl_em.fit_em(known, fix="weights")
assert np.allclose(counted.params["p"], [24 / 30, 9 / 20])
counted

# %% [markdown]
# ## Result
#
# EM is counting with fractional counts. The E-step makes the fractions from the parameters, and the
# M-step makes the parameters from the fractions.
#
# ## Exercise
#
# 1. Work the second step for HHH, HTH, HHT on paper. The command
#    `ppl-em step three-flips --start 0.5,0.8,0.4 --step 2 --no-answers` prints the form to fill
#    in, and without `--no-answers` it prints the key.
# 2. With hidden labels the second coin came out higher than with known ones. Which trials lent it
#    their heads?

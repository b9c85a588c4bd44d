# %% [markdown]
# # 1. Three coins, one flip
#
# Someone flips a coin behind a screen. If it lands heads, which has chance $w$, they flip a second
# coin, whose chance of heads is $p$. Otherwise they flip a third, with chance $q$. We are told only
# how the last flip fell. These ten results are from Li Hang's *Statistical Learning Methods*,
# example 9.1.
#
# ## Question
#
# Can ten such flips, or ten million, tell us $w$, $p$ and $q$?
#
# ## EM from four starts
#
# EM guesses which coin made each flip, refits the coins to its guesses, and repeats. A start is
# written $(w, p, q)$.

# %%
import numpy as np
import pandas as pd

import ppl_em

data = ppl_em.coins([1, 1, 0, 1, 0, 0, 1, 0, 1, 1], flips=1)
starts = ["0.5, 0.5, 0.5", "0.5, 0.6, 0.5", "0.4, 0.6, 0.7", "0.46, 0.55, 0.67"]
fits = {start: ppl_em.fit_em(data, start=start, steps=100) for start in starts}

ends = pd.DataFrame({start: fit.summary() for start, fit in fits.items()}).T
ends["log-likelihood"] = [fit.log_likelihood for fit in fits.values()]
ends["steps"] = [fit.steps for fit in fits.values()]
ends.round(4)

# %% [markdown]
# Four starts give four answers, each after one step, and none fits better than another. The reason
# is that a flip is heads with chance
#
# $$\theta = w p + (1 - w) q,$$
#
# so the likelihood $\theta^6 (1 - \theta)^4$ sees the three parameters only through that one
# number. Every $(w, p, q)$ with $\theta = 0.6$ is a maximum.

# %%
assert (ends["steps"] == 1).all()
assert np.allclose(ends["overall"], 0.6)
assert np.allclose(ends["log-likelihood"], 6 * np.log(0.6) + 4 * np.log(0.4))

# %% [markdown]
# ## What the posterior says
#
# EM picks one of the maxima. The posterior spreads itself over all of them.

# %%
result = ppl_em.compare(data, bootstrap=0)
assert "not_identified" in [finding.code for finding in result.findings]
ppl_em.lesson(result).landscape()

# %%
result.summary()[["mle", "mean", "lower", "upper", "exact_mean"]].round(3)

# %% [markdown]
# ## Result
#
# No. Single flips reveal the overall chance of heads and nothing else, however many there are. The
# model is *not identified*. EM converges all the same, and its answer only repeats its start back
# to us. The posterior's wide intervals are the honest report.
#
# ## Exercise
#
# 1. Show that one EM step from any start inside the cube gives $\theta = 0.6$.
# 2. Repeat the ten flips a thousand times over. Which rows of the last table get narrow, and which
#    stay wide?

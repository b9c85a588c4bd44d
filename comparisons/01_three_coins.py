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
# written $(w, p, q)$. In the tables, `weights[1]` is $w$ and `weights[2]` is $1 - w$; `p[1]` is $p$
# and `p[2]` is $q$; and `overall` is the chance that a flip lands heads.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.coins([1, 1, 0, 1, 0, 0, 1, 0, 1, 1], flips=1)
starts = ["0.5, 0.5, 0.5", "0.5, 0.6, 0.5", "0.4, 0.6, 0.7", "0.46, 0.55, 0.67"]
fits = {start: ppl_em.fit_em(data, start=start, steps=100) for start in starts}

ends = pd.DataFrame({start: fit.summary() for start, fit in fits.items()}).T
ends["log-likelihood"] = [fit.log_likelihood for fit in fits.values()]
ends["steps"] = [fit.steps for fit in fits.values()]
show(ends.round(4))

# %% [markdown]
# Four starts give four answers, each after one step, and none fits better than another. The reason
# is that a flip is heads with chance
#
# $$\theta = w p + (1 - w) q,$$
#
# so the likelihood $\theta^6 (1 - \theta)^4$ sees the three parameters only through that one
# number. Every $(w, p, q)$ with $\theta = 0.6$ is a maximum.

# %% [markdown]
# ## What the posterior says
#
# EM picks one of the maxima. The posterior spreads itself over all of them. In the table,
# `mean` is the posterior mean, and `lower` to `upper` holds 95% of the posterior. The two coins
# are sorted there, so that $p$ is the lower one.

# %%
result = ppl_em.compare(data, bootstrap=0)
show(ppl_em.lesson(result).landscape())

# %%
table = result.summary()[["mle", "mean", "lower", "upper"]]
show(table.round(3))

# %% [markdown]
# ## Result
#
# No. Single flips reveal the overall chance of heads and nothing else, however many there are. The
# model is *not identified*. EM converges all the same, but the start decides which answer it
# gives. The posterior's wide intervals are the honest report.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Show that one EM step from any start inside the cube gives $\theta = 0.6$.
#
# <details><summary>Solution</summary>
#
# Let the first coin's shares of the ten flips add up to $N$, and its shares of the six heads to
# $H$. The M-step sets $w = N / 10$, $p = H / N$ and $q = (6 - H) / (10 - N)$. So
# $w p + (1 - w) q = H / 10 + (6 - H) / 10 = 0.6$, whatever the shares were.
#
# </details>

# %% [markdown]
# **2.** Repeat the ten flips a thousand times over, and make the last table again. Which rows get
# narrow, and which stay wide?
#
# <details><summary>Solution</summary>
#
# ```python
# many = ppl_em.coins([1, 1, 0, 1, 0, 0, 1, 0, 1, 1] * 1000, flips=1)
# again = ppl_em.compare(many, bootstrap=0).summary()[["mle", "mean", "lower", "upper"]]
# show(again.round(3))
# ```
#
# Only `overall` gets narrow. The weights stay wide. Each coin stays wide too, though one must now
# lie below the overall chance and the other above it.
#
# </details>

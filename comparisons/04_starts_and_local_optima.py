# %% [markdown]
# # 4. Starts and local optima
#
# Nine trials of twenty flips fall into three clumps: low, middling and high. We fit two coins, so
# the middle clump must join one of the others.
#
# ## Question
#
# EM always climbs. Does it always reach the top?

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.coins([2, 3, 2, 10, 11, 10, 10, 18, 19], flips=20)
starts = {
    "low": [0.5, 0.1, 0.6],
    "low, mirrored": [0.5, 0.6, 0.1],
    "high": [0.5, 0.4, 0.9],
    "equal coins": [0.5, 0.3, 0.3],
}
fits = {name: ppl_em.fit_em(data, start=start) for name, start in starts.items()}
ends = pd.DataFrame({name: fit.summary() for name, fit in fits.items()}).T
ends["log-likelihood"] = [fit.log_likelihood for fit in fits.values()]
show(ends.round(3))

# %% [markdown]
# All four runs converged, to three kinds of place.
#
# - **The top**, in the first row, and its mirror image: the same fit, with the names swapped.
# - **A lower peak**, in the third row, where the middle clump has joined the low one.
# - **A saddle.** Equal coins get the same share of every trial, so the M-step makes them equal
#   again, for ever.

# %%
best = ppl_em.fit_em(data)
lesson = ppl_em.lesson(best)
show(lesson.landscape())

# %% [markdown]
# Try it. Find two neighbouring rings that lead to different peaks.

# %%
show(lesson.explorer())

# %% [markdown]
# ## Result
#
# No: EM reaches the top of the hill that it starts on. The remedy is many starts, spread over the
# data, which is what `fit_em` does when it is given none. It keeps every peak that it meets.

# %%
for optimum in best.optima:
    p, q = optimum.params["p"]
    show(f"{optimum.starts} starts reach {optimum.objective:.3f}, with coins {p:.3f} and {q:.3f}.")

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Start the coins at 0.3 and 0.3001, with equal weights. How many steps pass before they are
# 0.1 apart? Use `steps=50` and read `trace`.
#
# <details><summary>Solution</summary>
#
# ```python
# trace = ppl_em.fit_em(data, start=[0.5, 0.3, 0.3001], steps=50).trace
# gaps = [abs(step.params["p"][1] - step.params["p"][0]) for step in trace]
# left = next(number for number, gap in enumerate(gaps) if gap > 0.1)
# show(f"After {left} steps. At first, each makes the gap {gaps[2] / gaps[1]:.1f} times as wide.")
# ```
#
# A saddle holds only a start that is exactly on it.
#
# </details>

# %% [markdown]
# **2.** Fit three coins. How many different peaks are left, and how do they compare?
#
# <details><summary>Solution</summary>
#
# ```python
# three = ppl_em.fit_em(data, 3)
# peaks = [[each.starts, each.objective, *each.params["p"]] for each in three.optima]
# show(pd.DataFrame(peaks, columns=["starts", "log-likelihood", "p[1]", "p[2]", "p[3]"]).round(3))
# ```
#
# The best gives each clump its own coin. Any other is a fit of two coins, in which the third is
# wasted.
#
# </details>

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
import numpy as np
import pandas as pd

import ppl_em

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
assert all(fit.converged for fit in fits.values())
ends.round(3)

# %% [markdown]
# All four runs converged, to three kinds of place.
#
# - **The top**, at $-30.848$, and its mirror image: the same fit, with the coins' names swapped.
# - **A lower peak**, at $-31.243$, where the middle clump has joined the low one.
# - **A saddle.** Equal coins get the same share of every trial, so the M-step makes them equal
#   again, for ever.

# %%
assert np.allclose(ends["log-likelihood"][:3], [-30.848, -30.848, -31.243], atol=5e-4)
assert np.isclose(ends.loc["equal coins", "p[1]"], ends.loc["equal coins", "p[2]"])

best = ppl_em.fit_em(data)
lesson = ppl_em.lesson(best)
lesson.landscape()

# %% [markdown]
# Try it. Find two neighbouring rings that lead to different peaks.

# %%
lesson.explorer()

# %% [markdown]
# ## Result
#
# No: EM reaches the top of the hill that it starts on. The remedy is many starts, spread over the
# data, which is what `fit_em` does when it is given none. It keeps every peak that it meets.

# %%
assert np.isclose(best.log_likelihood, ends["log-likelihood"].max())
for optimum in best.optima:
    print(f"{optimum.starts} starts reach {optimum.objective:.3f}: p = {optimum.params['p']}")

# %% [markdown]
# ## Exercise
#
# 1. Start the coins at 0.3 and 0.3001. How many steps does EM spend near the saddle? Use `steps=50`
#    and read `trace`.
# 2. Fit three coins. How many different peaks are left?

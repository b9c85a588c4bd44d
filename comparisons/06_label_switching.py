# %% [markdown]
# # 6. Gibbs sampling and label switching
#
# Two changes turn EM into a sampler of the posterior.
#
# | | EM | Gibbs |
# |---|---|---|
# | labels | shares each trial out, by $r_{ik}$ | draws its coin, with chances $r_{ik}$ |
# | parameters | takes the best, $H_k / (H_k + T_k)$ | draws from Beta$(1 + H_k, 1 + T_k)$ |
#
# Here $H_k$ and $T_k$ are the heads and tails given to coin $k$, and the prior is flat.

# %%
import numpy as np
import pandas as pd

import ppl_em

data = ppl_em.example("do-batzoglou")
fit = ppl_em.fit_em(data)
ppl_em.lesson(fit).gibbs()

# %% [markdown]
# ## Question
#
# What is the posterior mean of the first coin's chance of heads?
#
# Nothing in the model says which coin is first. Swap their names, and neither the likelihood nor
# the prior changes. A sampler that explores well therefore visits both namings equally often.

# %%
draws = ppl_em.gibbs(data, draws=4_000)
as_drawn = draws.unsorted["p"].mean(axis=(0, 1))
assert abs(as_drawn[0] - as_drawn[1]) < 0.05
print(f"The coins' means as drawn: {as_drawn.round(2)}")
print(f"Draws in which the first coin is the higher: {draws.switched:.0%}")

# %% [markdown]
# The two means are alike, and would be for any data. We must say what we mean by first: let it be
# the coin with the lower chance. Sort each draw, and carry the weights along with their coins.
#
# Data this small have an exact posterior, to hold both Gibbs and PyMC's model under NUTS against.

# %%
mixture = fit.model.mixture
means = pd.DataFrame(
    {
        "Gibbs": mixture.measure(draws.params).mean(axis=(0, 1)),
        "NUTS": mixture.measure(ppl_em.sample(data, draws=2_000).params).mean(axis=(0, 1)),
        "exact": ppl_em.exact_posterior(data).mean,
    },
    index=mixture.quantities,
)
assert np.allclose(means[["Gibbs", "NUTS"]], means[["exact"]], atol=0.03)
means.round(3)

# %% [markdown]
# Sorting has its price: it separates coins that do not differ. For HHH, HTH, HHT the best fit is
# one coin at $7/9$, yet the sorted means are 0.51 and 0.79.

# %%
_, _, lower, higher, _ = ppl_em.exact_posterior(ppl_em.example("three-flips")).mean
assert np.allclose([lower, higher], [0.51, 0.79], atol=0.005)

# %% [markdown]
# ## Result
#
# The question has no useful answer until "first" is defined. Sorted draws describe the lower coin
# and the higher coin. They are no evidence that there are two.
#
# ## Exercise
#
# 1. Sort two independent uniform numbers. What are their means? That gap is there before any data.
# 2. Sample heads 1, 2, 2, 3, 8, 9, 9, 8 of 10. Why do the labels now seldom switch, although the
#    posterior is as symmetric as ever?

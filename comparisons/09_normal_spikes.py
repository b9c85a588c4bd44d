# %% [markdown]
# # 9. Normal mixtures: spikes, and how a prior cures them
#
# A Normal component has a mean $\mu_k$ and a standard deviation $\sigma_k$. The M-step sets them to
# the mean and the standard deviation of the component's share of the data.
#
# ## Question
#
# Is a higher likelihood always a better fit?
#
# Take the velocities of 82 galaxies. Centre one of three components on the fastest galaxy, and
# make it narrower and narrower.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

import ppl_em
from ppl_em import show

data = ppl_em.example("galaxies")
sound = ppl_em.fit_em(data, 3)


def spike(width: float) -> dict[str, list[float]]:
    fastest = data.values.max()
    return {"weights": [0.09, 0.9, 0.01], "mu": [9.7, 21.7, fastest], "sigma": [0.4, 2.8, width]}


widths = [1e-1, 1e-4, 1e-8, 1e-16, 1e-32]
heights = [ppl_em.fit_em(data, start=spike(width), steps=0).log_likelihood for width in widths]
show(f"The sound fit has the log-likelihood {sound.log_likelihood:.1f}.")
show(pd.DataFrame({"sigma": map(str, widths), "log-likelihood": np.round(heights, 1)}))

# %%
velocity = np.linspace(5, 38, 3_000)
about = "The velocities under two fits: one with three humps, one with a spike on the last galaxy"
_, axes = plt.subplots(figsize=(7, 2.8), label=about)
axes.hist(data.values, 40, weights=data.counts, density=True, color="#c3cad1")
for params, colour, name in [(sound.params, "#0072b2", "sound"), (spike(0.02), "#882255", "spike")]:
    density = norm.pdf(velocity[:, None], params["mu"], params["sigma"]) @ params["weights"]
    axes.plot(velocity, density, color=colour, label=name)
axes.set(xlabel="velocity, 1000 km/s", ylabel="density")
_ = axes.legend(frameon=False)

# %% [markdown]
# That galaxy's density is proportional to $1/\sigma$, while the wide components look after all the
# others. So the likelihood has no maximum at all, and EM, started near such a spike, runs into it.

# %%
trapped = ppl_em.fit_em(data, start=spike(0.1))
show(f"EM stops as {trapped.stop!r}.")

# %% [markdown]
# ## The cure
#
# Let $N_k$ be the component's share of the observations, and $S_k$ its sum of squares. With one
# galaxy, $S_k = 0$, and the update $\sigma_k^2 = S_k / N_k$ is zero. An inverse-gamma prior on the
# variance, with shape $a$ and scale $b$, changes the update to about
#
# $$\sigma_k^2 = \frac{S_k + 2 b}{N_k + 2 a + 2}.$$
#
# The prior brings some squares of its own, so the top of the fraction cannot vanish. (A weak prior
# on the mean adds a little more.)

# %%
prior = "mu, sigma = NormalInverseGamma(20, 0.001, 1, 0.5)"  # mean, its strength, a, b
cured = ppl_em.fit_em(data, start=spike(0.1), prior=prior)
best = ppl_em.fit_em(data, 3, prior=prior)

columns = {"MAP from the spike": cured, "MAP from many starts": best, "sound MLE": sound}
show(pd.DataFrame({name: fit.summary() for name, fit in columns.items()}).round(3))

# %% [markdown]
# ## Result
#
# No. For Normal mixtures the highest likelihoods belong to useless fits, and "the MLE" means the
# best peak that is not a spike. `fit_em` sets spikes aside and says so. A prior removes them, and
# changes the well-supported components little.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Fit the values 0, 0, 0, 4, 5, 6, 7 with `ppl_em.assess(values, family="normal")`. Why do
# ties make matters worse? Then add the prior `mu, sigma = NormalInverseGamma(3, 0.001, 1, 0.5)`.
#
# <details><summary>Solution</summary>
#
# ```python
# values = [0, 0, 0, 4, 5, 6, 7]
# tied = ppl_em.assess(values, family="normal")
# show(tied.mle)
# belief = "mu, sigma = NormalInverseGamma(3, 0.001, 1, 0.5)"
# mended = ppl_em.fit_em(values, family="normal", prior=belief)
# show(mended)
# ```
#
# A spike on three equal values gains $1 / \sigma$ three times over, and these three also look like
# a cluster, so ordinary starts lead to it.
#
# </details>

# %% [markdown]
# **2.** Fit the galaxies with three components and `family=ppl_em.Normal(shared_variance=True)`.
# Why is there no spike, even with no prior?
#
# <details><summary>Solution</summary>
#
# ```python
# shared = ppl_em.fit_em(data, 3, family=ppl_em.Normal(shared_variance=True))
# show(shared)
# ```
#
# One $\sigma$ must serve all the galaxies. Shrinking it gains a little for those that lie on a
# mean, and loses far more for all the others.
#
# </details>

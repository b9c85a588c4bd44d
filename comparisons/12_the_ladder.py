# %% [markdown]
# # 12. The ladder of methods, and when variational Bayes will do
#
# A mixture has two kinds of unknown: the hidden labels, and the parameters. A method may take the
# best value of each, or average over it. Each rung of this ladder changes one such choice.
#
# ## Question
#
# What does each change do to the answer? Here are thirty trials of ten flips, from two coins that
# overlap. They are few enough for the exact posterior, so every rung can be measured.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

data = ppl_em.simulate("0.4, 0.35, 0.7", trials=30, flips=10)
result = ppl_em.compare(data, methods="all", bootstrap=0)
table = result.summary()

# %% [markdown]
# ## Maximise both: hard EM
#
# Give each trial wholly to its likeliest coin, refit the coins, and repeat. On measurements, with
# equal weights and one spread, this is k-means, as [lesson 13](13_old_faithful.py) shows. Here
# is one step.

# %%
show(ppl_em.worked_step(data, start=[0.5, 0.4, 0.6], methods="hard-em"))

# %% [markdown]
# ## Average over the labels: EM
#
# EM shares each trial between the coins. Hard EM gives the lower coin all the low trials and none
# of the high ones, which tends to push the two coins further apart than EM has them.

# %%
show(table[["hard_em", "mle"]].round(3))

# %% [markdown]
# ## Average over the parameters too, but apart: variational Bayes
#
# Variational Bayes (VB) keeps a distribution for each parameter. It takes EM's step with
# $E[\log p]$ in place of $\log p$, and a conjugate update in place of a maximum. What it climbs is
# the ELBO, a lower bound on the log evidence.

# %%
show(ppl_em.figures(result)["elbo"])

# %% [markdown]
# The posterior has two mirror images, one for each order of the coins. VB covers one, which costs
# it $\log 2$. The rest of its gap is the price of an assumption: that the labels are independent of
# the parameters. ADVI makes another. It sums the labels out, and gives the parameters independent
# Normal curves, on a scale that has no limits.
#
# ## Average over both together: Gibbs, NUTS and the exact sum
#
# Gibbs sampling draws the labels given the parameters, then the parameters given the labels. NUTS
# sums the labels out, and draws the parameters alone. Neither assumes any independence, so both
# tend to the exact posterior. Compare the standard deviations:

# %%
names = {"vb_sd": "VB", "advi_sd": "ADVI", "gibbs_sd": "Gibbs", "sd": "NUTS", "exact_sd": "exact"}
spreads = table[list(names)].rename(columns=names)
show(spreads.round(3))

# %%
share = spreads.loc["weights[1]", "VB"] / spreads.loc["weights[1]", "exact"]
show(f"Here VB's standard deviation for the weight is {share:.0%} of the exact one.")

# %% [markdown]
# ## When will VB do?
#
# VB takes about as long as EM, so it is worth knowing when its intervals can be trusted.
# Each data set here has 2,000 trials of ten flips. Beside VB's own standard deviation stands the
# one corrected by linear response, which lets the labels follow when a parameter moves.


# %%
def weight_spreads(gap, trials=2_000):
    """Of the first weight, for coins that differ by `gap`."""
    data = ppl_em.simulate([0.5, 0.5 - gap / 2, 0.5 + gap / 2], trials, flips=10)
    columns = ppl_em.fit_vb(data).columns
    return {"VB": columns["sd"][0], "corrected": columns["corrected_sd"][0]}


by_gap = pd.DataFrame({gap: weight_spreads(gap) for gap in (0.8, 0.6, 0.4, 0.3, 0.2)}).T
by_gap["ratio"] = by_gap["corrected"] / by_gap["VB"]
show(by_gap.rename_axis("gap").round(3))

# %% [markdown]
# VB's spread hardly changes. It is about what you would have if every trial's coin were known. The
# corrected spread grows as the coins become harder to tell apart.
#
# A 95% interval should hold the truth in about 95 data sets of 100. Here is how often VB's does,
# beside the Wald interval from EM.

# %%
study = ppl_em.study(
    "0.5, 0.3, 0.7",
    trials=2_000,
    separation=[0.8, 0.2],
    methods="mle,vb",
    replicates=40,
    draws=100,
    quick=True,
    jobs=1,
)
covered = study.scores.query("score == 'coverage' and quantity == 'weights'")
coverage = covered.pivot(index="separation", columns="interval", values="value")
show(coverage.rename(columns={"credible": "VB"}).rename_axis("gap").round(2))

# %% [markdown]
# In [Saxony's families](07_saxony.py) the two coins overlap almost wholly.

# %%
saxony = ppl_em.compare(ppl_em.example("saxony"), methods="posterior,vb")
real = saxony.summary().rename(columns={"mean": "nuts_mean", "sd": "nuts_sd"})
show(real[["vb_mean", "nuts_mean", "vb_sd", "vb_corrected_sd", "nuts_sd"]].round(4))

# %% [markdown]
# ## Result
#
# Maximising over the labels moves the estimates. Averaging over labels and parameters apart gives
# a spread, but too small a one. Only averaging over them together gives the posterior.
#
# VB will do where the labels are clear. Where they are not, its means can still serve, but its
# intervals are far too narrow, except for what the data fix without any labels, such as the overall
# chance of heads. To tell which case you are in, compare its spread with the corrected one. If they
# differ much, or the correction is withheld, sample.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Does hard EM's error go away with more data? Fit 100,000 trials from the same coins, whose
# chances of heads are 0.35 and 0.7.
#
# <details><summary>Solution</summary>
#
# ```python
# many = ppl_em.simulate("0.4, 0.35, 0.7", trials=100_000, flips=10)
# large = ppl_em.compare(many, methods="mle,hard-em", bootstrap=0).summary()
# show(large[["hard_em", "mle"]].round(3))
# ```
#
# No. EM finds the truth, and hard EM finds something else. More trials do not make any one trial's
# coin clearer.
#
# </details>

# %% [markdown]
# **2.** Flip each coin 200 times in a trial, not ten. How far is VB's ELBO then from the log
# evidence, and why?
#
# <details><summary>Solution</summary>
#
# ```python
# clear = ppl_em.simulate("0.4, 0.35, 0.7", trials=30, flips=200)
# ends = {"ELBO": ppl_em.fit_vb(clear).extras["elbo"]}
# ends["log evidence"] = ppl_em.exact_posterior(clear).log_evidence
# show(*(f"The {name} is {value:.3f}." for name, value in ends.items()))
# ```
#
# By $\log 2$. The labels are now all but known, so VB's assumption holds. Only the cost of the
# mirror image is left.
#
# </details>

# %% [markdown]
# **3.** Do more trials cure VB? For a gap of 0.3, find the ratio of the corrected spread to VB's
# own with 2,000 trials and with 200,000.
#
# <details><summary>Solution</summary>
#
# ```python
# by_size = pd.DataFrame({n: weight_spreads(0.3, n) for n in (2_000, 200_000)}).T
# by_size["ratio"] = by_size["corrected"] / by_size["VB"]
# show(by_size.round(4))
# ```
#
# No. Both spreads shrink together. The ratio depends on the overlap, not on the number of trials.
#
# </details>

# %% [markdown]
# **4.** Run VB on the single flips of `three-coins`. What becomes of the correction?
#
# <details><summary>Solution</summary>
#
# ```python
# single = ppl_em.compare(ppl_em.example("three-coins"), methods="vb,exact").summary()
# show(single[["vb_sd", "vb_corrected_sd", "exact_sd"]].round(3))
# ```
#
# It is withheld, and shown as NaN. The model is not identified, so the posterior is a long ridge,
# and no correction made at one point can describe it.
#
# </details>

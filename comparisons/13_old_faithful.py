# %% [markdown]
# # 13. Old Faithful: from k-means to EM to Bayes
#
# For 272 eruptions of the geyser we have two numbers: how many minutes it lasted, and how many
# passed until the next. The points fall in two clouds.
#
# ## Question
#
# What does EM add to k-means, and what does the posterior add to EM?
#
# k-means gives each point to its nearest centre, then moves each centre to the mean of its points.
# That is hard EM for a mixture with equal weights and one shared, round covariance.

# %%
import matplotlib.pyplot as plt
import numpy as np

import ppl_em
from ppl_em import show

data = ppl_em.example("faithful")


def k_means(points):
    """The cloud of each point, 0 or 1."""
    one_width = ppl_em.Normal(shared_variance=True)
    options = {"covariance": "spherical", "fix": "weights", "methods": "hard-em"}
    fit = ppl_em.compare(points, family=one_width, **options).fits["hard_em"]
    return fit.responsibilities.argmax(axis=1)


by_k_means = k_means(data)
_, axes = plt.subplots(figsize=(6, 3.5), label="k-means parts the eruptions along a level line")
colours = np.where(by_k_means, "#c99700", "#882255")
axes.scatter(data.rows["eruptions"], data.rows["waiting"], s=12, c=colours)
_ = axes.set(xlabel="eruptions", ylabel="waiting", title="The clouds of k-means")

# %% [markdown]
# The border is level. k-means measures distance in raw minutes, and the waits vary far more than
# the eruptions, so it sees little else. EM with a full covariance learns each cloud's size and
# tilt, and shares each point between the clouds.

# %%
result = ppl_em.compare(data, methods="mle,gibbs", bootstrap=0)
figures = result.figures()
show(figures["ellipse_steps"])

# %%
differ = by_k_means != result.mle.responsibilities.argmax(axis=1)
show(f"k-means and EM put {differ.sum()} eruptions in different clouds:")
show(data.rows[differ])

# %% [markdown]
# EM ends with one ellipse for each cloud. The posterior has many, and their spread says how well
# the data settle each cloud's place and shape. Gibbs sampling draws them.

# %%
show(figures["ellipse_draws"])
table = result.summary()[["mle", "mle_se", "gibbs_mean", "gibbs_sd"]]
show(table.filter(regex="^(weights|mu)", axis=0).round(3))

# %% [markdown]
# ## Result
#
# k-means is EM without each cloud's weight and shape, and without the doubt about each point.
# Putting them back changes the verdict on a few points between the clouds. With this many points
# the posterior agrees with EM, and its spread with EM's standard errors.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Measure the eruptions in seconds: `data.rows * [60, 1]`. Does k-means change its mind about
# any point? Does EM, fitted with `family="normal"`?
#
# <details><summary>Solution</summary>
#
# ```python
# seconds = data.rows * [60, 1]
# moved = (k_means(seconds) != by_k_means).sum()
# soft = ppl_em.fit_em(seconds, family="normal")
# change = abs(soft.responsibilities - result.mle.responsibilities).max()
# show(f"k-means moves {moved} points. EM's responsibilities change by at most {change:.4f}.")
# ```
#
# A full covariance takes up any change of units. A round one cannot.
#
# </details>

# %% [markdown]
# **2.** Fit two components with each kind of covariance. Which has the highest log-likelihood, and
# why must it?
#
# <details><summary>Solution</summary>
#
# ```python
# import pandas as pd
#
# kinds = ["spherical", "diag", "tied", "full"]
# reached = pd.Series({x: ppl_em.fit_em(data, covariance=x).log_likelihood for x in kinds})
# show(reached.round(1).to_frame("log-likelihood"))
# ```
#
# Each of the others is a special case of `full`. `ppl-em choose faithful` charges each for its
# parameters.
#
# </details>

# %% [markdown]
# **3.** Suppose that an eruption's length is lost seven times in ten when the wait is over 75
# minutes. Blank such values in `data.rows`. Fit what is left, and then only the whole rows. Which
# fit stays near the one of all the data, and why?
#
# <details><summary>Solution</summary>
#
# ```python
# import pandas as pd
#
# lost = (data.rows["waiting"] > 75) & (np.random.default_rng(0).random(272) < 0.7)
# blanks = data.rows.assign(eruptions=data.rows["eruptions"].mask(lost))
# tables = {"nothing lost": data.rows, "every value left": blanks, "whole rows": blanks.dropna()}
# fits = {name: ppl_em.fit_em(rows, family="normal").summary() for name, rows in tables.items()}
# compared = pd.DataFrame(fits).filter(regex="^(weights|mu)", axis=0)
# show(f"{lost.sum()} lengths are lost.", compared.round(2))
# ```
#
# The fit of every value. The dropped rows all had long waits, so without them the second cloud
# loses weight, and its mean wait falls. EM keeps those waits, and treats each blank as one more
# hidden value, like a label.
#
# That works because the values are *missing at random*: the chance of a blank depends only on what
# was seen. Dropping rows is safe when they are missing *completely* at random, with a chance that
# depends on nothing. If the chance depended on the lost length itself, both fits could be wrong.
#
# </details>

# %% [markdown]
# # 11. EM or Bayes?
#
# One data set can show that EM and the posterior disagree. It cannot show which to believe, since
# either may have been lucky. So choose a truth, simulate many data sets from it, fit each by every
# method, and keep the score.
#
# ## Question
#
# A coin with $p = 0.3$ is picked four times in ten, and otherwise one with $q = 0.7$. It is flipped
# ten times. Is the posterior worth its cost with 10 such trials? With 1,000?
#
# ## A small study
#
# Take forty data sets of each size. The [Gibbs sampler](06_label_switching.py) gives the posterior,
# and its mean is the estimate.

# %%
import ppl_em
from ppl_em import show

effort = {"replicates": 40, "chains": 8, "draws": 400, "quick": True, "jobs": 1}
study = ppl_em.study("0.4, 0.3, 0.7", trials=[10, 1000], methods=["mle", "gibbs"], **effort)
seconds = study.summary()["seconds"].groupby("method").mean()
show(study, f"A fit took {seconds['mle']:.2g} seconds by EM, and {seconds['gibbs']:.2g} by Gibbs.")

# %% [markdown]
# Ten trials say little about the weights. EM follows that little all the way, while the posterior
# mean averages over all that the data allow. With a thousand trials the likelihood is a narrow
# bell, and its peak and its mean are the same place.
#
# Now the 95% intervals for a weight. Wald's is EM's estimate plus or minus two standard errors, and
# is withheld if it reaches below 0 or above 1. The credible interval is the posterior's. `coverage`
# is how often an interval that was given held the truth.

# %%
intervals = study.scores.query("quantity == 'weights' and interval in ('Wald', 'credible')")
scores = intervals.pivot(index=["trials", "interval"], columns="score", values="value")
show(scores[["withheld", "coverage", "width"]].round(2))

# %% [markdown]
# ## A prior is a bet
#
# Part of the posterior's lead is that this truth lies near the middle of the prior. Here a firm
# belief in fair coins meets coins that are nearly fair, and then coins that are far from it.
# `separation` is the distance between them.

# %%
bet = ppl_em.study(
    "0.4, 0.3, 0.7",
    trials=10,
    separation=[0.1, 0.9],
    prior="p=Beta(10,10)",
    methods=["mle", "map"],
    replicates=40,
    quick=True,
    jobs=1,
)
errors = bet.summary()[["rmse p", "rmse weights", "boundary"]]
show(errors.round(3))

# %% [markdown]
# `rmse` is the typical error, and `mle` is plain EM. For the coins' chances, the bet pays where the
# prior is about right, at separation 0.1, and costs dearly where it is wrong.
#
# The weights are a surprise: the right prior makes them worse. It pulls the two coins together, and
# then one coin explains the data as well as two. Nothing holds the weights, whose prior is flat, so
# the MAP often gives one coin everything: `boundary` is the share of fits that end on an edge. A
# prior on one parameter helps that parameter, and the others need their own.

# %% [markdown]
# ## Result
#
# For this truth the posterior has the smaller errors with few trials, and plain EM is just as good
# with many, at a small share of the cost. A prior helps the parameter that it is about right for,
# and hurts when it is wrong.
#
# A full study fills in the sizes between, and adds the profile and bootstrap intervals. It takes a
# few minutes:
#
# ```console
# ppl-em study --truth 0.4,0.3,0.7 --flips 10 --trials 10,30,100,300,1000 --replicates 150 \
#     --out em-or-bayes
# ```

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Move the coins closer. Run a study of EM alone, with `methods=["mle"]`, at
# `separation=[0.2, 0.4]` and 1,000 trials. Guess first: by how much does halving the distance raise
# the error in the weights?
#
# <details><summary>Solution</summary>
#
# ```python
# quickly = {"methods": ["mle"], "replicates": 20, "quick": True, "jobs": 1}
# closer = ppl_em.study("0.4, 0.3, 0.7", trials=1000, separation=[0.2, 0.4], **quickly)
# near, far = closer.summary()["rmse weights"]
# show(f"The error is {near:.3f} for the closer coins, which is {near / far:.1f} times {far:.3f}.")
# ```
#
# By much more than a factor of two. Error falls with the square root of the number of trials, so
# making up for it takes the square of that factor.
#
# </details>

# %% [markdown]
# **2.** Run EM alone with `flips=1`, at 10 and at 1,000 trials. Why do more trials not help?
#
# <details><summary>Solution</summary>
#
# ```python
# quickly = {"methods": ["mle"], "replicates": 20, "quick": True, "jobs": 1}
# single = ppl_em.study("0.4, 0.3, 0.7", trials=[10, 1000], flips=1, **quickly)
# show(single.summary()[["rmse weights", "rmse p", "rmse overall"]].round(3))
# ```
#
# They help only `overall`. The rest is not identified, as [lesson 1](01_three_coins.py) showed.
#
# </details>

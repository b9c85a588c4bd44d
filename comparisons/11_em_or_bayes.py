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
# ten times. From how many such trials is the posterior worth its cost?
#
# ## A small study
#
# Twenty data sets at each end of the range, with short chains, take a few seconds. So few leave
# some contests too close to call, and some short chains fail their checks. The study says so.

# %%
import ppl_em

study = ppl_em.study(
    "0.4, 0.3, 0.7", trials=[10, 1000], replicates=20, draws=300, retry=False, quick=True, jobs=1
)
study

# %% [markdown]
# Ten trials say little about the weights. EM follows that little all the way, often to a weight
# near 0 or 1, while the posterior mean averages over all that the data allow. With a thousand
# trials the likelihood is a narrow bell, and its peak and its mean are the same place.

# %%
error = study.summary()["rmse weights"].unstack()
ratio = error["mle"] / error["posterior"]
assert ratio[10] > 1
assert abs(ratio[1000] - 1) < 0.1
ratio.round(2)

# %% [markdown]
# An interval can be judged only where it is given. At ten trials Wald's interval for a weight
# would often reach below 0 or above 1, and is then withheld.

# %%
intervals = study.scores.query("quantity == 'weights' and interval in ('Wald', 'credible')")
intervals.pivot(index=["trials", "interval"], columns="score", values="value").round(2)

# %% [markdown]
# ## A prior is a bet
#
# Part of the posterior's lead is that this truth lies near the middle of the prior. Here a firm
# belief in fair coins meets coins that are nearly fair, and then coins that are far from it.
# Without the sampler, hundreds of data sets run as one batch.

# %%
bet = ppl_em.study(
    "0.4, 0.3, 0.7",
    trials=10,
    separation=[0.1, 0.9],
    prior="p=Beta(10,10)",
    methods=["mle", "map"],
    quick=True,
    jobs=1,
)
losers = bet.standings.query("contest == 'p' and standing == 'worse'")
assert losers["method"].tolist() == ["mle", "map"]
bet

# %% [markdown]
# ## Result
#
# For this truth the posterior is clearly better with few trials, and plain EM is just as good
# with many, at a small share of the cost. A prior helps when it is about right and hurts when it
# is not. The full study fills in the sizes between and adds the profile and bootstrap intervals.
# It takes a few minutes, and `docs/studies.md` has its figures:
#
# ```console
# ppl-em study --truth 0.4,0.3,0.7 --flips 10 --trials 10,30,100,300,1000 --replicates 150 \
#     --out em-or-bayes
# ```
#
# ## Exercise
#
# Move the coins closer, with `separation=0.2`. Guess how many trials EM now needs to catch up, and
# then run the study. Next try `flips=1`: why does no number of trials help either method?

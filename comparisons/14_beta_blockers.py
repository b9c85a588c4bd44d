# %% [markdown]
# # 14. Beta-blockers: a mixture of regressions
#
# Yusuf and others (1985) gathered trials of beta-blockers after a heart attack. Each of 22 centres
# had a control arm and a treated arm. Here a patient is a flip, and a death is heads.
#
# ## Question
#
# What does the treatment do, given that the centres differ?
#
# Begin with one logistic regression for all the centres.

# %%
import numpy as np
import pandas as pd

import ppl_em
from ppl_em import show

trials = ppl_em.example("betablocker")
model = {"group": "center", "shared": "treatment"}
pooled = ppl_em.assess(trials, 1, **model)
show(pooled)

# %% [markdown]
# It fits badly: the centres' death rates differ far more than chance allows. So let each centre
# be of one of three hidden kinds. A kind has its own intercept $\beta_k$, and the treatment adds
# the same $\gamma$ to the log odds in all of them.
#
# Two things change in EM. Both arms of a centre are of one kind, so the E-step multiplies their
# likelihoods before Bayes' rule. And the M-step is a weighted logistic regression, which has no
# formula. One Newton step that raises the bound is enough.

# %%
result = ppl_em.compare(trials, 3, draws=500, bootstrap=0, **model)
show(result)

# %%
figures = result.figures()
show(figures["curves"])

# %%
show(figures["effect_plot"])

# %% [markdown]
# Does the treatment work differently in each kind of centre? Give each its own effect. That adds
# two parameters, so chance alone would raise the log-likelihood by about 1.

# %%
varying = ppl_em.fit_em(trials, 3, group="center", varying="treatment")
gain = varying.log_likelihood - result.mle.log_likelihood
show(f"The log-likelihood rises by {gain:.2f}.")

# %% [markdown]
# ## How many deaths next?
#
# Given rows with no outcome, `predict` gives a 95% interval for it. The MLE's interval takes the
# parameters as known, and allows only for the luck of the new patients. The posterior's allows for
# doubt about the parameters too. Here are the deaths among new treated patients at centre 10.

# %%
new = pd.DataFrame({"center": 10, "treatment": "treated", "flips": [100, 10_000]})
limits = ["mle_lower", "mle_upper", "posterior_lower", "posterior_upper"]
predicted = result.predict(new).table()[limits].set_axis(new["flips"].rename("patients"))
show(predicted.astype(int))

# %% [markdown]
# For 100 patients luck is nearly everything, and the two agree. For 10,000 the posterior's is
# wider. To see which deserves its 95%, simulate where we know the truth. Take one arm, with a
# chance of death of 0.08: fit 100 patients, predict the deaths among 1,000 more, and repeat. The
# Gibbs sampler gives this posterior quickly.

# %%
rng = np.random.default_rng(0)
past, future = rng.binomial(100, 0.08, size=2_000), rng.binomial(1_000, 0.08, size=2_000)

covered = {"mle": 0, "gibbs": 0}
for deaths in np.unique(past):  # equal data give equal fits, so fit each count once
    fitted = ppl_em.compare(ppl_em.coins([deaths], flips=100), 1, methods="mle,gibbs", bootstrap=0)
    then = future[past == deaths]
    for method, each in fitted.predict({"flips": [1_000]}).items():
        covered[method] += ((each.lower <= then) & (then <= each.upper)).sum() / len(past)
show(
    f"The MLE's interval held the new deaths in {covered['mle']:.0%} of {len(past):,} simulations, "
    f"and the posterior's in {covered['gibbs']:.0%}."
)

# %% [markdown]
# ## Result
#
# The treatment lowers the odds of death by about a quarter, and the MLE, the MAP and the posterior
# agree on that. The odds in the worst kind of centre are over three times those in the best, but
# there is no sign that the treatment's effect differs.
#
# The three kinds need not be real. They may only stand in for a smooth spread of risk.
#
# To predict for more patients than you have seen, use the posterior. The MLE's interval is then too
# narrow, since it forgets that the estimate may be wrong.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** How much does the odds ratio depend on the number of kinds? Try one to four.
#
# <details><summary>Solution</summary>
#
# Hardly at all. Most centres have about as many treated patients as controls, so their risks hardly
# confound the treatment.
#
# ```python
# fits = [ppl_em.fit_em(trials, k, **model) for k in range(1, 5)]
# ratios = np.exp([fit.params["shared_coef"][0] for fit in fits])
# show(f"The odds ratios are {ratios.round(3)}.")
# ```
#
# </details>

# %% [markdown]
# **2.** Leave out `group`, so that each arm has a hidden kind of its own. What happens to the
# standard error of the effect, and why?
#
# <details><summary>Solution</summary>
#
# It grows. The model no longer knows that two arms belong together, so a treated arm with few
# deaths may as well be of a safer kind.
#
# ```python
# apart = ppl_em.assess(trials, 3, shared="treatment")
# effect = "shared_coef[treatment=treated]"
# errors = [each.summary().loc[effect, "mle_se"] for each in (result, apart)]
# show(f"It is {errors[0]:.3f} with the groups, and {errors[1]:.3f} without them.")
# ```
#
# </details>

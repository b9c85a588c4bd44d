# %% [markdown]
# # 15. A model of your own
#
# ## Question
#
# What happens to EM when the M-step has no formula?
#
# Here is a reason to want such a model. Take the 272 waits between eruptions of Old Faithful, and
# spoil the first two, as a slip in typing might: 79 becomes 179, and 54 becomes 154.

# %%
import pandas as pd

import ppl_em
from ppl_em import show

waits = ppl_em.example("faithful").rows["waiting"].to_numpy()
spoilt = waits.copy()
spoilt[:2] += 100

fits = {
    "Normal, no slips": ppl_em.fit_em(waits, family="normal"),
    "Normal": ppl_em.fit_em(spoilt, family="normal"),
}
show(pd.DataFrame({name: fit.summary() for name, fit in fits.items()}).round(2))

# %% [markdown]
# Two values have wrecked the first component, since a Normal must widen to reach a stray value. A
# Student t has heavier tails, and need not. `pymc_script` writes our model for PyMC, and one line
# of it names the components' distribution. You would change it in an editor. Here Python changes
# it, and runs the script as a module, which only builds `model`.


# %%
def student_model(values):
    script = ppl_em.pymc_script(values, family="normal")
    old, new = "pm.Normal.dist(mu, sigma)", "pm.StudentT.dist(nu=4, mu=mu, sigma=sigma)"
    variables = {"__name__": "student"}
    exec(script.replace(old, new), variables)
    return variables["model"]


model = student_model(spoilt)

# %% [markdown]
# The E-step needs only each component's density, which PyMC gives. The M-step has no formula, but
# by [lesson 3](03_the_bound.py) it need not reach the top of $Q$: any step that raises $Q$ raises
# the likelihood. That is *generalised* EM. Here each M-step is one numerical step uphill.

# %%
trace = ppl_em.fit_em(model, steps=6).trace
climb = pd.DataFrame({"log-likelihood": [step.log_likelihood for step in trace]})
show(climb.rename_axis("step").round(2))

# %% [markdown]
# It climbs, just as it did for the coins. `compare` runs it to the end from many starts, and adds
# the MAP and the posterior.

# %%
result = ppl_em.compare(model)
student = result.mle
show(result)

# %%
gain = student.log_likelihood - fits["Normal"].log_likelihood
show(f"With as many parameters as the Normal, the Student t gains {gain:.0f} in log-likelihood.")

# %% [markdown]
# ## Result
#
# EM goes on working. It needs an M-step that goes uphill, not one that has a formula.
#
# Here that is worth having. The Student t's weights and means are close to those from before the
# slips. Its `sigma` is only a scale: with $\nu = 4$, the standard deviation is $\sqrt{2}$ times as
# large. The check of fit still objects: the slips are wild even for these tails.
#
# ## Exercises

# %% [markdown]
# **1.** Fit the Student t to the waits with no slips. Does it beat the Normal there too?
#
# <details><summary>Solution</summary>
#
# ```python
# clean = ppl_em.assess(student_model(waits))
# loss = fits["Normal, no slips"].log_likelihood - clean.mle.log_likelihood
# show(f"Its log-likelihood is {loss:.1f} lower than the Normal's.")
# ```
#
# No. Heavy tails are insurance: they cost something when no value is stray.
#
# </details>

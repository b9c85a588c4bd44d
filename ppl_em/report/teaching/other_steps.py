"""The words and formulas of a step of hard EM or of variational Bayes, where they are not EM's."""

from collections.abc import Callable, Iterator
from typing import Any

from ppl_em.data.observations import Array
from ppl_em.model.normal_gamma import NormalInverseGamma
from ppl_em.model.priors import Beta, Dirichlet, Gamma, Prior
from ppl_em.report.document import Block, Heading, prose
from ppl_em.report.math_text import Math, Span
from ppl_em.report.teaching.notation import indexed, items
from ppl_em.report.teaching.numerals import alike
from ppl_em.report.teaching.working import RESPONSIBILITY, Working
from ppl_em.teaching.other_steps import VariationalStep

# For each conjugate distribution: the symbols of its arguments, and the expectations that the
# E-step needs, each with its formula.
LETTERS = {
    "alpha": r"\alpha",
    "a": "a",
    "b": "b",
    "shape": "a",
    "rate": "b",
    "scale": "b",
    "mean": "m",
    "strength": r"\kappa",
}
EXPECTED: dict[type, dict[str, Callable[[Any], Array]]] = {
    Dirichlet: {r"E[\log @] = \psi(\alpha_k) - \psi(\sum_l \alpha_l)": Dirichlet.expected_log},
    Beta: {
        r"E[\log @] = \psi(a) - \psi(a + b)": lambda q: q.expected_terms()[0],
        r"E[\log(1 - @)] = \psi(b) - \psi(a + b)": lambda q: q.expected_terms()[1],
    },
    Gamma: {
        r"E[\log @] = \psi(a) - \log b": Gamma.expected_log,
        "E[@] = a / b": lambda q: q.shape / q.rate,
    },
    NormalInverseGamma: {
        r"E[\log \sigma^2] = \log b - \psi(a)": lambda q: -q.precision.expected_log(),
        r"E[1 / \sigma^2] = a / b": lambda q: q.shape / q.scale,
    },
}
# By the totals that a family keeps: the expected log density, and the conjugate update.
AVERAGED = {
    ("heads", "tails"): (
        r"\log \binom{m_i}{h_i} + h_i \cdot E[\log p_k] + (m_i - h_i) \cdot E[\log(1 - p_k)]",
        {"a": "a_0 + H_k", "b": "b_0 + T_k"},
    ),
    ("events", "exposure"): (
        r"y_i \cdot (E[\log \lambda_k] + \log t_i) - t_i \cdot E[\lambda_k] - \log y_i!",
        {"shape": "a_0 + Y_k", "rate": "b_0 + T_k"},
    ),
    ("yes", "no"): (
        r"\sum_j (x_{ij} \cdot E[\log p_{kj}] + (1 - x_{ij}) \cdot E[\log(1 - p_{kj})])",
        {"a": "a_0 + A_{kj}", "b": "b_0 + B_{kj}"},
    ),
    ("size", "mean", "squares"): (
        r"-\frac{\log(2 \cdot \pi) + E[\log \sigma_k^2] + (x_i - m_k)^2 \cdot E[1 / \sigma_k^2]"
        r" + 1 / \kappa_k}{2}",
        {
            "mean": r"\frac{\kappa_0 \cdot m_0 + N_k \cdot M_k}{\kappa_0 + N_k}",
            "strength": r"\kappa_0 + N_k",
            "shape": "a_0 + N_k / 2",
            "scale": r"b_0 + \frac{S_k}{2}"
            r" + \frac{\kappa_0 \cdot N_k \cdot (M_k - m_0)^2}{2 \cdot (\kappa_0 + N_k)}",
        },
    ),
}


class OtherWorking(Working):
    def blocks(self) -> list[Block]:
        return [*self.start(), *self.e_step(), *self.totals(), *self.m_step(), *self.outcome()]


class HardWorking(OtherWorking):
    def e_step(self) -> Iterator[Block]:
        words = self.words
        yield Heading(f"C-step: give each {words.observation} to one {words.component}")
        yield from self.products(
            "EM would share the line out in those proportions. Hard EM gives it all to the "
            "largest, or in a tie to the first: there $r_{ik} = 1$, and elsewhere $r_{ik} = 0$."
        )
        yield from self.worked_line("For", self.step.before)
        yield self.shares_table()

    def m_step(self) -> Iterator[Block]:
        yield Heading(f"M-step: refit each {self.words.component}")
        yield prose("Estimate as if those labels had been observed.")
        yield from self.updates()

    def outcome(self) -> Iterator[Block]:
        yield Heading(f"After step {self.step.number}")
        yield self.change("before", {"after": self.step.after})
        yield prose("The classification log-likelihood counts only each line's largest term.")
        yield Math(r"\ell_C = \sum_i n_i \cdot \log \max_k a_{ik}")
        yield self.verdict("classification log-likelihood")


class VariationalWorking(OtherWorking):
    step: VariationalStep

    @property
    def averaged(self) -> tuple[str, dict[str, str]]:
        return AVERAGED.get(tuple(self.formulas.totals), ("", {}))

    def _rows(self, label: str, values: Array, span: Callable[[str], Span]) -> Iterator[list[Span]]:
        """A row for each item of values (K or 1, ...)."""
        write = alike([values], self.digits + 1)
        for item in items(values):
            where = rf" \text{{ for }} j = {', '.join(str(j + 1) for j in item)}" if item else ""
            yield [
                Math(label + where),
                *(span(write(values[k % len(values), *item])) for k in self.components),
            ]

    def _arguments(
        self, q: Prior, updates: dict[str, str], span: Callable[[str], Span]
    ) -> Iterator[list[Span]]:
        """Rows for the factors that bear on a parameter that is estimated."""
        used = {own[0].name for own, _ in self.mixture.priors}
        for own, part in q.parts(self.mixture.family.parameters):
            for name, values in part.arguments.items() if own[0].name in used else ():
                letter = indexed(LETTERS.get(name, rf"\text{{{name}}}"), values.ndim - 1)
                yield from self._rows(
                    f"{letter} = {updates[name]}" if name in updates else letter, values, span
                )

    def start(self) -> Iterator[Block]:
        step, mixture = self.step, self.mixture
        kinds = "; ".join(
            f"a {type(part).__name__} for {' and '.join(f'${self.name(each)}$' for each in own)}"
            for own, part in mixture.priors
        )
        yield Heading(f"Before step {step.number}")
        first = "The first $q$ comes from the start, by an ordinary E-step and the update below."
        yield prose(
            "Where EM holds one value of each parameter, variational Bayes holds a distribution "
            f"$q$, of the prior's kind: {kinds}. {self.about_lines}",
            first if step.number == 1 else "",
            "Fixed values are used as they are." if mixture.fixed else "",
        )
        yield self.by_component(["q"], self._arguments(step.factors[0], {}, Math))
        yield from self.left_out()

    def e_step(self) -> Iterator[Block]:
        words, density = self.words, self.averaged[0]
        yield Heading(f"E-step: share out each {words.observation}")
        yield prose(
            r"Where EM uses the logarithm of a parameter, use its average under $q$. Here $\psi$ "
            "is the digamma function, the slope of the log gamma function."
        )
        rows: list[list[Span]] = []
        for own, factor in self.step.first_factors:
            for formula, value in EXPECTED.get(type(factor), {}).items():
                rows += self._rows(
                    formula.replace("@", self.name(own[0])), value(factor), self.answer
                )
        yield self.by_component(["average"], rows)
        if not density or self.mixture.fixed.keys() - {"weights"}:
            density = r"E[\log f(x_i \mid \theta_k)]"
        yield Math(rf"\log a_{{ik}} = E[\log w_k] + {density}".replace("+ -", "-"))
        yield RESPONSIBILITY
        yield self.shares_table()

    def m_step(self) -> Iterator[Block]:
        priors = "; ".join(self.mixture.describe_prior().values())
        updates = {"alpha": r"\alpha_0 + N_k"} | self.averaged[1]
        pooled = any(each.shared for each in self.parameters)
        yield Heading("M-step: update q")
        yield prose(
            "Where EM takes the best value for these totals, take the posterior that they would "
            f"give if they had been observed. The subscript 0 marks the prior: {priors}.",
            "For a shared spread, $a$ and $b$ add up the terms of every $k$." if pooled else "",
        )
        yield self.by_component(
            ["new q"], self._arguments(self.step.factors[1], updates, self.answer)
        )

    def outcome(self) -> Iterator[Block]:
        yield Heading(f"After step {self.step.number}")
        yield self.change("mean before", {"mean after": self.step.after})
        yield prose(
            "The ELBO, a lower bound on the log evidence, is EM's log-likelihood with these "
            "$a_{ik}$, less the Kullback–Leibler divergence of $q$ from the prior."
        )
        yield Math(r"\text{ELBO} = \sum_i n_i \cdot \log \sum_k a_{ik} - \text{KL}")
        if self.answers:
            before, after = self.step.divergences
            yield prose(f"The divergence was ${before:.4f}$, and is now ${after:.4f}$.")
        yield self.verdict("ELBO")


WORKINGS = {"EM": Working, "hard EM": HardWorking, "variational Bayes": VariationalWorking}

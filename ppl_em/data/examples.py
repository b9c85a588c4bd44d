"""Short published tables that come with the package."""

import os
from dataclasses import dataclass
from importlib.resources import files
from types import MappingProxyType

from ppl_em.data.observations import Data
from ppl_em.data.reading import read
from ppl_em.errors import InputError


@dataclass(frozen=True)
class Example:
    family: str
    description: str
    credit: str
    columns: dict[str, str] | None = None  # by role, where the names do not say
    words: str = ""


EXAMPLES = MappingProxyType(
    {
        "three-coins": Example(
            "binomial",
            "Ten trials of one flip: the textbook three-coin problem",
            "A teaching example from Li Hang, Statistical Learning Methods, example 9.1.",
        ),
        "three-flips": Example(
            "binomial",
            "Three trials of three flips: HHH, HTH, HHT",
            "A teaching example, not observations.",
        ),
        "do-batzoglou": Example(
            "binomial",
            "Five trials of ten flips, each with one of two coins",
            "A teaching example from Do and Batzoglou (2008), Nature Biotechnology 26, Figure 1.",
        ),
        "collins": Example(
            "binomial",
            "Five trials of three flips, each all heads or all tails",
            "A teaching example from Michael Collins's notes on EM.",
        ),
        "saxony": Example(
            "binomial",
            "Boys in 6,115 Saxon families with 12 children",
            "Collected by Geissler; reprinted by Sokal and Rohlf (1969). From the R package vcd.",
            words="heads=boy,tails=girl,flip=child,trial=family",
        ),
        "weldon": Example(
            "binomial",
            "Fives and sixes in 26,306 throws of 12 dice",
            "Weldon (1894), published by Pearson (1900). From the R package vcd; "
            "its last row stands for 10 or more.",
            words="heads=five or six/fives or sixes,tails=lower face,flip=die,trial=throw",
        ),
        "betablocker": Example(
            "binomial",
            "Deaths (heads) among patients (flips) after a heart attack, in two arms at 22 centres",
            "Yusuf and others (1985). From the R package flexmix.",
            words="heads=death,tails=survivor,flip=patient",
        ),
        "london-deaths": Example(
            "poisson",
            "Death notices a day of women aged 80 and over, in The Times of London, 1910 to 1912",
            "Hasselblad (1969), JASA. From the R package SQUAREM.",
            words="event=death notice,observation=day",
        ),
        "galaxies": Example(
            "normal",
            "Velocities of 82 galaxies, in 1000 km/s",
            "Postman, Huchra and Geller (1986); Roeder (1990). From the R package MASS, "
            "with its known slip: value 78 is 26.69 for 26.96.",
            words="value=velocity,observation=galaxy",
        ),
        "faithful": Example(
            "normal",
            "Minutes that 272 eruptions of Old Faithful lasted, and minutes to the next",
            "Härdle (1991); see also Azzalini and Bowman (1990). From R's datasets package.",
            {"value": "eruptions,waiting"},
            words="observation=eruption",
        ),
        "gss82": Example(
            "latent-class",
            "What 1,202 respondents to the 1982 General Social Survey thought of surveys",
            "McCutcheon (1987), Latent Class Analysis, Table 3.1. From the R package poLCA.",
            words="row=person,item=question",
        ),
        "carcinoma": Example(
            "latent-class",
            "Verdicts of seven pathologists on 118 slides",
            "Agresti (2002), Categorical Data Analysis, Table 13.1. From the R package poLCA, "
            "recoded so that 1 is carcinoma.",
            words="yes=carcinoma,row=slide,item=pathologist",
        ),
    }
)


def is_example(source: object) -> bool:
    """Whether it is an example's name. A file of that name comes first."""
    return isinstance(source, str) and source in EXAMPLES and not os.path.isfile(source)


def example(name: str) -> Data:
    """The built-in data set called `name`; `EXAMPLES` lists them."""
    if name not in EXAMPLES:
        raise InputError(f"there is no example {name!r}; the examples are {', '.join(EXAMPLES)}")
    about = EXAMPLES[name]
    with (files("ppl_em.data") / "tables" / f"{name}.csv").open("rb") as table:
        data = read(table, about.family, columns=about.columns)
    credit = f"{about.description}. {about.credit}"
    return data.with_source(name=name, credit=credit, words=about.words)

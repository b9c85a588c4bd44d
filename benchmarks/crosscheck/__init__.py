"""Awkward problems, solved by ppl-em and again by methods that share no code with it.

problems.py   draws them; a new kind of problem is a line in `KINDS`
families.py   has the densities and conjugate formulas; maxima.py and exact.py solve with them
judging.py    says what is a miss and what is a fault; a new method is a line in `METHODS`
own.py        does the same for the users' PyMC models in own_models.py
"""

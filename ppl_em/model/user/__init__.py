"""A mixture that the user wrote in PyMC. `bayes/` reads it; nothing here needs PyMC.

A vector holds the user's variables end to end, on their natural scale. A point holds the same in
the free coordinates of PyMC's transforms.
"""

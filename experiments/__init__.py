"""The results of the two sources, each measured and drawn. Run `python -m experiments`.

An experiment is a module whose `run(figure)` draws on a matplotlib figure and returns its claims.
"""

NAMES = (
    "cournot",
    "bounds",
    "gan",
    "portraits",
    "boundary",
    "recurrence",
    "feedback",
    "rates",
    "congestion",
    "roads",
    "chaos",
    "tuning",
)

"""The values that the nine tests can take."""

from evalrs.scoring.phases import GROUPS

SLACK = 1e-5  # cosines are computed in float32

# A cosine distance runs from 0 to 2, so latent diversity lies between −0.7 × 2 and 0.3 × 2.
RANGES = {
    "HIT_RATE": (0.0, 1.0),
    "MRR": (0.0, 1.0),
    **dict.fromkeys(GROUPS["fairness"], (-1.0, 0.0)),
    "BEING_LESS_WRONG": (-1 - SLACK, 1 + SLACK),
    "LATENT_DIVERSITY": (-1.4 - SLACK, 0.6),
}


def span(test: str) -> str:
    low, high = RANGES[test]
    return f"between {round(low, 3):g} and {round(high, 3):g}"

"""The reasons why an estimate gets no interval and no verdict."""

from evalrs.offpolicy.rewards import MIN_REWARDS
from evalrs.offpolicy.sample import MIN_UNITS

FAULTS = {
    "no_match": "no row of the log shows what the policy would",
    "excess_weight": (
        "the weights average well above 1, which true propensities cannot give. Check that each is the probability "
        "of that one item at that position, and that no rows were filtered out by their item or their reward"
    ),
    "few_units": f"the log has fewer than {MIN_UNITS} users or impressions, and the rows of one are not independent",
    "negative_rewards": "some rewards are negative. Estimate gains and losses apart, each as a reward of 0 or more",
    "few_rewards": f"the rewards have no known bound, and fewer than {MIN_REWARDS} of them are above 0",
    "heavy_tail": "a few huge rewards outweigh the rest. Cap the rewards, or estimate whether a row earns at all",
    "items_compete": (
        "the items of a list compete for clicks, which biases an estimate by position. Go by rips, which needs "
        "saved lists and a propensity_prefix in the log"
    ),
}

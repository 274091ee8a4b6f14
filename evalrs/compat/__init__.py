"""All that exists only so that code written in 2022 runs."""

"""The tests, each a function of a fold's outcomes, and the suites that group them."""

"""Reading a truth, ranked lists and candidates, from files, frames and a model's answers."""

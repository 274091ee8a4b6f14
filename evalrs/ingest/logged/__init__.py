"""Reading a log of what was shown, and the policies and reward models that are judged on it."""

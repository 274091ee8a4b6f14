"""Reading what users bring: infer a schema once, then read by it. All guessing about their tables is here."""

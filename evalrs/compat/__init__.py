"""What is needed to run code that was written for the kits of 2022 and 2023."""

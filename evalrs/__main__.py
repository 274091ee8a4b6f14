"""`python -m evalrs`, which is the `evalrs` command."""

from evalrs.cli.main import main

if __name__ == "__main__":
    main()

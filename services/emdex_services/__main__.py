"""`python -m emdex_services` is the `emdex` command."""

from emdex_services.cli import main

if __name__ == "__main__":
    main()

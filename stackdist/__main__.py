"""`python -m stackdist` is the `stackdist` command."""

from stackdist.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

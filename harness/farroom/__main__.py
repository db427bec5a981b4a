"""`python -m farroom`."""

from farroom.cli import main

if __name__ == "__main__":
    main()

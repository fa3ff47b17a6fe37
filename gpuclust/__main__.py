"""`python -m gpuclust` runs the commands."""

from .cli import main

if __name__ == "__main__":
    main()

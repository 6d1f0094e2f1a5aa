"""`python -m bench`. The code is in wineeval.cli, because other packages take this name too."""

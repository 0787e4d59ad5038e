"""`python -m cingulum` is the `cingulum` command."""

from cingulum.cli.main import main

main()

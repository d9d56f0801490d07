"""The commands of this package. `edge.cli.COMMANDS` lists them."""

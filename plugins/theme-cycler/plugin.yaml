name: theme-cycler
version: 0.1.0
description: Switches themes with /theme, Ctrl+X and Ctrl+Q.
commands: [theme]

name: pure-focus
version: 0.1.0
description: Removes the footer.

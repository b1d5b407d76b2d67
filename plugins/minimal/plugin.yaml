name: minimal
version: 0.1.0
description: A one-line footer with the model and a context meter.

name: web-fetch
version: 0.1.0
description: Lets the model read web pages, from sites that you agree to.
capabilities:
  tools: true
  web: true

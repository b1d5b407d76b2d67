name: ask-before-push
version: 0.1.0
description: Asks before the model runs git push.
capabilities:
  restrict: true

# `pihost plugin test` plays this conversation, with no model.
steps:
  - prompt: Greet Ada
    replies:
      - calls: [{ name: hello, arguments: { name: Ada } }]
    expect: ["Hello, Ada!"]

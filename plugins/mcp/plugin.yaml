name: mcp
version: 0.1.0
description: Gives the model the tools and resources of your MCP servers.
commands: [mcp]
default-if: { config: mcp.json, lists: mcpServers }
capabilities:
  tools: true
  steer: true
  servers: [mcp]

# The bundled stacks. `pihost --plugin ext-NAME` loads the plugins in order, sets the terminal's title, and uses the theme
# unless the user has chosen one. Each has a recipe of the same name in the justfile.

ext-minimal:
  plugins: [minimal, theme-cycler]
  title: pihost - minimal
  theme: synthwave

ext-pure-focus:
  plugins: [pure-focus]
  title: pihost - pure-focus
  theme: everforest

ext-tool-counter:
  plugins: [tool-counter]
  title: pihost - tool-counter
  theme: synthwave

ext-tool-counter-widget:
  plugins: [tool-counter-widget, minimal]
  title: pihost - tool-counter-widget
  theme: synthwave

ext-purpose-gate:
  plugins: [purpose-gate, minimal]
  title: pihost - purpose-gate
  theme: tokyo-night

ext-tilldone:
  plugins: [tilldone, theme-cycler]
  title: pihost - tilldone
  theme: everforest

ext-system-select:
  plugins: [system-select, minimal, theme-cycler]
  title: pihost - system-select
  theme: catppuccin-mocha

ext-cross-agent:
  plugins: [cross-agent, minimal]
  title: pihost - cross-agent
  theme: ocean-breeze

ext-session-replay:
  plugins: [session-replay, minimal]
  title: pihost - session-replay
  theme: catppuccin-mocha

ext-theme-cycler:
  plugins: [theme-cycler, minimal]
  title: pihost - theme-cycler
  theme: synthwave

ext-ask-user:
  plugins: [ask-user, minimal]
  title: pihost - ask-user
  theme: rose-pine

ext-subagent:
  plugins: [subagent, tool-counter]
  title: pihost - subagent
  theme: catppuccin-mocha

ext-subagent-widget:
  plugins: [subagent-widget, minimal, theme-cycler]
  title: pihost - subagent-widget
  theme: cyberpunk

ext-agent-team:
  plugins: [agent-team, theme-cycler]
  title: pihost - agent-team
  theme: dracula

ext-agent-chain:
  plugins: [agent-chain, theme-cycler]
  title: pihost - agent-chain
  theme: midnight-ocean

ext-damage-control:
  plugins: [damage-control, minimal, theme-cycler]
  title: pihost - damage-control
  theme: gruvbox

ext-damage-control-continue:
  plugins: [damage-control-continue, minimal, theme-cycler]
  title: pihost - damage-control-continue
  theme: gruvbox

ext-permissions:
  plugins: [permissions, minimal]
  title: pihost - permissions
  theme: nord

ext-web-fetch:
  plugins: [web-fetch, minimal]
  title: pihost - web-fetch
  theme: ocean-breeze

ext-pi-pi:
  plugins: [pi-pi, web-fetch, theme-cycler]
  title: pihost - pi-pi
  theme: rose-pine

name: tool-counter-widget
version: 0.1.0
description: Counts calls per tool, above the editor.

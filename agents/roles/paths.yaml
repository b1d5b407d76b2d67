# Paths that the roles share. A pattern starts at the project's folder, and covers all that is beneath it.

# No role writes these. A `!` spares what it matches.
never:
  - "/**/{.env,.env.*,*.pem,*.key,*_rsa,id_ed25519,id_ecdsa,id_dsa,credentials.json,service-account*.json}"
  - "!/**/.env.{example,sample,template}"
  # What agents load, and other agents' checkouts.
  - .pi
  - .worktrees

# Roles with `governed: true` do not write these.
governed:
  - "docs/{prd,specs,plans}/**"
  - "docs/workflow/{ripple,pillar-matrices,pillar-conflicts}/**"
  - "{TRACKER.md,TRACKER-archive.md,WORKFLOW.md,WORKFLOW-config.yaml,AGENTS.md}"
  - "**/CLAUDE.md"

# What builds and tests leave behind. Every role's commands may write these, where git tracks nothing.
byProducts:
  - "**/{target,target??????,build,dist,out,coverage,htmlcov,test-results,playwright-report}"
  - "**/{node_modules,.next,.nuxt,.svelte-kit,.turbo,.vite,.nyc_output,.eslintcache,*.tsbuildinfo,*.timestamp-*.mjs}"
  - "**/{__pycache__,.pytest_cache,pytest-cache-files-*,.mypy_cache,.ruff_cache,.hypothesis,.tox,.venv,*.egg-info}"
  - "**/{.coverage,.coverage.*,coverage.xml,coverage.out,junit.xml}"
  - "**/{.cache,.gradle,.build,.swiftpm,DerivedData,obj,_build,.dart_tool,.zig-cache,Cargo.lock}"
  - "**/bin/{Debug,Release}"
  - "{tmp,log}"
  # The copy that `sed -i` renames over its file.
  - "**/sed??????"
  - "~/.cache"
  - "~/.cargo/{registry,git,.package-cache*,.global-cache*}"
  - "~/.gradle/{caches,daemon,native,notifications,workers,wrapper,.tmp}"
  - "~/{.npm,.local/share/pnpm/store,.bun/install/cache,.m2/repository,.nuget/packages,go/pkg}"

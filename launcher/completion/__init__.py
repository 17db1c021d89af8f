"""What the Tab key completes in a shell: verbs, flags, config keys, their values, and sweeps."""

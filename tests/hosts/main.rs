//! strew inside the programs that host it. Run it with `scripts/live`.

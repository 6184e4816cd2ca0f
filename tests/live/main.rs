//! strew against a real API server, scheduler and named. Run it with `scripts/live`.

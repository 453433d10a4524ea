"""Questions about a stream or a model: explanation, comparison, rehearsal and tuning."""

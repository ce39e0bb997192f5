"""The parts that a measure is made of. Each is a `Part`, with the `Term` that it gives a query."""

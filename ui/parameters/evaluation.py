"""`evaluate`."""

from __future__ import annotations

from ...core.evaluation.protocol import MAX_REGIONS
from .attributes import ATTRIBUTES
from .kinds import FileOutput, NumberParameter
from .sampling import REGION_SIZE, SEED
from .similarity import SIMILARITY

EVALUATE = (
    *ATTRIBUTES,
    *SIMILARITY,
    REGION_SIZE,
    NumberParameter(
        "SAMPLE_SIZE",
        "Queries for each test",
        "Each test takes this many queries. More of them take longer and give surer figures.",
        100,
        details="Stable takes a fifth as many, and Hidden categories five times as many.",
        advanced=True,
        low=10,
        high=MAX_REGIONS,
    ),
    SEED,
    FileOutput(
        "OUTPUT",
        "Report",
        "This HTML page gets a verdict, advice and plots. It needs no other file.",
        required=True,
    ),
)

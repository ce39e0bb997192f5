"""The dock's saved settings, brought from an earlier format to the present one."""

from __future__ import annotations

from typing import Any

from ....core.finder import Measure

Saved = dict[str, Any]


def _from_version_1(saved: Saved) -> Saved:
    """Version 1 had only Same pattern.

    It kept a weight or vector field beside text or numbers, and searched without it.
    """
    saved = {**saved, "measure": int(Measure.PATTERN)}
    if saved.get("category_weights"):  # they name labels as those were stored
        saved = {**saved, "raw_labels": True}
    if saved.get("text_fields") or saved.get("number_fields"):
        saved = {**saved, "weight_field": "", "topic_fields": []}
    return saved


# Each takes the settings of one version to the next. A setting that a project lacks gets today's
# default, so a step must fill in any whose earlier meaning was another.
_STEPS = (_from_version_1,)
FORMAT_VERSION = len(_STEPS) + 1


def upgraded(saved: Saved) -> Saved:
    for step in _STEPS[saved["version"] - 1 :]:
        saved = step(saved)
    return saved

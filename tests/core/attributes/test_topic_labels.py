"""A saved topic model reads labels as it did when it was learned."""

from pathlib import Path

import numpy as np

from similar_regions.core.attributes.harmonium.topic_model import load_topic_model
from similar_regions.core.storage import load_arrays, save_arrays

# Learned from {"shop": "tea" or "hats", "level": 0 to 2} in `tags`, and a `price`.
FIXTURE = Path(__file__).parents[2] / "fixtures" / "topic_model_v2.npz"


def test_version_2_reads_the_members_that_it_learned_from():
    cells = ["tea", '{"shop": "tea", "type": "hats"}', "hats"]
    tea, nested, hats = load_topic_model(FIXTURE).topics({"tags": cells, "price": [5] * 3})
    np.testing.assert_array_equal(nested, tea)
    assert np.abs(tea - hats).max() > 0.01


def test_version_1_keeps_the_labels_that_are_now_read_otherwise(tmp_path):
    with load_arrays(FIXTURE, "topic model", 2) as (header, arrays):
        wing = header["wings"][0]
        del wing["members"], wing["raw"]
        wing["units"] = [{"tea": "na", "hats": "[a, b]"}[unit] for unit in wing["units"]]
        save_arrays(tmp_path / "old.npz", "topic model", 1, header, arrays)
    found = load_topic_model(tmp_path / "old.npz").topics(
        {"tags": ["NA", "[a, b]"], "price": [5, 5]}
    )
    np.testing.assert_array_equal(
        found, load_topic_model(FIXTURE).topics({"tags": ["tea", "hats"], "price": [5, 5]})
    )

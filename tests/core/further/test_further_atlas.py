"""An atlas holds its further layers, and scores places as `find` does."""

import pytest
from shapely.geometry import Point, box

from census import random_layers
from similar_regions.core.atlas.build import write_atlas
from similar_regions.core.atlas.file import open_atlas
from similar_regions.core.atlas.search import search_atlas
from similar_regions.core.finder import Finder, Query, Search, Similarity
from towns import clustered

TOWN = clustered(2, 1500, 6000)


@pytest.mark.parametrize("seed", [2, 5])
def test_it_gives_the_places_scores_and_figures_of_find_without_the_layers(seed, tmp_path):
    similarity = Similarity(layers=random_layers(seed), measure=seed % 2)
    write_atlas(tmp_path / "town.atlas", TOWN, similarity, region_size=900)
    finder, search = Finder(TOWN, similarity), Search(4)
    for shape in (box(-223, -223, 223, 223), Point(30, 50).buffer(500), box(-900, -900, 900, 900)):
        with open_atlas(tmp_path / "town.atlas") as atlas:
            matches = search_atlas(atlas, Query(shape), search=search, shortlist=40).matches
        assert matches[0].distance <= 1.02 * finder.find(Query(shape)).matches[0].distance
        exact = finder.rank(Query(shape), [match.place.shape for match in matches]).matches
        assert [m.distance for m in matches] == pytest.approx([m.distance for m in exact], abs=1e-4)
        for reason, own in zip(matches[0].layers, exact[0].layers):
            assert {g.label: g.value for g in reason.gaps} == {g.label: g.value for g in own.gaps}
        assert len(matches[0].layers) == 3

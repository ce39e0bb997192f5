from collections import Counter

import numpy as np

from similar_regions.core.sample import sample_town

TOWN = sample_town()


def rows_inside(bounds):
    west, south, east, north = bounds
    lon, lat = TOWN.columns["lon"], TOWN.columns["lat"]
    return (west <= lon) & (lon <= east) & (south <= lat) & (lat <= north)


def districts_of(kind):
    return [district.bounds for district in TOWN.districts if district.kind == kind]


def test_the_seed_alone_decides_the_town():
    again, other = sample_town(0), sample_town(1)
    for name, column in TOWN.columns.items():
        assert np.array_equal(column, again.columns[name])
        assert not np.array_equal(column[:100], other.columns[name][:100]) or name == "district"


def test_every_kind_of_district_occurs_several_times():
    counts = Counter(district.kind for district in TOWN.districts)
    assert len(counts) == 6
    assert min(counts.values()) >= 3
    assert TOWN.query in districts_of("high street")


def test_a_district_holds_the_points_of_its_kind():
    for district in TOWN.districts:
        kinds = TOWN.columns["district"][rows_inside(district.bounds)]
        assert len(kinds) > 100
        assert np.mean(kinds == district.kind) > 0.9


def test_malls_have_the_shops_of_high_streets_in_less_room():
    def shares(kind):
        categories = TOWN.columns["category"][TOWN.columns["district"] == kind]
        return {name: count / len(categories) for name, count in Counter(categories).items()}

    def widths(kind):
        own = TOWN.columns["district"] == kind
        return [np.ptp(TOWN.columns["lon"][own & rows_inside(b)]) for b in districts_of(kind)]

    mall, street = shares("mall"), shares("high street")
    assert mall.keys() == street.keys()
    assert max(abs(mall[name] - street[name]) for name in mall) < 0.05
    assert max(widths("mall")) < 0.6 * min(widths("high street"))

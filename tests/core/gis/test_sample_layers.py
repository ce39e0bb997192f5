from similar_regions.core.gis.jobs.sample import sample_layers
from similar_regions.core.sample import sample_town


def test_the_layers_hold_the_town_and_say_that_it_is_synthetic():
    town, layers = sample_town(), sample_layers()
    features = list(layers.points.getFeatures())

    assert "synthetic" in layers.points.name()
    assert [f.geometry().asPoint().x() for f in features] == town.columns["lon"].tolist()
    for name in ("category", "district", "name", "price"):
        assert [feature[name] for feature in features] == town.columns[name].tolist()
    assert layers.query.extent().toRectF().getCoords() == town.query
    assert layers.streets.extent().buffered(0.001).contains(layers.points.extent())


def test_every_kind_of_district_is_drawn():
    layers = sample_layers()
    drawn = {category.value() for category in layers.points.renderer().categories()}
    assert drawn == set(sample_town().columns["district"])

"""`import similar_regions as sr`. `make newest` runs these, since QGIS may lack GeoPandas."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import LineString, Point, Polygon, box

import similar_regions as sr
from similar_regions.core.finder import Finder, Query, Search
from similar_regions.core.geodata import from_geodataframe, shapes_in_metres
from similar_regions.core.language import CONTROLS
from similar_regions.core.sample import sample_town
from world import TOWNS, on_seams, town_at

geopandas = pytest.importorskip("geopandas", "1.0")
pandas = pytest.importorskip("pandas")

ROOT = Path(__file__).parents[3]
TOWN = sample_town()
QUERY = box(*TOWN.query)


def table(shapes, crs=4326, index=None, **columns):
    return geopandas.GeoDataFrame(columns, index, geometry=list(shapes), crs=crs)


def spots(lonlat, **columns):
    return table(geopandas.points_from_xy(*np.transpose(lonlat)), **columns)


def shops():
    own = TOWN.columns
    columns = {name: own[name] for name in ("category", "district", "price")}
    return spots(np.column_stack([own["lon"], own["lat"]]), **columns)


def districts():
    """In feet, and with an index that is neither sorted nor a position."""
    kinds = [each.kind for each in TOWN.districts]
    index = pandas.Index([f"{kind} {99 - row}" for row, kind in enumerate(kinds)], name="code")
    shapes = [box(*each.bounds) for each in TOWN.districts]
    return table(shapes, index=index, kind=kinds).to_crs("+proj=utm +zone=26 +units=ft")


def tracts():
    return table(map(Polygon, TOWN.tracts.corners), residents=TOWN.tracts.residents)


def page(result, tmp_path, **more):
    result.write_report(tmp_path / "report.html", **more)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def model():
    return sr.SimilarRegions(categories="category").fit(shops().to_crs(3857))


def test_find_gives_the_engine_s_places_in_the_crs_of_the_points(model, tmp_path):
    found = model.find(table([QUERY], index=["flagship"]).to_crs(32626), count=3)
    assert isinstance(found, geopandas.GeoDataFrame) and found.crs == "EPSG:3857"
    assert found["query"].tolist() == ["flagship"] * 3
    inside = geopandas.sjoin(shops().to_crs(3857), found, predicate="within").groupby("rank")
    assert inside.size().tolist() == found["points"].tolist()
    assert inside["district"].agg(lambda kinds: kinds.mode()[0]).tolist() == ["high street"] * 3
    points, frame = from_geodataframe(shops(), "category")
    own = Finder(points).find(Query(*shapes_in_metres(table([QUERY]), frame)), search=Search(3))
    assert found["distance"].tolist() == pytest.approx([m.distance for m in own.matches], rel=1e-3)
    middles = found.to_crs(32626).centroid
    apart = middles.distance(table([QUERY]).to_crs(32626).centroid[0]) / 1000
    assert found["km"].tolist() == pytest.approx(apart.tolist(), rel=0.01)
    text = page(found, tmp_path, title="<b>Twins")
    assert "&lt;b&gt;Twins" in text and "flagship" in text and "<svg" in text


def test_a_query_may_be_a_geometry_a_row_or_a_series(model):
    own = table([QUERY], index=[7]).to_crs(3857)
    found = [model.find(each, 1) for each in (own, own.geometry, own.loc[7], own.geometry[7])]
    assert [each["query"][0] for each in found] == [7, 7, 7, 0]
    assert all(each.geometry[0].equals(found[0].geometry[0]) for each in found)


def test_wishes_steer_a_search_or_stand_for_its_query(model):
    found = model.find(count=2, wishes="nightlife, at most 30 hotels", region_size=700)
    inside = geopandas.sjoin(shops().to_crs(3857), found, predicate="within")
    counts = pandas.crosstab(inside["rank"], inside["category"])
    assert len(found) == 2 and counts["pub"].min() > 10 and counts["hotel"].max() <= 30
    assert f"{counts['pub'][1]} here" in found["wishes"][0]
    areas = districts()
    with pytest.warns(sr.SimilarRegionsWarning, match="“at least 5 faculty”"):
        ranked = model.rank(table([QUERY]), areas, wishes=[("faculty", "at least", 5)])
    assert set(ranked.dropna(subset="rank")["kind"]) == {"campus"}


def test_the_rules_of_where_hold(model):
    store, areas = table([QUERY]), districts()
    old_towns = areas[areas["kind"] == "old town"]
    found = model.find(store, 2, within=old_towns).to_crs(areas.crs)
    assert found.centroid.within(old_towns.union_all()).all()
    best = model.find(store, 1)
    others = model.find(store, 3, exclude=best, exclude_distance=700).to_crs(32626)
    assert others.distance(best.to_crs(32626).geometry[0]).min() > 699
    extent = best.buffer(900).total_bounds
    assert model.find(store, 1, extent=extent).within(box(*extent)).all()


def test_rank_keeps_the_index_order_columns_and_crs_of_the_candidates(model, tmp_path):
    areas = districts().assign(score="theirs").rename_geometry("outline")
    areas.iloc[3, areas.columns.get_loc("outline")] = None
    before = areas.copy()
    with pytest.warns(sr.SimilarRegionsWarning, match="`candidates`, 1 rows with no geometry"):
        ranked = model.rank(table([QUERY]), areas)
    assert areas.equals(before)
    assert ranked.index.equals(areas.index) and ranked.geometry.equals(areas.geometry)
    assert (ranked["score_2"] == "theirs").all() and ranked["rank"].isna().tolist()[2:4] == [0, 1]
    best = ranked.sort_values("rank")["kind"].tolist()
    assert best[0] == "high street" and set(best[:6]) == {"high street", "mall"}
    assert ranked["rank"].idxmin() in page(ranked, tmp_path)
    two = model.rank(districts().iloc[[0, -1]], districts(), count=1)
    assert two.index.tolist() == two["query"].tolist() == districts().index[[0, -1]].tolist()


@pytest.mark.filterwarnings("ignore:The controls still differ")
def test_matched_controls_are_untreated_districts_of_the_same_kind(model, tmp_path):
    areas = districts()
    treated = areas[areas["kind"] == "high street"].iloc[:2]
    found = model.rank(treated, areas, matches=1, exclude_distance=100)
    assert found["query"].tolist() == treated.index.tolist() and found.index.is_unique
    assert set(found["kind"]) == {"high street"} and not found.index.isin(treated.index).any()
    before, after = found.balance.loc["all points", ["before", "after"]]
    assert abs(after) < 0.25 < before
    assert "control: 2 of 2" in found.summary and found.index[0] in page(found, tmp_path)
    with pytest.raises(sr.SimilarRegionsError, match="`matches` and `count` do not combine"):
        model.rank(treated, areas, 3, matches=1)


def test_vectors_have_the_index_and_depend_on_no_other_area(model):
    vectors = model.transform(districts())
    assert vectors.index.equals(districts().index) and "density" in vectors
    pandas.testing.assert_frame_equal(
        model.transform(districts().iloc[[5, 2]]), vectors.iloc[[5, 2]]
    )


def test_types_of_the_user_s_areas_and_of_squares(model, tmp_path):
    typed = model.types(districts(), 5, names={1: "Dense"})
    assert typed.index.equals(districts().index) and typed.crs == districts().crs
    assert (typed.groupby("kind")["type"].nunique() == 1).sum() >= 5
    assert set(typed.loc[typed["type"] == 1, "name"]) == {"Dense"}
    assert "Dense" in page(typed, tmp_path)
    squares = model.types(count=3, region_size=1000)
    assert squares.crs == model.crs_ and squares["points"].sum() == model.n_points_


def test_change_marks_the_district_that_was_built(model, tmp_path):
    areas, later = districts(), shops()
    earlier = later[~later.within(areas.to_crs(4326).geometry.iloc[4])]
    changes = model.change(earlier, areas)
    assert changes.index[changes["changed"]].tolist() == [areas.index[4]]
    assert changes["before"].iloc[4] == 0 < changes["after"].iloc[4]
    assert changes.summary and areas.index[4] in page(changes, tmp_path)


def stores():
    own = shops().query("category == 'cafe'").iloc[::12].to_crs(32626)
    counts = [shops().to_crs(32626).distance(each).lt(300).sum() for each in own.geometry]
    own = own.assign(sales=1000.0 * np.array(counts) + 123)[["sales", "geometry"]]
    return own.set_axis([f"store {row}" for row in range(len(own))])


def test_sites_learn_from_figures_in_any_spelling_without_totals_or_closed_stores(tmp_path):
    model, clean = sr.SimilarRegions("category", radius=300).fit(shops()), stores()
    proposed = model.sites(clean, "sales", count=3, spacing=400)
    assert proposed.crs == model.crs_ and proposed["rank"].tolist() == [1, 2, 3]
    assert proposed.to_crs(32626).distance(clean.union_all()).min() > 399
    assert proposed.backtest.index.equals(clean.index)
    assert proposed.backtest["predicted"].corr(clean["sales"], "pearson") > 0.7
    assert proposed.summary.startswith(proposed.details.verdict.headline)
    assert "store 3" in page(proposed, tmp_path)

    closed = clean.iloc[:1].translate(900)
    closed = table(closed, 32626, ["gone"], sales=[1.0], date_closed=["2020-01-01"])
    messy = pandas.concat([closed, clean])
    messy["sales"] = [f"{value:,.0f} €".replace(",", ".") for value in messy["sales"]]
    with pytest.warns(sr.SimilarRegionsWarning, match="has closed.*`as_stored`"):
        scored = model.sites(
            messy, "sales", candidates=proposed[["geometry"]].set_axis(list("cba"))
        )
    assert scored.index.tolist() == list("cba")
    assert scored["predicted"].tolist() == pytest.approx(proposed["predicted"].tolist(), rel=1e-3)
    assert scored.backtest["predicted"].isna().tolist()[:2] == [True, False]


def test_further_layers_come_as_tables_in_any_crs():
    layers = {"residents": sr.Layer(tracts().to_crs(3857), "residents", "amount")}
    layers["streets"] = table(map(LineString, TOWN.streets))
    found = sr.SimilarRegions("category").fit(shops(), layers).find(table([QUERY]), 1)
    zones, place = tracts().to_crs(32626), found.to_crs(32626).geometry[0]
    people = (zones.intersection(place).area / zones.area * zones["residents"]).sum()
    residents, streets = found.details[0].matches[0].layers
    assert residents.gaps[0].value == pytest.approx(people, rel=0.01)
    assert streets.name == "streets" and "residents" in found["layers"][0]


def test_rows_count_as_in_the_plugin():
    clean = shops().iloc[:300].assign(place_id=[f"p{row}" for row in range(300)])
    failed = spots([(0, 0), (0, TOWN.query[1]), (400, 10)], category=["bar"] * 3)
    closed = shops().iloc[300:320].assign(business_status="CLOSED_PERMANENTLY")
    messy = pandas.concat([clean, clean.iloc[:50], failed, closed]).set_index("place_id")
    with pytest.warns(sr.SimilarRegionsWarning) as heard:
        model = sr.SimilarRegions("category").fit(messy)
    assert model.categories_.to_dict() == clean["category"].value_counts().to_dict()
    assert {Path(each.filename).name for each in heard} == {Path(__file__).name}
    assert "`as_stored`" in str(heard[-1].message)
    with pytest.warns(sr.SimilarRegionsWarning, match="failed geocode|outside the CRS"):
        assert model.set_params(as_stored=True).fit(messy).n_points_ == 370


def test_a_member_of_a_struct_is_named_with_a_dot():
    cells = [{"primary": kind, "alternates": np.array(["x"])} for kind in ("bar", "inn", "bar")]
    model = sr.SimilarRegions("taxonomy.primary").fit(spots([(9, 50)] * 3, taxonomy=cells))
    assert model.categories_.to_dict() == {"bar": 2, "inn": 1}


def test_an_edit_of_the_table_counts_only_after_another_fit():
    layer, store = shops(), table([QUERY])
    model = sr.SimilarRegions("category").fit(layer)
    first = model.find(store, 1)
    layer.loc[layer.within(first.geometry[0]), "category"] = "farm"
    assert model.find(store, 1).equals(first)
    assert not model.fit(layer).find(store, 1).geometry[0].equals(first.geometry[0])


@pytest.fixture(scope="module")
def everywhere():
    lonlat, labels = on_seams()
    return spots(lonlat, kind=labels)


def towns(found):
    inside = found.to_crs(4326).representative_point()
    return [town_at(*each.coords[0]) for each in inside]


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_whole_world_is_one_search_and_the_antimeridian_cuts_a_place_in_two(everywhere, crs):
    layer = everywhere.to_crs(crs)
    found = sr.SimilarRegions("kind").fit(layer).find(spots([TOWNS["lima"]]), 4)
    assert set(towns(found)) == TOWNS.keys() - {"lima"}
    assert found.geom_type.tolist().count("MultiPolygon") == 1
    assert [layer.within(each).sum() for each in found.geometry] == found["points"].tolist()


def test_a_query_across_the_antimeridian_is_small_and_may_come_from_another_layer(everywhere):
    ring = [(179.9955, -17.004), (-179.9955, -17.004), (-179.9955, -16.996), (179.9955, -16.996)]
    fiji, lima = everywhere.cx[:, -18:-16], everywhere.cx[-78:-76, :]
    other = sr.SimilarRegions("sort").fit(fiji.rename(columns={"kind": "sort"}))
    for reference in (fiji, other):
        found = sr.SimilarRegions("kind").fit(lima).find(Polygon(ring), 1, reference=reference)
        assert towns(found) == ["lima"] and len(found.details[0].query.points) == 90


def test_results_keep_their_gap_across_a_seam(everywhere):
    model, near = (
        sr.SimilarRegions("kind").fit(everywhere),
        [box(19, 44, 21, 46), box(9, -4, 11, -2)],
    )
    found = model.find(spots([TOWNS["lima"]]), 4, within=near, gap=2500).cx[19:21, :].to_crs(32634)
    gaps = [one.distance(other) for one in found.geometry for other in found.geometry]
    assert len(found) > 1 and sorted(gaps)[len(found)] > 2400


def test_a_further_layer_reaches_every_zone(everywhere):
    values = {"home": 1, "south": 5, "seam": 1, "dateline": 9, "lima": 1}
    zones = table([Point(at).buffer(0.1) for at in TOWNS.values()], use=list(values.values()))
    model = sr.SimilarRegions("kind").fit(everywhere, sr.Layer(zones, "use", "category"))
    assert set(towns(model.find(Point(TOWNS["home"]), 2))) == {"seam", "lima"}


@pytest.mark.parametrize("continents", [False, True])
def test_a_map_of_types_shows_the_ground_and_not_the_zones(everywhere, continents):
    # A stray point puts even one town on the world's plane.
    town = pandas.concat([everywhere.cx[9:11, 45:], spots([(-100, 1)], kind=["bar"])])
    layer = everywhere if continents else town
    typed = sr.SimilarRegions("kind").fit(layer).types(count=2, region_size=200, min_points=1)
    overview = typed._document().blocks[1]
    width = overview.bounds[2] - overview.bounds[0]
    assert width == pytest.approx(28e6 if continents else 10_000, rel=0.3)


def fit(layer=None, layers=None, **params):
    return sr.SimilarRegions(**{"categories": "category", **params}).fit(
        shops() if layer is None else layer, layers
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: sr.SimilarRegions().find(QUERY), "Call `fit` first"),
        (lambda model: fit().set_params(layout=0).find(QUERY), "Call `fit` again"),
        (lambda model: fit(categories="KIND"), "`points` has no column “KIND”. Its columns: “cat"),
        (lambda model: fit(pandas.DataFrame({"a": [1]})), "`points` must be a GeoDataFrame"),
        (lambda model: fit(table([QUERY], None, category=["a"])), "`points` has no CRS"),
        (lambda model: fit(measure="like"), "`measure` must be 'character' or 'pattern'"),
        (lambda model: fit(layout=2), "`layout` must be from 0 to 1"),
        (lambda model: fit(layers=[sr.Layer(tracts(), "residents")]), "Give its Layer a `reading`"),
        (lambda model: fit(radius=0).find(QUERY.centroid), "`radius` must be above 0"),
        (lambda model: model.find("shops.gpkg"), "`query` must be a GeoDataFrame"),
        (lambda model: model.find(table([None])), "`query` has no row with a geometry"),
        (lambda model: model.find(table([Point(5e5, 5e6)])), "coordinates of `query` do not fit"),
        (lambda model: model.find(table([QUERY]), 0), "`count` must be from 1"),
        (lambda model: model.find(table([QUERY]), 2.5), "`count` must be a whole number"),
        (lambda model: model.find(table([QUERY]), size_ratio=9), "`size_ratio` must be"),
        (lambda model: model.find(table([QUERY]), within=spots([(1, 1)])), "`within` has no poly"),
        (lambda model: model.rank(table([QUERY]), spots([(120, 1)])), "All rows of `candidates`"),
        (lambda model: model.types(districts(), 1), "`count` must be from 2"),
        (lambda model: model.change(shops(), region_size=-1), "`region_size` is in metres"),
        (lambda model: model.sites(stores().assign(sales=1), "sales"), "leave `performance`"),
    ],
)
def test_errors_name_python_s_arguments(model, call, message):
    with pytest.raises(sr.SimilarRegionsError, match=re.escape(message)) as error:
        call(model)
    assert not re.search(r"\b(?!CRS|WGS)[A-Z_]{4,}\b", re.sub("“.*?”", "", str(error.value)))


def test_the_advice_that_is_reworded_still_exists():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("core/*/**/*.py"))
    source = re.sub(r'"\s*\n\s*"', "", source)
    assert [phrase for phrase in CONTROLS if phrase not in source] == []


def test_it_has_the_manner_of_scikit_learn_and_a_result_that_of_pandas(model, tmp_path):
    assert repr(model) == "SimilarRegions(categories='category')"
    assert sr.SimilarRegions(**model.get_params()).get_params() == model.get_params()
    found = model.find(table([QUERY]), 2)
    assert pickle.loads(pickle.dumps(found)).equals(found)
    again = pickle.loads(pickle.dumps(model)).find(table([QUERY]), 2, exclude=found[:0])
    assert again.equals(found)
    found.to_parquet(tmp_path / "found.parquet")
    with pytest.warns(sr.SimilarRegionsWarning, match="Give `categories`"):
        sr.SimilarRegions().fit(shops())


def test_the_manual_s_examples_run(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").partition("## The engine")[0]
    monkeypatch.chdir(tmp_path)
    files = {
        "shops": shops(),
        "best_store": table([QUERY.centroid]),
        "districts": districts().rename_axis("name").reset_index(),
        "tracts": tracts(),
        "streets": table(map(LineString, TOWN.streets)),
    }
    for name, layer in files.items():
        layer.to_file(f"{name}.gpkg")
    names = {}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        exec("\n".join(re.findall("```python(.*?)```", text, re.S)), names)
    assert geopandas.read_file("twins.gpkg")["rank"].tolist() == [1, 2, 3, 4, 5]
    assert names["districts"]["score"].idxmax().startswith("high street")
    assert "residents" in capsys.readouterr().out and Path("twins.html").exists()

"""`sites` in the toolbox: its outputs, and layers as users keep them."""

from functools import cache

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import NULL, QgsProcessingException

from layers import ORIGIN, UTM, make_layer, moved, run, squares
from stores import chain, gaps, market

pytestmark = pytest.mark.usefixtures("qgis_app")

CHAIN = chain()
NAMES = [f"Store {number}" for number in range(len(CHAIN.stores))]


def stores(sales=CHAIN.sales, kind="double", crs=UTM, shift=0):
    rows = list(zip(NAMES, np.asarray(sales, dtype=object).tolist()))
    xy = moved(CHAIN.stores + ORIGIN + shift, UTM, crs)
    return make_layer(xy, rows, f"store_name:string sales:{kind}", crs, name="stores")


def sites(**parameters):
    points = make_layer(CHAIN.xy + ORIGIN, CHAIN.labels, "kind:string")
    given = {"INPUT": points, "CATEGORY_FIELDS": ["kind"], "SITES": stores(), "COUNT": 3}
    return run("sites", **{**given, "PERFORMANCE_FIELD": "sales", **parameters})


usual = cache(sites)


def test_it_proposes_points_and_writes_every_output(tmp_path):
    files = {"SURFACE": str(tmp_path / "best.tif"), "REPORT": str(tmp_path / "sites.html")}
    done = sites(OUTPUT=str(tmp_path / "best.shp"), BACKTEST="TEMPORARY_OUTPUT", **files)
    fields = ["rank", "name", "predicted", "low", "high", "loss", "net", "net_low"]
    assert done.layer().fields().names()[:8] == fields and done.column("rank") == [1, 2, 3]
    assert gaps(done.middles(), CHAIN.stores).min() > 999 and all(done.column("name"))
    lonlat = np.transpose([done.column("lon"), done.column("lat")])
    assert lonlat == pytest.approx(done.middles("EPSG:4326"), abs=1e-6)
    assert f"It lies at {lonlat[0, 1]:.4f}° N" in (tmp_path / "sites.html").read_text("utf-8")
    assert set(done.column("like")[0].split(", ")) < set(NAMES)
    assert "beats counting" in done.outputs["VERDICT"] and not done.log.warnings
    assert done.column("actual", "BACKTEST") == done.column("sales", "BACKTEST")
    assert done.column("store_name", "BACKTEST") == NAMES
    assert np.corrcoef(done.column("predicted", "BACKTEST"), CHAIN.sales)[0, 1] > 0.8
    raster = gdal.Open(files["SURFACE"])
    west, pixel, _, north, _, _ = raster.GetGeoTransform()
    column, row = ((done.middles()[0] + ORIGIN - (west, north)) / (pixel, -pixel)).astype(int)
    values = np.frombuffer(raster.ReadRaster(), np.float32).reshape(raster.RasterYSize, -1)
    assert values[row, column] == pytest.approx(done.column("predicted")[0], rel=0.2)
    assert np.isnan(values).any() and np.nanmin(values) > 0
    assert "Store " in (tmp_path / "sites.html").read_text(encoding="utf-8")


def test_every_candidate_keeps_its_order_fields_and_shape():
    best = usual().middles()[0]
    shapes = [each.geometry() for each in squares((50_000, 0), best, side=20).getFeatures()]
    rows = [("far", 5), ("lost", 6), ("best", 7)]
    candidates = make_layer(
        [shapes[0], None, shapes[1]], rows, "note:string rank:int", UTM, "Polygon"
    )
    done = sites(CANDIDATES=candidates)
    assert done.column("candidate") == [each.id() for each in candidates.getFeatures()]
    assert done.column("note") == ["far", "lost", "best"] and done.column("rank_2") == [5, 6, 7]
    assert done.column("rank") in ([2, NULL, 1], [2, None, 1])
    assert done.rows()[2].geometry().equals(shapes[1])
    assert done.column("predicted")[2] == pytest.approx(usual().column("predicted")[0], rel=1e-3)


def test_degrees_and_numbers_stored_as_text_give_the_same_places():
    texts = [f"€ {value:,.2f}".translate(str.maketrans(",.", ".,")) for value in CHAIN.sales]
    done = sites(SITES=stores(texts, "string", "EPSG:4326"))
    assert done.middles() == pytest.approx(usual().middles(), abs=0.01)
    assert done.column("predicted") == pytest.approx(usual().column("predicted"), rel=1e-4)


def test_the_where_group_limits_the_proposals_and_districts_name_them():
    area = squares((-4000, -4000), side=8000, rows=["Old Town"], fields="district:string")
    done = sites(WITHIN=area, EXCLUDE_QUERY=True, SPACING=300, NAMES=area)
    assert len(set(done.column("name"))) == 3 and "Old Town" in done.column("name")[0]
    assert done.middles().max() <= 0 and len(done.rows()) == 3


def test_without_a_performance_field_it_still_proposes():
    done = sites(PERFORMANCE_FIELD=None, BACKTEST="TEMPORARY_OUTPUT")
    assert len(done.rows()) == 3 and "Chance gives 50%" in done.outputs["VERDICT"]
    assert min(done.column("predicted", "BACKTEST")) > 0


def test_a_further_layer_is_read_by_its_rule_but_may_not_be_the_sites():
    centres = (np.indices((8, 8)).reshape(2, -1).T - 3.5) * 2000
    incomes = np.random.default_rng(0).integers(20, 90, 64) * 1000
    zones = squares(*centres, side=2000, rows=incomes.tolist(), fields="median_income:int")
    sales = incomes[gaps(CHAIN.stores, centres).argmin(axis=1)] / 10
    done = sites(SITES=stores(sales), LAYERS=[zones], LAYER_RULES=[1, "median_income", "level", 1])
    income = incomes[gaps(done.middles()[0], centres).argmin()]
    assert income > 75_000
    assert done.column("drivers")[0].startswith(f"median income: about {income:,} within")
    own = stores()
    with pytest.raises(QgsProcessingException, match="predicted from itself"):
        sites(SITES=own, LAYERS=[own], LAYER_RULES=[1, "sales", "level", 1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (lambda: {"PERFORMANCE_FIELD": "store_name"}, "“store_name” holds “Store 0”, not a number"),
        (lambda: {"PERFORMANCE_FIELD": "turnover"}, "turnover"),
        (lambda: {"SITES": stores([None] * 40)}, "performance is missing"),
        (lambda: {"SITES": stores([5] * 40)}, "performance is constant"),
        (lambda: {"SITES": stores(shift=200_000)}, "sites lie outside the layer"),
        (
            lambda: {"SITES": make_layer([(-70, 40)] * 3, [1, 2, 3], "sales:int", "EPSG:4326")},
            "outside",
        ),
        (lambda: {"SITES": make_layer([], fields="sales:int")}, "has no sites"),
        (lambda: {"CANDIDATES": make_layer([])}, "no candidates"),
    ],
)
def test_bad_input_gets_a_clear_message(parameters, message):
    with pytest.raises(QgsProcessingException, match=message):
        sites(**parameters())


def test_net_gain_has_its_fields_its_table_and_its_raster(tmp_path):
    town, path = market(), str(tmp_path / "white.tif")
    own = make_layer(town.stores + ORIGIN, town.sales.tolist(), "sales:double")
    given = {"INPUT": make_layer(town.xy + ORIGIN), "SITES": own, "PERFORMANCE_FIELD": "sales"}
    given |= {"COMPETITORS": make_layer(town.rivals + ORIGIN), "NET_SURFACE": path}
    done = run("sites", **given, COUNT=1, SPACING=300, IMPACT="TEMPORARY_OUTPUT")
    (predicted,), (loss,), (net,) = map(done.column, ("predicted", "loss", "net"))
    assert (
        0 < loss == pytest.approx(predicted - net)
        and "take from each other" in done.outputs["VERDICT"]
    )
    assert done.column("net_low")[0] < net < done.column("net_high")[0]
    assert sum(done.column("loss", "IMPACT")) == pytest.approx(loss)
    assert set(done.column("rank", "IMPACT")) == {1}
    most = own.getFeature(done.column("site", "IMPACT")[0])
    assert gaps(done.middles()[0] + ORIGIN, [list(most.geometry().asPoint())])[0, 0] < 1500
    share = done.column("share", "IMPACT")[0]
    assert share == pytest.approx(done.column("loss", "IMPACT")[0] / most["sales"], rel=2e-6)
    assert len(str(share).strip("0.")) <= 7
    assert np.nanmax(np.frombuffer(gdal.Open(path).ReadRaster(), np.float32)) == pytest.approx(
        net, rel=0.15
    )
    with pytest.raises(QgsProcessingException, match="needs PERFORMANCE_FIELD"):
        run("sites", **{**given, "PERFORMANCE_FIELD": None})


def test_the_report_has_the_warnings_of_the_run(tmp_path):
    sites(SITES=stores([None, *CHAIN.sales[1:].tolist()]), REPORT=str(tmp_path / "sites.html"))
    assert "have no performance" in (tmp_path / "sites.html").read_text(encoding="utf-8")

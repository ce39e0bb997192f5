"""Observes the Processing algorithms: their parameters, outputs, fields and answers."""

import numpy as np
from osgeo import gdal
from qgis.core import NULL, QgsProcessingContext, QgsProcessingParameterEnum
from release_records import CHARACTER_MODEL, FIXTURES, city

from layers import ORIGIN, make_layer, provider, run, squares

TABLE = "TEMPORARY_OUTPUT"
# Values that the release's definitions let through, and that it then refused with a message.
REFUSED_BEYOND = {
    **dict.fromkeys(["find/COUNT", "searchatlas/COUNT"], (1, 1000)),
    "suggestcategories/COUNT": (1, 5_000_000),
    "buildatlas/REGION_SIZE": (10, 1_000_000),
    "learncategories/STEPS": (0, 1_000_000),
    "SIZE_RATIO": (1, 4),
    "QUEUE_SIZE": (1, 1_000_000),
    "SHORTLIST": (1, 20_480),
    "RADIUS": (0, 1_000_000),
    "LEARNING_RATE": (0, 0.1),
    "DIMENSIONS": (2, 512),
    "NEIGHBOURS": (1, 128),
    "TOPICS": (1, 256),
}


def algorithms():
    return provider().algorithms()


def accepted_values(algorithm, parameter):
    """The extremes of a number, every choice of a list, and the spellings of yes and no."""
    name, kind = parameter.name(), parameter.type()
    if kind == "number":
        limits = parameter.minimum(), min(parameter.maximum(), 2**31 - 1)
        limits = REFUSED_BEYOND.get(f"{algorithm.name()}/{name}", REFUSED_BEYOND.get(name, limits))
        return list(map(float if parameter.dataType() else int, limits))
    if kind == "enum":
        return list(range(len(parameter.options())))
    return [True, False, "true", "false", 1, 0] if kind == "boolean" else []


def accepts(parameter, value):
    return parameter.checkValueIsAcceptable(value, QgsProcessingContext())


def definition(parameter):
    found = {"type": parameter.type()}
    default = parameter.defaultValue()
    found["default"] = None if default is None or default == NULL else default
    if parameter.type() == "number":
        found["decimals"] = bool(parameter.dataType())
    if parameter.type() == "field":
        found["of"] = parameter.parentLayerParameterName()
        found["several"], found["holding"] = parameter.allowMultiple(), int(parameter.dataType())
    if parameter.type() == "source":
        found["geometries"] = {str(int(kind)): True for kind in parameter.dataTypes()}
    if parameter.isDestination():
        found["extension"] = parameter.defaultFileExtension() if "file" in found["type"] else ""
    # Only what a caller may rely on: a required parameter may become optional.
    if accepts(parameter, None):
        found["may be left out"] = True
    return found


def interface(algorithm):
    parameters = algorithm.parameterDefinitions()
    return {
        "parameters": {each.name(): definition(each) for each in parameters},
        "outputs": {each.name(): each.type() for each in algorithm.outputDefinitions()},
    }


def choices(algorithm):
    found = algorithm.parameterDefinitions()
    return {p.name(): p.options() for p in found if isinstance(p, QgsProcessingParameterEnum)}


def points(seed=1, count=700):
    columns = city(seed, count)
    names = ("kind", "tags", "size", "trend")
    rows = zip(*(np.asarray(columns[name]).tolist() for name in names))
    fields = "kind:string tags:string size:double trend:double"
    return make_layer(columns["xy"] + ORIGIN, list(rows), fields)


def clusters(*numbers, **more):
    return squares(*city(1)["centres"][list(numbers)], **more)


def table(done, name="OUTPUT"):
    """The types of a layer's fields, its CRS, and its rows with their bounds."""
    layer = done.layer(name)
    found = {"fields": {field.name(): int(field.type()) for field in layer.fields()}}
    found["crs"], found["geometry"] = layer.crs().authid(), int(layer.geometryType())
    found["rows"] = []
    for feature in layer.getFeatures():
        cells = [None if cell == NULL else cell for cell in feature.attributes()]
        row = dict(zip(layer.fields().names(), cells))
        if feature.hasGeometry():
            frame = feature.geometry().boundingBox()
            corners = [frame.xMinimum(), frame.yMinimum(), frame.xMaximum(), frame.yMaximum()]
            # In kilometres, so that the tolerance forgives another version of PROJ.
            row["(bounds)"] = np.divide(corners, 1000)
        found["rows"].append(row)
    return found


def compared(name, **given):
    """A run with Same pattern, unless a model brings its own measure."""
    parameters = {"INPUT": points(), "CATEGORY_FIELDS": ["kind"], "QUERY": clusters(0), **given}
    if "MODEL" not in given:
        parameters["MEASURE"] = 1
    return run(name, **parameters)


def matches(name="find", **given):
    done = compared(name, **{"COUNT": 2, **given})
    return {output: table(done, output) for output in ("OUTPUT", "GAPS") if output in done.outputs}


def alike(name="find", **given):
    """With the default measure of 0.2.0."""
    return matches(name, MODEL=str(CHARACTER_MODEL), **given)


def tracts():
    corners = range(-2625, 3000, 750)
    middles = [(x, y) for x in corners for y in corners]
    residents = np.random.RandomState(3).randint(50, 4000, len(middles)).tolist()
    return squares(*middles, side=750, rows=residents, fields="residents:integer")


def fields(name, *outputs, **given):
    """The fields of an analysis. Its figures are estimates, which a later release may improve."""
    given = {"INPUT": points(), "CATEGORY_FIELDS": ["kind"], **given}
    done = run(name, **given, **dict.fromkeys(outputs, TABLE))
    found = {each: table(done, each) for each in outputs}
    return {
        each: {key: held for key, held in layer.items() if key != "rows"}
        for each, layer in found.items()
    }


def stores():
    columns = city(1)
    return make_layer(columns["xy"][::17] + ORIGIN, columns["size"][::17].tolist(), "sales:double")


def vector_fields(_):
    """The number of columns follows the model."""
    held = fields("embed", "OUTPUT", AREAS=clusters(0, 1))["OUTPUT"]["fields"]
    return {name: held.get(name) for name in ("v_1", "v_2", "points", "colour")}


def heatmap(folder, **given):
    raster = gdal.Open(compared("heatmap", OUTPUT=str(folder / "a.tif"), **given).outputs["OUTPUT"])
    values = raster.ReadAsArray()
    return [values.shape, np.divide(raster.GetGeoTransform(), 1000), values[..., 3::9, 3::9]]


def atlas(folder):
    path = compared("buildatlas", REGION_SIZE=800, OUTPUT=str(folder / "a.atlas")).outputs["OUTPUT"]
    done = run("searchatlas", ATLAS=path, QUERY=clusters(0), COUNT=2, SHORTLIST=40, GAPS=TABLE)
    return [table(done), table(done, "GAPS")]


def suggestions(_):
    xy, labels = city(1)["xy"][:240], ["café", "bistro", "depot", "pond"] * 60
    given = {"INPUT": make_layer(xy + ORIGIN, labels, "kind:string"), "CATEGORY_FIELDS": ["kind"]}
    sites, embeddings = make_layer(xy[:3] + ORIGIN + 30), str(FIXTURES / "embeddings_v1.npz")
    return table(run("suggestcategories", SITES=sites, EMBEDDINGS=embeddings, COUNT=2, **given))


def topics(_):
    rows = [("sunny loft skyline", 420.0, "whole flat"), ("bunk 青年旅舍", 18.0, "bed")]
    layer = make_layer([ORIGIN, ORIGIN + 9], rows, "title:string price:double rooms:string")
    model = str(FIXTURES / "topic_model_v1.npz")
    done = run("topics", INPUT=layer, TOPIC_MODEL=model, OUTPUT_NAMES=TABLE)
    return [table(done), table(done, "OUTPUT_NAMES")]


def sites(*numbers):
    rows = [(f"site {number}", number) for number in numbers]
    return make_layer(city(1)["centres"][list(numbers)] + ORIGIN, rows, "shop:string rank:integer")


def own_place(_):
    """Whether the query is its own first result, for each way to say EXCLUDE_QUERY."""
    layer, near = points(), {"EXTENT": "498800,501200,5328800,5331200", "COUNT": 1}
    calls = [{"EXCLUDE_QUERY": value} for value in (True, False, "true", "false", 1, 0, None)]
    calls += [{}, {"REFERENCE": layer}, {"REFERENCE": points()}]
    runs = (compared("find", INPUT=layer, **near, **call) for call in calls)
    return [bool(np.abs(done.middles()[0]).max() < 200) for done in runs]


FIRST = {
    "find": lambda _: matches(GAPS=TABLE),
    "find round points": lambda _: matches(QUERY=sites(0, 3), RADIUS=450, QUERY_ID_FIELD="shop"),
    "find weighted tags": lambda _: matches(
        CATEGORY_FIELDS=["tags"], SEPARATOR=";", WEIGHT_FIELD="size", LAYOUT=0.3, CELL_SIZE=90
    ),
    "find topics": lambda _: matches(CATEGORY_FIELDS=[], TOPIC_FIELDS=["size", "trend"]),
    "find without fields": lambda _: matches(CATEGORY_FIELDS=[], METHOD=2, SIZE_RATIO=1.15),
    "find abroad": lambda _: matches(REFERENCE=points(2, 400), BALANCE=True, TURN=True),
    "find by examples": lambda _: matches(
        LIKE=clusters(3), UNLIKE=clusters(5), CATEGORY_WEIGHTS=["bar", 3, "school", 0]
    ),
    "find in places": lambda _: matches(
        WITHIN=clusters(1, 2, 6, side=1500), EXCLUDE=sites(2), EXCLUDE_DISTANCE=200, MAX_OVERLAP=0.3
    ),
    "find inside": lambda _: matches(INSIDE=clusters(0, side=3500), LEAST_SIMILAR=True),
    "find its own place": own_place,
    "find with model 1": lambda _: matches(MODEL=str(FIXTURES / "model_v1.npz"), METHOD=1),
    "find with embeddings 1": lambda _: matches(EMBEDDINGS=str(FIXTURES / "embeddings_v1.npz")),
    "rank polygons": lambda _: matches("rank", CANDIDATES=clusters(4, 0, 2), COUNT=0, GAPS=TABLE),
    "rank points": lambda _: matches("rank", CANDIDATES=sites(1, 5, 8), RADIUS=400),
    "heatmap": heatmap,
    "heatmap of two": lambda folder: heatmap(
        folder, QUERY=clusters(0, 3), EXTENT="498500,501500,5329000,5331000", LAYOUT=0.8
    ),
    "atlas": atlas,
    "suggestions of embeddings 1": suggestions,
    "topics of topic model 1": topics,
}
SECOND = {
    "find": lambda _: alike(GAPS=TABLE),
    "find round points": lambda _: alike(QUERY=sites(0, 3), RADIUS=450, QUERY_ID_FIELD="shop"),
    "find abroad": lambda _: alike(REFERENCE=points(2, 400), TURN=True),
    "find like any": lambda _: alike(LIKE=clusters(3), LIKE_ANY=True),
    "find in filtered points": lambda _: alike(FILTER="size > 1", MATCH_LABELS=False),
    "find with further layers": lambda _: alike(
        LAYERS=[tracts()], LAYER_RULES=[1, "residents", "amount", 1], GAPS=TABLE
    ),
    "rank": lambda _: alike("rank", CANDIDATES=clusters(4, 0, 2), COUNT=0),
    "heatmap": lambda folder: heatmap(folder, MODEL=str(CHARACTER_MODEL)),
    "fields of sites": lambda _: fields(
        "sites", "OUTPUT", "BACKTEST", SITES=stores(), PERFORMANCE_FIELD="sales", SPACING=100
    ),
    "fields of typology": lambda _: fields(
        "typology", "OUTPUT", TYPES=3, REGION_SIZE=700, TURN=True
    ),
    "fields of change": lambda _: fields(
        "change", "OUTPUT", REFERENCE=points(1, 500), REGION_SIZE=700
    ),
    "fields of embed": vector_fields,
    "fields of matchcategories": lambda _: fields("matchcategories", "OUTPUT"),
}
ANSWERS = {"0.1.0": FIRST, "0.2.0": SECOND}

"""What OpenStreetMap's tags make of an element: a place, a district, a street, land or water."""

from __future__ import annotations

import re
from collections.abc import Mapping

Tags = Mapping[str, str]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# The keys of places, of which the first that fits gives the category. A key with no list of values
# takes any. The lists hold the kinds that the bundled models were trained on, and other premises
# that the lexicon knows. Street furniture, such as benches, bus stops and car parks, is not listed.
PLACES = {
    "amenity": _words(
        """animal_boarding animal_shelter arts_centre bank bar bicycle_rental biergarten
        boat_rental bureau_de_change bus_station cafe car_rental car_wash casino childcare cinema
        clinic college community_centre conference_centre courthouse coworking_space crematorium
        dentist doctors dojo driving_school embassy events_venue exhibition_centre fast_food
        ferry_terminal fire_station food_court fuel gambling grave_yard hookah_lounge hospital
        ice_cream internet_cafe karaoke_box kindergarten language_school library love_hotel
        marketplace monastery money_transfer music_school music_venue nightclub nursing_home
        pharmacy place_of_worship planetarium police post_office prison pub public_bath
        public_building research_institute restaurant school social_centre social_facility
        stripclub studio taxi theatre townhall university vehicle_inspection veterinary"""
    ),
    "shop": (),
    "tourism": _words(
        """alpine_hut apartment aquarium artwork attraction camp_site caravan_site chalet gallery
        guest_house hostel hotel motel museum picnic_site theme_park viewpoint zoo"""
    ),
    "leisure": _words(
        """adult_gaming_centre amusement_arcade bowling_alley dance dog_park escape_game
        fitness_centre garden golf_course hackerspace horse_riding ice_rink marina miniature_golf
        park pitch playground sauna sports_centre sports_hall stadium swimming_area water_park"""
    ),
    "healthcare": (),
    "craft": (),
    "office": (),
    "railway": ("station", "halt"),
    "historic": ("castle", "monument", "ruins"),
    "landuse": ("cemetery",),
    "building": ("dormitory",),
}
# These values say too little, or something else, without their key.
_RENAMED = {
    ("office", "charity"): "non profit",
    ("office", "government"): "government office",
    ("office", "it"): "software company",
    ("office", "telecommunication"): "telecommunications company",
    ("shop", "farm"): "farm shop",
    ("shop", "fishing"): "fishing shop",
    ("shop", "fuel"): "fuel shop",
    ("shop", "water"): "water shop",
    ("tourism", "apartment"): "holiday rental",
    ("healthcare", "doctor"): "doctors",
    ("healthcare", "centre"): "clinic",
    ("healthcare", "alternative"): "alternative medicine",
    ("healthcare", "laboratory"): "medical laboratory",
}
_PLACEHOLDERS = _words(
    "yes no none other unknown fixme shop store vacant empty closed disused abandoned construction"
)
_VALUE = re.compile(r"[a-z][a-z_ -]{0,39}")

OUTLINED_DISTRICTS = ("suburb", "quarter", "neighbourhood")
DISTRICTS = ("city", "borough", "town", "village", "hamlet", *OUTLINED_DISTRICTS)
STREETS = {
    **{
        f"{name}{link}": name
        for name in _words("motorway trunk primary secondary tertiary")
        for link in ("", "_link")
    },
    **dict.fromkeys(("residential", "unclassified", "living_street"), "minor"),
    "pedestrian": "pedestrian",
}
LAND_USES = {
    "amenity": dict.fromkeys(("university", "college", "school", "hospital"), "institutional"),
    "leisure": dict.fromkeys(("park", "golf_course"), "park"),
    "natural": {"wood": "forest"},
    "landuse": {
        **{use: use for use in _words("residential commercial retail industrial military")},
        **{use: use for use in _words("railway construction cemetery forest farmland")},
        **dict.fromkeys(("education", "institutional"), "institutional"),
        **dict.fromkeys(("recreation_ground", "village_green"), "park"),
        **dict.fromkeys(("allotments", "meadow", "orchard", "vineyard"), "farmland"),
        "port": "industrial",
    },
}
WATERS = {"natural": ("water",), "waterway": ("riverbank",), "landuse": ("reservoir",)}

# Each key that can make an element of use, with its values. None listed means any.
WANTED: dict[str, tuple[str, ...]] = {}
for _group in (PLACES, LAND_USES, WATERS, {"highway": STREETS, "natural": ("coastline",)}):
    for _key, _values in _group.items():
        WANTED[_key] = tuple(dict.fromkeys((*WANTED.get(_key, ()), *_values)))


def place_category(tags: Tags) -> str:
    """An element's one category, in plain words, or "" if it is no place that is in use."""
    if "yes" in (tags.get("disused"), tags.get("abandoned")) or (
        tags.get("opening_hours") == "closed"
    ):
        return ""
    for key, listed in PLACES.items():
        value = tags.get(key, "").partition(";")[0].strip().lower()
        if not value or (listed and value not in listed) or value in _PLACEHOLDERS:
            continue
        # In some cities, every house's garden is mapped.
        private = tags.get("access") == "private"
        private |= tags.get("garden:type") in ("residential", "private")
        if _VALUE.fullmatch(value) and not (private and value == "garden"):
            return _RENAMED.get((key, value), value.replace("_", " "))
    return ""


def land_use(tags: Tags) -> str:
    uses = (table.get(tags.get(key, "")) for key, table in LAND_USES.items())
    return next(filter(None, uses), "")


def is_water(tags: Tags) -> bool:
    return any(tags.get(key) in values for key, values in WATERS.items())

import pytest

from similar_regions.core.attributes.fields import AttributeFields

FLAT = ["id", "names.primary", "taxonomy.primary", "taxonomy.hierarchy", "taxonomy.alternates"]


@pytest.mark.parametrize(
    ("members", "fields"), [(["primary"], FLAT[2:3]), (["alternates", "primary"], FLAT[2::2])]
)
def test_members_of_a_struct_are_found_as_fields_of_their_own(members, fields):
    nested = AttributeFields(["taxonomy"], members=members)
    assert nested.among(FLAT) == AttributeFields(fields)
    assert nested.among(["id", "taxonomy"]) == nested
    back = AttributeFields(fields).among(["id", "taxonomy"])
    assert (back.categories, set(back.members)) == (("taxonomy",), set(members))

import gzip

import numpy as np
import pytest

from similar_regions.core.dataset import read_csv
from similar_regions.core.errors import FileError, InputError


def test_a_gzipped_file_with_a_byte_order_mark_and_quotes_is_read(tmp_path):
    text = '\ufeffkind,lat,lon\n"Bar, pub;Café",48.2,16\n\ncafé,48.3,16\n'
    path = tmp_path / "points.csv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    points = read_csv(path, "kind", separator=";")
    assert dict(zip(points.attributes.keys, points.sums())) == {"bar, pub": 1, "café": 2}
    assert np.diff(points.xy[:, 1]) == pytest.approx(11_120, abs=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column 'lon'"),
        ("lon,lat,kind\n1,2,bar", "no column 'category'"),
        ("lon,lat,category", "no points"),
        ("lon,lat,category\n1,2,bar, pub", "Row 1 .* has 4 cells"),
        ("lon,lat,category\n1,,bar", "not a number"),
        ("lon,lat,category\n500000,4000000,bar", "not WGS 84 degrees"),
        ("lon,lat,category\nnan,2,bar", "not WGS 84 degrees"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_fault(tmp_path, text, message):
    path = tmp_path / "points.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_csv(path)


def test_a_file_that_is_not_utf8_is_refused(tmp_path):
    path = tmp_path / "points.csv"
    path.write_bytes("lon,lat,category\n1,2,café".encode("latin-1"))
    with pytest.raises(FileError, match="UTF-8"):
        read_csv(path)

import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from citehop.featurestore.outputs import write_output


def test_intervals_are_written_as_iso_durations(tmp_path):
    spans = duckdb.sql("SELECT unnest([INTERVAL '1 year 2 days 90.5 seconds', NULL]) AS span").to_arrow_table()
    write_output(tmp_path / "spans.csv", [spans])
    write_output(tmp_path / "spans.json", [spans])
    assert (tmp_path / "spans.csv").read_text() == 'span\n"P12M2DT90.5S"\n\n'
    assert json.loads((tmp_path / "spans.json").read_text()) == [{"span": "P12M2DT90.5S"}, {"span": None}]


def test_no_column_is_lost_to_another_of_its_name(tmp_path):
    table = pa.table([[1], [2], [3], [pa.MonthDayNano([0, 3, 0])]], ["title", "title", "title_1", "span"])
    write_output(tmp_path / "both.json", [table])
    write_output(tmp_path / "both.parquet", [table])
    rows = [{"title": 1, "title_2": 2, "title_1": 3, "span": "P0M3DT0S"}]
    assert json.loads((tmp_path / "both.json").read_text()) == rows
    assert pq.read_table(tmp_path / "both.parquet").to_pylist() == rows

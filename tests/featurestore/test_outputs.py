import json

import duckdb

from citehop.featurestore.outputs import write_output


def test_intervals_are_written_as_iso_durations(tmp_path):
    spans = duckdb.sql("SELECT unnest([INTERVAL '1 year 2 days 90.5 seconds', NULL]) AS span").to_arrow_table()
    write_output(tmp_path / "spans.csv", [spans])
    write_output(tmp_path / "spans.json", [spans])
    assert (tmp_path / "spans.csv").read_text() == 'span\n"P12M2DT90.5S"\n\n'
    assert json.loads((tmp_path / "spans.json").read_text()) == [{"span": "P12M2DT90.5S"}, {"span": None}]

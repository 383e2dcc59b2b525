"""Puts values.parquet into a Feast online store in this folder: on the Redis port given, or else in SQLite.

serve.py runs it with the Python of Feast's own environment. The service `precomputed` keeps each pair's values as
one record, which is Feast's fastest lookup.
"""

import sys
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureService, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.types import Float32, Int64, String

online = f"{{type: redis, connection_string: '127.0.0.1:{sys.argv[1]}'}}" if sys.argv[1:] else "{path: online.db}"
Path("feature_store.yaml").write_text(
    f"project: peer\nprovider: local\nregistry: registry.db\n"
    f"online_store: {online}\nentity_key_serialization_version: 3\n"
)
values, keys = pd.read_parquet("values.parquet"), ["author", "paper"]
is_number = {key: pd.api.types.is_integer_dtype(values[key]) for key in keys}
schema = [Field(name=key, dtype=Int64 if is_number[key] else String) for key in keys]
schema += [Field(name=column, dtype=Float32) for column in values.columns.drop(keys)]
values["at"] = pd.Timestamp.now("UTC")
values.to_parquet("source.parquet")

entities = [Entity(name=key, value_type=ValueType.INT64 if is_number[key] else ValueType.STRING) for key in keys]
source = FileSource(path="source.parquet", timestamp_field="at")
view = FeatureView(name="pairs", entities=entities, schema=schema, source=source)
store = FeatureStore(".")
store.apply([*entities, view, FeatureService(name="plain", features=[view])])
store.write_to_online_store("pairs", values)
store.apply([FeatureService(name="precomputed", features=[view], precompute_online=True, precompute_omit_names=True)])


def as_value(given):
    return Value(string_val=given) if isinstance(given, str) else Value(int64_val=given)


pairs = [EntityKey(join_keys=keys, entity_values=map(as_value, pair)) for pair in values[keys].to_numpy(object)]
assert store.precompute_feature_service("precomputed", entity_keys=pairs) == len(values)

"""The verbs in any order, against plain dictionaries of what the store should hold."""

import shutil
import tempfile
from collections import Counter
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import CitehopError

FILES = st.sampled_from(["a.csv", "b.csv", "c.csv"])
PAIR_SETS = st.sampled_from(["mine", "other"])
QUICK = {"trees": 2, "folds": 2, "holdout_share": 0.3}


class Verbs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.project = self.root / "project"
        self.project.mkdir()
        self.rng = np.random.default_rng(0)
        self.unused = [(int(n) % 20, int(n) // 20) for n in self.rng.permutation(20 * 200)]
        self.sources = []  # (file name, edges), oldest first
        self.pairs = {}  # name → rows
        self.earlier = {}  # version → (sources, pairs)
        self.brought = {}  # version → the pair sets that came with the change that ended it
        self.version = 1

    def teardown(self):
        shutil.rmtree(self.root)

    @property
    def store(self):
        return self.project / "store"

    def new_edges(self, count):
        return [self.unused.pop() for _ in range(count)]

    def write(self, name, edges):
        (self.project / name).write_text("author,paper\n" + "".join(f"{a},{p}\n" for a, p in edges))
        return self.project / name

    def become(self, sources=None, pairs=None, *, restoring=False):
        sources, pairs = (self.sources if sources is None else sources), (self.pairs if pairs is None else pairs)
        has_lost_pairs = any(pairs.get(name) != rows for name, rows in self.pairs.items())
        is_changed = has_lost_pairs or sources != self.sources or (restoring and pairs != self.pairs)
        if self.sources and is_changed:
            self.brought[self.version] = pairs.keys() - self.pairs.keys()
            self.earlier[self.version] = deepcopy((self.sources, self.pairs))
            self.version += 1
        self.sources, self.pairs = sources, pairs

    def alone_under_their_names(self):
        names = Counter(name for name, _ in self.sources)
        return [source for source in self.sources if names[source[0]] == 1]

    @initialize()
    def start(self):
        self.add_a_batch("a.csv")

    @rule(name=FILES)
    def add_a_batch(self, name):
        edges = self.new_edges(80)
        jobs.ingest(self.write(name, edges), store=self.store)
        self.become([*self.sources, (name, edges)])

    @rule(data=st.data())
    def ingest_again(self, data):
        jobs.ingest(self.write(*data.draw(st.sampled_from(self.sources))), store=self.store)

    @precondition(alone_under_their_names)
    @rule(data=st.data(), added=st.sampled_from([0, 5]))
    def edit(self, data, added):
        old = name, edges = data.draw(st.sampled_from(self.alone_under_their_names()))
        edited = edges[3:] + self.new_edges(added)
        if any(edited == held for _, held in self.sources):
            return
        jobs.ingest(self.write(name, edited), store=self.store)
        self.become([*(source for source in self.sources if source != old), (name, edited)])

    @rule(name=FILES, by_run=st.booleans())
    def replace(self, name, by_run):
        edges = self.new_edges(80)
        if by_run:
            jobs.run(self.write(name, edges), features="counts", store=self.store, **QUICK)
        else:
            jobs.ingest(self.write(name, edges), replace=True, store=self.store)
        self.become([(name, edges)])

    @precondition(lambda self: len(self.sources) > 1)
    @rule(data=st.data())
    def drop_source(self, data):
        position = data.draw(st.integers(0, len(self.sources) - 1))
        jobs.drop("source", Store(self.store).sql("FROM sources")["name"][position], store=self.store)
        self.become(self.sources[:position] + self.sources[position + 1 :])

    @precondition(lambda self: self.earlier)
    @rule(data=st.data())
    def restore(self, data):
        number = data.draw(st.sampled_from([None, *self.earlier]))
        jobs.restore(number, store=self.store)
        number = number or max(self.earlier)
        sources, pairs = self.earlier[number]
        staying = {name: rows for name, rows in self.pairs.items() if name not in self.brought[number]}
        self.become(sources, staying | pairs, restoring=True)

    @rule(name=PAIR_SETS)
    def add_pairs(self, name):
        rows = self.new_edges(4) + self.sources[0][1][:2]
        jobs.add_pairs(name, self.write("pairs.csv", rows), store=self.store)
        self.become(pairs=self.pairs | {name: rows})

    @precondition(lambda self: self.pairs)
    @rule(data=st.data())
    def drop_pairs(self, data):
        name = data.draw(st.sampled_from(sorted(self.pairs)))
        jobs.drop("pairs", name, store=self.store)
        self.become(pairs={other: rows for other, rows in self.pairs.items() if other != name})

    @precondition(lambda self: self.pairs)
    @rule(data=st.data())
    def materialize(self, data):
        name = data.draw(st.sampled_from(sorted(self.pairs)))
        jobs.materialize("counts", pairs=name, store=self.store)
        assert Store(self.store).manifest.is_fresh(name, "counts")

    @rule()
    def train(self):
        jobs.train("counts", store=self.store, **QUICK)
        assert Store(self.store).manifest.is_model_fresh("counts")

    @rule(
        name=FILES, slip=st.sampled_from([{"features": "cuonts"}, {"overrides": {"counts.x": 1}}, {"threshold": 0.5}])
    )
    def run_with_a_slip(self, name, slip):
        before = (self.store / "manifest.json").read_bytes()
        with pytest.raises(CitehopError):
            jobs.run(self.write(name, self.new_edges(80)), store=self.store, **slip)
        assert (self.store / "manifest.json").read_bytes() == before

    @rule(keep=st.integers(0, 2))
    def gc(self, keep):
        jobs.gc(store=self.store, keep=keep)
        left = {version.number for version in Store(self.store).manifest.earlier}
        assert len(left) <= 2 * keep
        datasets = [sources for sources, _ in reversed(self.earlier.values()) if sources != self.sources]
        latest = [sources for at, sources in enumerate(datasets) if sources not in datasets[:at]][:keep]
        self.earlier = {number: held for number, held in self.earlier.items() if number in left}
        assert all(sources in [kept for kept, _ in self.earlier.values()] for sources in latest)

    @rule(how=st.sampled_from([shutil.copytree, shutil.move]))
    def work_elsewhere(self, how):
        self.project = Path(how(self.project, self.project.with_name(f"{self.project.name}+")))

    @rule()
    def lose_the_originals(self):
        for file in self.root.glob("*/*.csv"):
            file.unlink()

    @invariant()
    def holds_what_it_should(self):
        store = Store(self.store)

        def rows(query):
            return [tuple(row.values()) for row in store.sql(query, to="arrow").to_pylist()]

        edges = Counter(edge for _, edges in self.sources for edge in edges)
        assert {(a, p): count for a, p, count in rows("SELECT author, paper, count FROM reads")} == edges
        assert rows("SELECT path, rows FROM sources") == [(str(self.project / n), len(e)) for n, e in self.sources]
        assert rows("SELECT version FROM versions") == [(number,) for number in (*self.earlier, self.version)]
        assert {name for name, pair_set in store.manifest.pairs.items() if not pair_set.drawn} == self.pairs.keys()
        reads_of = Counter(author for author, _ in edges)
        for name, given in self.pairs.items():
            assert rows(f'SELECT author, paper FROM {name}.pairs ORDER BY "row"') == given
            if store.manifest.is_fresh(name, "counts"):
                served = store.features("counts", name)["author_reads"].tolist()
                assert served == [reads_of[author] for author, _ in given]
        assert not len(jobs.verify(store=store))


TestVerbs = Verbs.TestCase
TestVerbs.settings = settings(max_examples=6, stateful_step_count=16)

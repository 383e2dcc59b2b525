import numpy as np
import pytest
from scipy.sparse import csr_array

from citehop.data.events import generate_events, random_candidates
from citehop.models.candidates import Survey, random_lists, random_pool, tell_mechanism
from citehop.models.folds import evaluation_folds, query_folds
from citehop.schemas.errors import InputError

TIME = np.arange(1000.0)


def known(fold, time=TIME):
    """For each event of the fold, how many events it knows."""
    return np.searchsorted(time, fold.horizon(time, np.arange(fold.first, fold.stop)))


def test_evaluation_splits_at_the_quantiles_and_updates_history_in_batches():
    *_, validation, test = evaluation_folds(TIME, np.ones(1000), 20)
    assert (validation.first, test.first, test.stop) == (700, 850, 1000)
    assert known(test).tolist() == np.arange(850, 1000, 20).repeat(20)[:150].tolist()


def test_folds_repeat_the_gap_with_history_frozen():
    folds = query_folds(TIME, 1050, 1149, 10_000)
    assert [(fold.first, fold.stop) for fold in folds] == [(start, start + 100) for start in range(500, 1000, 100)]
    for fold in folds:
        assert set(known(fold)) == {fold.first - 50}
        assert fold.known_until <= TIME[fold.first - 50]


def test_years_know_the_year_before():
    years = np.arange(2000.0, 2020).repeat(50)
    for fold in query_folds(years, 2020, 2020, 100):
        assert known(fold, years).tolist() == [event // 50 * 50 for event in range(fold.first, fold.stop)]


def test_queries_among_the_events_train_on_earlier_ones_with_live_history():
    folds = query_folds(TIME, 600, 900, 10_000)
    assert folds[-1].stop == 600
    assert all(known(fold).tolist() == list(range(fold.first, fold.stop)) for fold in folds)


def test_a_gap_longer_than_the_events_is_repeated_as_far_as_it_fits():
    folds = query_folds(TIME, 1000, 9000, 10_000)
    assert len(folds) == 2
    assert all(len(fold) > 400 and len(set(known(fold))) == 1 and known(fold)[0] > 50 for fold in folds)


def test_queries_before_the_events_are_refused():
    with pytest.raises(InputError, match="earlier than the first query"):
        query_folds(TIME, 1, 2000, 100)


def survey_of(source, lists, size=1001):
    return Survey(len(lists), 0, 1, np.bincount(lists.ravel(), minlength=size), source, lists)


@pytest.mark.parametrize("mechanism", ["random", "retrieved", "borrowed"])
def test_tells_how_lists_were_made(mechanism):
    source, target, _ = generate_events(6000, 100, 900, repeat=0.9)
    visited = csr_array((np.ones(5000), (source[:5000], target[:5000])), shape=(100, 1001))
    lists, _ = random_candidates(target[5000:], 100, 1000, 20, np.random.default_rng(0))
    if mechanism == "retrieved":
        lists[:, :5] = np.argsort(-visited.toarray())[source[5000:], :5]
    elif mechanism == "borrowed":
        lists[:] = np.argsort(-visited.sum(0))[:20]
    assert tell_mechanism(survey_of(source[5000:], lists), visited, 0) == mechanism


@pytest.mark.parametrize(("high", "cold_share"), [(801, 0), (1001, 0.2)])
def test_random_lists_offer_cold_targets_only_if_the_queries_do(high, cold_share):
    rng, events = np.random.default_rng(0), np.r_[0, np.ones(800), np.zeros(200)]
    true = rng.integers(1, 1001, 2000)
    lists = np.c_[true, rng.integers(1, high, (2000, 49))]
    pool = random_pool(survey_of(true, lists), events, events, true, 0)
    assert (pool > 800).mean() == pytest.approx(cold_share, abs=0.01)
    drawn = random_lists(true, pool, 50, rng, distinct=True)
    assert (drawn == true[:, None]).any(1).all()
    assert np.mean([len(set(row)) for row in drawn]) > 49.99


def test_random_lists_favour_popular_targets_if_the_queries_do():
    rng, events = np.random.default_rng(0), np.r_[0, np.full(100, 64), np.ones(900)]
    lists = rng.choice(1001, (2000, 50), p=events / events.sum())
    pool = random_pool(survey_of(lists[:, 0], lists), events, events, lists[:, 0], 0)
    assert (pool <= 100).mean() == pytest.approx(6400 / 7300, abs=0.01)


def test_the_loss_is_cross_entropy_plus_a_hinge_on_the_hardest():
    torch = pytest.importorskip("torch")
    from citehop.models.setnet import list_loss

    logits = np.random.default_rng(0).normal(size=30)
    hinge = np.maximum(1 + np.sort(logits[1:])[-16:] - logits[0], 0).mean()
    padded = torch.tensor(np.r_[logits, -np.inf][None])
    assert list_loss(padded, torch.tensor([0])) == pytest.approx(np.log(np.exp(logits).sum()) - logits[0] + hinge / 2)

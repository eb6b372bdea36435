import numpy as np
import pytest
from scipy import stats

from outgrow.core.randomness import normal, random_words, uniform
from outgrow.core.statistics import difference_interval, mean_interval
from outgrow.evaluation.verdict import judge


def test_intervals_match_scipy():
    random = np.random.default_rng(0)
    first, second = random.normal(1, 2, 60), random.normal(0, 3, 60)
    assert mean_interval(first) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    welch = stats.ttest_ind(first, second[:40], equal_var=False)
    assert difference_interval(first, second[:40]) == pytest.approx(welch.confidence_interval())
    paired = stats.ttest_rel(first, second)
    assert difference_interval(first, second, paired=True) == pytest.approx(paired.confidence_interval())


def test_a_rare_failure_that_the_student_has_not_met_yet_is_no_proof():
    teacher = np.r_[np.ones(4980), np.zeros(20)]
    assert judge(np.ones(100), teacher, "log").verdict == "unclear"
    assert judge(np.zeros(100), 1 - teacher, "log").verdict == "unclear"


@pytest.mark.parametrize(("student", "verdict"), [(-13, "better"), (-15, "unclear"), (-17, "worse")])
def test_a_task_without_chance_gets_an_exact_verdict(student, verdict):
    assert judge(np.full(10, student), np.full(5, -15), "log").verdict == verdict


@pytest.mark.parametrize("episodes", [0, 1])
def test_too_few_episodes_give_no_interval(episodes):
    verdict = judge(np.arange(10.0), np.full(episodes, -100.0), "log")
    assert (verdict.verdict, verdict.interval) == ("unclear", None)
    assert "at least two" in str(verdict)


def test_equal_policies_are_rarely_called_better():
    random = np.random.default_rng(0)
    verdicts = [judge(random.exponential(size=100), random.exponential(size=30), "log").verdict for _ in range(1000)]
    assert verdicts.count("better") <= 50


def test_words_depend_on_their_position_and_not_on_how_they_are_fetched():
    whole = random_words(7, "test", 0, (10, 3))
    np.testing.assert_array_equal(whole[4:9], random_words(7, "test", 4, (5, 3)))
    assert not np.isin(whole, [random_words(8, "test", 0, (10, 3)), random_words(7, "other", 0, (10, 3))]).any()


def test_words_become_uniform_and_normal_numbers():
    words = random_words(0, "test", 0, (20_000, 2))
    assert stats.kstest(uniform(words[:, 0]), "uniform").pvalue > 0.01
    assert stats.kstest(normal(*words.T), "norm").pvalue > 0.01
    assert all(0 < edge < 1 for edge in uniform(np.array([0, 2**32 - 1], np.uint32)))

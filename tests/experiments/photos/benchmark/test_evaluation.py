from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import top_k_accuracy_score

import bayes
from experiments.photos.benchmark import compare_confusions, evaluate_concepts, report_concepts
from experiments.photos.stimuli import photo_trials
from experiments.photos.taxonomies import cut_to, default_taxonomy, matched
from perception import Classifier, find_images, train_classifier
from perception.images import folder_labels


@pytest.fixture(scope="module")
def taxonomy(photos):
    return bayes.Taxonomy.from_folders(photos)


@pytest.fixture(scope="module")
def labels(photos):
    return dict(zip(find_images(photos), folder_labels(find_images(photos)), strict=True))


def noisy_features(labels, taxonomy, seed):
    values = 3 * np.eye(16)[taxonomy.leaves.get_indexer(list(labels.values()))]
    values += np.random.default_rng(seed).normal(size=values.shape)
    return xr.DataArray(values.astype(np.float32), {"item": list(labels)}, ("item", "feature"))


@pytest.fixture(scope="module")
def features(labels, taxonomy):
    return noisy_features(labels, taxonomy, seed=0)


@pytest.fixture(scope="module")
def classifier(taxonomy):
    """The ideal one for these features, with its classes in another order than the taxonomy's."""
    leaves = tuple(taxonomy.leaves[::-1])
    return Classifier(3 * np.eye(16)[::-1], np.zeros(16), leaves, leaves)


@pytest.fixture(scope="module")
def design(photos, taxonomy):
    return photo_trials(photos, taxonomy, n_trials=24)


@pytest.fixture(scope="module")
def simulator(taxonomy, classifier, features):
    return bayes.GeneralizationModel(taxonomy, classifier.percepts(features), sigma=3, strength=0.5, lapse=0.1)


@pytest.fixture(scope="module")
def simulated(design, simulator):
    asked = design.merge(pd.DataFrame({"participant": list("abcdef")}), how="cross")
    return simulator.simulate(asked, seed=0).to_frame()


@pytest.fixture(scope="module")
def evaluate(taxonomy, classifier, features):
    def run(frame, **options):
        trials = bayes.read_trials(frame, responses="response" in frame)
        return evaluate_concepts(trials, taxonomy, classifier, features, **options)

    return run


def test_against_the_sampled_node(evaluate, design, labels, taxonomy, classifier, features):
    evaluation = evaluate(design, labels=labels, sigma=8)
    ap = evaluation.summary()["ap"]
    assert ap["IC"] == 1
    assert ap["NP"] > ap["VG-full"] > max(ap["PM"], ap["HC"], ap["NN"])
    model = bayes.GeneralizationModel(taxonomy, classifier.percepts(features), sigma=8)
    assert np.allclose(evaluation.scores["VG-full"], model.compile(design).p_yes(), atol=1e-4)
    levels = evaluation.per_level()
    assert levels["truth"].tolist() == (levels["query_level"] <= levels["example_level"]).tolist()


@pytest.mark.slow
def test_the_sampled_node_is_named_in_every_table_and_never_called_human(evaluate, design, tmp_path):
    report_concepts(evaluate(design)).write(tmp_path)
    tables = list(tmp_path.glob("*.csv"))
    assert len(tables) == 6
    for table in tables:
        assert set(pd.read_csv(table)["ground_truth"]) == {"the sampled node"}
    for name in ("report.html", "summary.json", "precision-recall.svg", "per-level.svg"):
        assert not any(word in (tmp_path / name).read_text().lower() for word in ("human", "people", "person"))


def test_a_folds_own_answers_play_no_part_in_its_scores(evaluate, simulated):
    first = evaluate(simulated)
    own = first.answers["fold"] == 0
    assert first.answers.groupby("participant")["fold"].nunique().max() == 1
    second = evaluate(simulated.assign(response=simulated["response"].mask(own, 1 - simulated["response"])))
    pd.testing.assert_frame_equal(first.scores[own], second.scores[own])
    for method in ("VG-full+NN", "Baselines", "Others"):
        assert not np.allclose(first.scores[method][~own], second.scores[method][~own])


def test_counts_score_as_their_single_answers(evaluate, simulated):
    keys = ["trial", "examples", "query"]
    counts = simulated.groupby(keys)["response"].agg(response="sum", n_answers="size").reset_index()
    singly, counted = evaluate(simulated), evaluate(counts)
    methods = ["VG-full", "VG", "NN", "PM", "HC"]
    pd.testing.assert_frame_equal(singly.summary().loc[methods], counted.summary().loc[methods])
    assert singly.agreement == pytest.approx(counted.agreement)


def test_trials_linked_by_an_example_are_held_out_together(evaluate, labels):
    a, b, c, d, e = list(labels)[::20][:5]
    rows = [(shown, query, query == a) for shown in (a, f"{a}|{b}", f"{b}|{c}", d) for query in (a, e)]
    folds = evaluate(pd.DataFrame(rows, columns=["examples", "query", "response"]), hold_out="examples").answers["fold"]
    assert (folds == folds[0]).tolist() == [True] * 6 + [False] * 2


@pytest.mark.slow
def test_fitting_finds_the_simulated_parameters_on_the_other_folds(evaluate, simulated, simulator):
    evaluation = evaluate(simulated.assign(half=simulated["participant"] < "d"), hold_out="half", fit=True)
    assert np.allclose(evaluation.tuned["strength"], 0.5, atol=0.25)
    error = evaluation.scores.sub(np.asarray(simulator.compile(simulated).p_yes()), axis=0).abs().mean()
    assert error["VG-fitted"] < 0.03 < error["VG-full"]


def test_unusable_trials_are_refused(evaluate, design, simulated):
    for frame, options, message in [
        (design.drop(columns="in_concept"), {}, "no ground truth"),
        (design.assign(in_concept="maybe"), {}, "'maybe'"),
        (design.assign(in_concept=1), {}, "both yes and no"),
        (design, {"fit": True}, "needs people's answers"),
        (design.assign(query="c0000"), {}, "is a label"),
        (design.assign(negatives=design["query"][0]), {}, "negative"),
        (design, {"hold_out": "query_level"}, "varies within a trial"),
        (design, {"labels": {}}, "no label for"),
        (simulated.assign(site="x"), {"hold_out": "site"}, "one group"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(frame, **options)


@pytest.mark.slow
def test_the_unlearned_confusion_stands_in_for_refits(labels, taxonomy):
    def several(seeds):
        parts = [noisy_features(labels, taxonomy, seed).pad(feature=(0, 200)) for seed in seeds]
        joined = xr.concat(parts, "item")
        return joined.fillna(np.random.default_rng(seeds[0]).normal(size=joined.shape).astype(np.float32))

    train, test = several(range(5)), several(range(5, 10))
    classifier = train_classifier(train)
    perplexity = compare_confusions(classifier, train, test)["perplexity"]
    assert perplexity["unlearned"] < min(perplexity["training"], perplexity["validation"])
    assert perplexity["unlearned"] == pytest.approx(perplexity["ten refits"], rel=0.1)
    with pytest.raises(ValueError, match="not trained on these"):
        compare_confusions(classifier, train, test, seed=1)


def test_a_taxonomy_and_a_classifier_are_cut_to_what_they_share(taxonomy, classifier):
    part = cut_to(taxonomy, ["c0000", "c0001", "c1"])
    assert (part.leaves_of("c000"), part.children("c1")) == (["c0000", "c0001"], [])
    with pytest.warns(UserWarning, match="other 2 classes"), pytest.warns(UserWarning, match="does not know 'c1'"):
        fewer, smaller = matched(classifier, part)
    assert set(fewer.leaves) == set(smaller.leaves) == {"c0000", "c0001"}
    with pytest.raises(ValueError, match="joined by id"):
        matched(replace(classifier, leaves=tuple("abcdefghijklmnop")), taxonomy)
    with pytest.raises(ValueError, match="'c00' lies above"):
        cut_to(taxonomy, ["c00", "c0000"])
    with pytest.raises(ValueError, match="no node with the id 'pug'"):
        cut_to(taxonomy, ["pug"])
    with pytest.raises(ValueError, match="not WordNet ids"):
        default_taxonomy(["pug"])


@pytest.mark.slow
def test_a_class_above_others_is_a_leaf_for_the_rest_of_its_kind():
    dog, dalmatian, pug, cat = classes = ("n02084071", "n02110341", "n02110958", "n02123045")
    space = default_taxonomy(classes)
    assert (set(space.leaves), set(space.leaves_of(f"any {dog}"))) == (set(classes), {dog, dalmatian, pug})
    assert space.to_frame()["name"][[f"any {dog}", dog]].tolist() == ["dog", "other dog"]
    percepts = Classifier(9 * np.eye(4), np.zeros(4), classes, classes).percepts(
        xr.DataArray(np.eye(4), {"item": list("abcd")}, ("item", "feature"))
    )
    p_yes = bayes.GeneralizationModel(space, percepts, sigma=1).predict(["b", "c"], ["a", "d"])
    assert p_yes[0] > 0.99 > p_yes[1]
    assert cat not in space.leaves_of(f"any {dog}")


def test_the_regression_lines_and_top_five_accuracy(design, labels, taxonomy, classifier, features):
    classifier = replace(classifier, bias=np.arange(16.0))
    trials = bayes.read_trials(design, responses=False)
    evaluation = evaluate_concepts(trials, taxonomy, classifier, features, labels=labels)
    levels, line = evaluation.per_level(), evaluation.regressions().loc["PM"]
    assert [line["slope"], line["intercept"]] == pytest.approx(np.polyfit(levels["PM"], levels["truth"], 1))
    logits, truth = classifier.logits(features.values), classifier.positions(list(labels.values()))
    assert evaluation.accuracy["top5_accuracy"] == pytest.approx(top_k_accuracy_score(truth, logits, k=5))
    assert evaluation.accuracy["accuracy"] < evaluation.accuracy["top5_accuracy"] < 1


@pytest.mark.parametrize(("one", "other"), [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])
def test_classes_and_nodes_are_joined_in_either_unicode_form(classifier, one, other):
    rest = classifier.leaves[1:]
    taxonomy = bayes.Taxonomy.from_edges([(leaf, "thing") for leaf in (one, *rest)])
    assert set(cut_to(taxonomy, [other, rest[0]]).leaves) == {other, rest[0]}
    head, space = matched(replace(classifier, leaves=(other, *rest)), taxonomy)  # A cut would warn.
    assert head.leaves == tuple(space.leaves) == (other, *rest)

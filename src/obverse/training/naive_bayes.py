"""Naive Bayes: one pass for the statistics, and the weights follow."""

from obverse.families.statistics import Families, Statistics, build_encoder, gather
from obverse.generative.bayes_rule import joint_parameters
from obverse.model.model import Model
from obverse.model.record import Record
from obverse.tables.labels import Classes, class_shares
from obverse.tables.schema import Schema
from obverse.training.dataset import Dataset
from obverse.training.settings import NaiveBayesSettings


def fit_naive_bayes(data: Dataset, families: Families, settings: NaiveBayesSettings) -> Model:
    statistics = gather(families, data.shards)
    return model_from_statistics(statistics, families, data.classes, data.schema, settings)


def model_from_statistics(
    statistics: Statistics,
    families: Families,
    classes: Classes,
    schema: Schema,
    settings: NaiveBayesSettings,
) -> Model:
    prior = settings.class_prior
    shares = None if prior is None else class_shares(prior, classes, "class_prior")
    return Model(
        method=settings.method,
        settings=settings.stored(),
        classes_=classes,
        schema=schema,
        families=families,
        encoder=build_encoder(families, statistics),
        parameters=joint_parameters(families, statistics, settings.smoothing(), shares),
        record=Record(statistics.class_rows),
        statistics=statistics,
    )

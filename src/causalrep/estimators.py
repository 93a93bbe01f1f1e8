"""scikit-learn estimators over the three phases."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    OneToOneFeatureMixin,
    RegressorMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from causalrep.adapt.adaptation import Adaptation
from causalrep.adapt.intervals import USUAL_COVERAGE
from causalrep.core.config import merge
from causalrep.core.dataset import Array
from causalrep.core.errors import CausalrepWarning, DataError
from causalrep.core.files import output_folder
from causalrep.data.follow_up import Horizon, at_horizon, follow_up_of, outcomes
from causalrep.data.overview import confounding
from causalrep.data.own import split_task
from causalrep.data.screening import check_target
from causalrep.data.tables.options import check_limit, holding_out, trusting
from causalrep.data.targets import cluster_names, partial_labels, read_arguments
from causalrep.data.task import Task
from causalrep.evaluate.held_out import HeldOut
from causalrep.fit.estimator import AsGiven, check_estimator, sharing_warnings
from causalrep.methods import AUTO, Method
from causalrep.model.adapting import (
    adapted,
    before_and_after,
    partly_coded,
    partly_followed,
    ready_to_adapt,
)
from causalrep.model.drift import signatures_of
from causalrep.model.equation import as_equation, has_equation, terms
from causalrep.model.model import Model, Prediction, bounds_of, check_intervals
from causalrep.model.reasons import check_explainable, explain
from causalrep.model.storage import read_model, store_model
from causalrep.workflow.fitting import (
    ERM,
    check_request,
    check_takes_shortcut,
    check_task,
    fewest_domains,
    fit_model,
    model_settings,
    trusted_columns,
    with_settings,
)
from causalrep.workflow.run import ESTIMATOR

NO_DOMAINS = "No sample_domain was given, so nothing can tell causes from shortcuts."
ONE_DOMAIN = "There is only one domain, so nothing can tell causes from shortcuts."


def _warn(texts: Iterable[str], calls: int = 1) -> None:
    """Warn at the user's line, which lies so many `calls` above the caller."""
    for text in texts:
        warnings.warn(text, CausalrepWarning, stacklevel=2 + calls)


def _write_report(target: str, adaptation: Adaptation, held: HeldOut | None, folder: Path) -> None:
    # Here, as predicting needs no matplotlib.
    from causalrep.report.validation_page import render_adaptation

    with output_folder(folder, "validation") as scratch:
        render_adaptation(target, adaptation, held).write(scratch)


def _in_order(X: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """Put columns whose labels are not text, which scikit-learn ignores, in the training order."""
    given = [str(label) for label in X.columns]
    if sorted(given) == sorted(labels):
        return X.iloc[:, pd.Index(given).get_indexer(labels)]
    is_unlabelled = list(X.columns) == list(range(len(given)))
    moved = {new for new, old in zip(given, labels, strict=False) if new != old} & set(labels)
    if moved and not is_unlabelled and len(given) == len(labels):
        raise DataError(
            f"X has other columns than in training, and its column {min(moved)} has moved. "
            "Give the same columns, or an array."
        )
    return X


class _Invariant(TransformerMixin, BaseEstimator):
    # A search's own `groups` and weights are often its splitter's and its scorer's, so ours come
    # only on request.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "sample_domain": True,
        "sample_weight": False,
        "groups": False,
        "shortcut": True,
    }

    def __init__(
        self,
        method: str | Method = AUTO,
        random_state: Any = None,
        settings: Mapping[str, Any] | None = None,
        estimator: Any = None,
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.settings = settings
        self.estimator = estimator

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_domain: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        shortcut: Any = None,
    ) -> Self:
        """Find what predicts y alike in every domain, and fit a predictor on that alone.

        If this fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : data frame, or array of shape (n, features) or (n, channels, height, width)
            A table, which may hold text, dates and missing values; or images. The other methods
            take X in the same form, and match a frame's columns by name.
        y : array-like of shape (n,)
            The target. With a `horizon`, it holds (event, time) for each row.
        sample_domain : array-like of shape (n,), optional
            Each row's site, device or period. Without it, this warns and fits plain ERM, except
            for a time to event. With one domain, no shortcut is sought. Rows of a
            negative domain whose labels are masked, as skada's targets are, are left out.
        sample_weight : array-like of shape (n,), optional
            How much each row counts in the predictor; only their proportions matter. Rows of
            weight 0 are left out, and discovery counts every other row once.
        groups : array-like of shape (n,), optional
            Whose each row is, such as which patient's. A group stays on one side of the validation
            split, and counts once in discovery.
        shortcut : array-like of shape (n,), optional
            Each row's value of a suspected shortcut, which "auto" and "balanced" then remove
            untested. Leave it out of X. It is not needed for prediction.
        """
        fresh = copy.copy(self)
        fresh.__dict__.pop("feature_names_in_", None)
        fresh._fit(X, y, sample_domain, sample_weight, groups, shortcut)
        notices = []
        if len(fresh.model_.card.domains) == 1 and shortcut is None and self.method != ERM:
            notices = [NO_DOMAINS if sample_domain is None else ONE_DOMAIN]
        stored = fresh.model_.card.warnings
        _warn([*notices, *(text for text in stored if text != confounding(stored))])
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fresh.__dict__)
        return self

    def _fit(
        self, X: Any, y: Any, sample_domain: Any, sample_weight: Any, groups: Any, shortcut: Any
    ) -> None:
        method = str(self.method)
        values = dict(self.settings or {})
        check_request(method, values)
        if self.estimator is not None:
            check_estimator(self.estimator, "classes" if is_classifier(self) else "quantity")
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        inputs = self._inputs(X, reset=True)
        horizon = self._horizon()
        if horizon:
            with self._trusting():
                follow_up = follow_up_of(inputs, y, horizon)
            y = follow_up["time"]
        given = read_arguments(inputs, y, sample_domain, sample_weight, groups, shortcut)
        if len(given.rows) < len(inputs):
            is_table = isinstance(inputs, pd.DataFrame)
            inputs = inputs.iloc[given.rows] if is_table else inputs[given.rows]
        task = with_settings(self._task(inputs, given.y, given.domain), values)
        target = getattr(y, "name", None)
        task = replace(
            task,
            warnings=given.warnings,
            weights=given.weights,
            cluster=given.cluster,
            shortcut=given.shortcut,
            target=target if isinstance(target, str) else task.target,
            named=hasattr(self, "feature_names_in_"),
        )
        if horizon:
            task = at_horizon(task, follow_up[given.rows], horizon)
        if self.estimator is not None:
            labels = self.classes_.tolist() if is_classifier(self) else []
            own = AsGiven(
                self.estimator, dict(zip(task.classes, labels, strict=True)), given.weight_unit
            )
            values = merge(values, {"fit": {ESTIMATOR: own}})
        has_domains = sample_domain is not None
        if shortcut is not None:
            check_takes_shortcut(method)
        elif not has_domains and method != ERM and not (horizon and method == AUTO):
            method = ERM
            values.pop("baseline", None)
        if method != ERM and has_domains:
            check_task(task, fewest_domains(method, shortcut is not None))
        if not has_domains:  # Plain ERM claims nothing of a new site, but it learns from y too.
            check_target(replace(task, named=False))

        seed = self._seed()
        benchmark = split_task(task, [], 0.0, seed, screen=has_domains)
        _warn(benchmark.warnings, calls=2)  # They may quote a row, so the model keeps none.
        model = fit_model(benchmark, method, model_settings(task.kind, values), seed)
        model.card.signatures = signatures_of(model.parts["model"], benchmark.train)
        model.card.named = hasattr(self, "feature_names_in_")
        if isinstance(X, pd.DataFrame) and not model.card.named:
            model.card.column_labels = [str(label) for label in X.columns]
        if not horizon:
            model.card.classes = self.classes_.tolist() if is_classifier(self) else []
        self._adopt(model)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _horizon(self) -> Horizon | None:
        return None

    def _task(self, inputs: Any, y: Array, domain: Array) -> Task:
        raise NotImplementedError

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.causes_ = model.causes
        self.method_ = model.card.method
        self.adaptation_ = model.card.adaptation
        self.equation_ = terms(model) if has_equation(model) else None
        return self

    def _inputs(self, X: Any, reset: bool = False) -> Any:
        """Return a data frame with text for names, or an array of images or their features."""
        if not reset:
            check_is_fitted(self)
        if len(getattr(X, "shape", ())) == 4:
            if reset:
                self.n_features_in_ = X.shape[1]
            elif self.model_.card.table:
                raise DataError("This model was fitted on a table, and X holds images.")
            return check_array(X, allow_nd=True, dtype=[np.float32, np.uint8])
        if not reset and not self.model_.card.table:
            return check_array(X, dtype=np.float32)
        if isinstance(X, pd.DataFrame):
            if not X.columns.is_unique or not X.size:
                raise DataError(
                    "X needs at least one row and one column, and no two columns of one name."
                )
            has_names = not isinstance(X.columns, pd.RangeIndex)
            if not reset and has_names and hasattr(self, "feature_names_in_"):
                return X  # Matched by name, in any order.
            if not reset:
                X = _in_order(X, self.model_.card.column_labels)
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return X.set_axis(list(names), axis=1)

    def _trusting(self) -> AbstractContextManager[None]:
        return trusting(trusted_columns(self.settings))

    def _predict(self, X: Any) -> Prediction:
        inputs = self._inputs(X)
        with self._trusting():
            prediction = self.model_.predict(inputs)
        _warn(prediction.warnings, calls=2)
        return replace(prediction, outputs=prediction.outputs.astype(np.float64))

    def adapt(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        report: str | PathLike[str] | None = None,
    ) -> Self:
        """Return a new fitted estimator for the one site that these rows are of.

        Without labels, it learns anew how a removed shortcut goes with the target. With a few, it
        corrects the offset, the slope and the shortcut. A weighting of the classes in `fit` stays.
        Its `adaptation_` says what changed and why. If nothing did, that is also a warning.

        Parameters
        ----------
        X : data frame or array
            The site's rows, in the form that `fit` took, with any column that was dropped.
        y : array-like of shape (n,), optional
            Their labels, with None or NaN for a row that has none.
        groups : array-like of shape (n,), optional
            Whose each row is. The report's cross-validation keeps a group's labels together.
        report : path, optional
            A folder for a report of the performance before and after, on labels that were held out.
        """
        inputs = self._inputs(X)
        card = self.model_.card
        labels = weights = None
        with self._trusting():
            if y is not None and card.horizon:
                follow_up = follow_up_of(inputs, y, card.horizon)
                labels, weights = partly_followed(follow_up, card.horizon)
            elif y is not None:
                labels, notices = partly_coded(partial_labels(inputs, y, card.classes), card)
                _warn(notices)
            prediction = ready_to_adapt(self.model_).predict(inputs)
        model, adaptation = adapted(self.model_, prediction, labels, weights=weights)
        if report is not None:
            check_consistent_length(inputs, groups)
            cluster = None if groups is None else cluster_names(pd.Series(np.ravel(groups)))
            given = (self.model_, prediction, labels, weights, cluster)
            held = before_and_after(*given) if adaptation.changes else None
            _write_report(card.target, adaptation, held, Path(report))
        _warn(prediction.warnings)
        _warn([] if adaptation.changes else [" ".join(adaptation.account)])
        # The two share their weights, and nothing else.
        local = copy.deepcopy(self, {id(self.model_): model})._adopt(model)
        local.adaptation_ = adaptation
        return local

    def as_equation(self) -> Self:
        """Return a new fitted estimator that predicts by `equation_`."""
        check_is_fitted(self)
        model = as_equation(self.model_)
        return copy.deepcopy(self, {id(self.model_): model})._adopt(model)

    def explain(self, X: Any) -> pd.DataFrame:
        """Return how far each column moved each row's prediction from that of a typical row.

        The effects are Shapley values, and a row's add up to that difference. They are in the
        target's unit, or in the event's risk, or in the chance of the likeliest of many classes.
        """
        check_is_fitted(self)
        check_explainable(self.model_.card)
        effects = explain(self.model_, self._predict(X)).effects
        return effects.set_axis(X.index) if isinstance(X, pd.DataFrame) else effects

    def transform(self, X: Any) -> Array:
        """Return what the predictor reads: the kept columns as numbers, or the kept latents."""
        inputs = self._inputs(X)
        with self._trusting():
            return self.model_.transform(inputs).astype(np.float64)

    def encode(self, X: Any) -> Array:
        """Return every latent, kept or dropped, as (n, latents). `causes_.kept` lists the kept.

        It needs a method that has a decoder, such as "icrl" or "content_style".
        """
        inputs = self._inputs(X)
        with self._trusting():
            return self.model_.latents(inputs)

    def decode(self, z: Any) -> Array | pd.DataFrame:
        """Return the rows that `encode`'s latents mean, in the form and the units that `fit` took.

        A model on a pretrained backbone gives that backbone's features.
        """
        check_is_fitted(self)
        return self.model_.decode(check_array(z, dtype=np.float32))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns of `transform`.

        A kept column has its own name, with one column such as `ward_north` for each category or
        part of a date. Latents are `latent0`, `latent1` and so on.
        """
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(self.model_.transformed_names(names), object)

    def outside_support(self, X: Any) -> Array:
        """Mark the rows with a value beyond the training range, or a category that is new."""
        inputs = self._inputs(X)
        with self._trusting(), holding_out():  # It shows where a site is odd, so it refuses none.
            return np.array(self.model_.predict(inputs).outside) != ""

    def save(self, folder: str | PathLike[str]) -> None:
        """Store the model for `causalrep.load` and `causalrep predict`.

        An `estimator` that could not be loaded without running code from the files is refused.
        If it stores training rows, as a support vector machine does, this warns.

        Parameters
        ----------
        folder : path
            A new or empty folder, or one that holds only an earlier model.
        """
        check_is_fitted(self)
        store_model(self.model_, Path(folder))
        _warn(sharing_warnings(self.model_.card.notes))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class InvariantClassifier(ClassifierMixin, _Invariant):
    """A classifier that leans only on what predicts the class alike in every training domain.

    Parameters
    ----------
    method : str or Method, default="auto"
        "auto", the name of a method or of a baseline, or a method of your own.
    random_state : int, RandomState or None, default=None
        Fixes every random choice.
    settings : mapping, optional
        Any of `validation` and the sections `identify`, `discover`, `fit` and `predictor` of
        params.yaml; `baseline`, the options of a baseline that is given as `method`; and `trust`,
        the columns to take as they are, though `fit` or `predict` would refuse or mend them.
    estimator : scikit-learn classifier, optional
        The final predictor, on the columns or latents that are kept. It gets the labels and the
        weights as they were given, and any `groups` if its splitter takes them.
    horizon : float, optional
        For a time to event, the time by which to predict the risk. y then holds (event, time), as
        in scikit-survival, and the classes are False and True: whether the event came by then.

    Attributes
    ----------
    causes_ : Causes
        A verdict on each column or latent, in `causes_.verdicts`.
    method_ : str
        The method that was used.
    adaptation_ : Adaptation or None
        On what `adapt` returns: what it changed, why, and what it assumed.
    equation_ : DataFrame or None
        Of a table, the terms and coefficients of a regression on the kept columns.
    classes_ : array
        The labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> site = np.repeat(["a", "b", "c"], 200)
    >>> age = rng.normal(size=600)
    >>> ill = age + rng.normal(size=600) > 0
    >>> marker = ill * np.repeat([2, 0, -2], 200) + rng.normal(size=600)
    >>> X = pd.DataFrame({"age": age, "marker": marker})
    >>> model = InvariantClassifier(random_state=0).fit(X, ill, sample_domain=site)
    >>> model.causes_.named("shortcut")
    ['marker']
    """

    def __init__(
        self,
        method: str | Method = AUTO,
        random_state: Any = None,
        settings: Mapping[str, Any] | None = None,
        estimator: Any = None,
        horizon: float | None = None,
    ) -> None:
        super().__init__(method, random_state, settings, estimator)
        self.horizon = horizon

    def _horizon(self) -> Horizon | None:
        return None if self.horizon is None else Horizon.of(self.horizon)

    def _task(self, inputs: Any, y: Array, domain: Array) -> Task:
        if self.horizon is not None:  # `at_horizon` makes these classes of the times.
            self.classes_ = np.array([False, True])
            return Task(inputs, y, domain)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        advice = "Merge the rare ones, or use InvariantRegressor."
        check_limit("y", "classes", len(self.classes_), advice)
        return Task(inputs, codes.astype(np.int64), domain, tuple(map(str, self.classes_)))

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class."""
        return softmax(self._predict(X).outputs, axis=1)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        best = self._predict(X).outputs.argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or with a `horizon` the AUROC by then, allowing for censoring."""
        check_is_fitted(self)
        if not (horizon := self.model_.card.horizon):
            return super().score(X, y, sample_weight)
        follow_up = follow_up_of(X, y, horizon)
        follow_up["weight"] = 1.0 if sample_weight is None else sample_weight
        known = outcomes(follow_up, horizon)
        return roc_auc_score(known.y, self.predict_proba(X)[:, 1], sample_weight=known.weights)


class InvariantRegressor(RegressorMixin, _Invariant):
    """A regressor that leans only on what predicts the target alike in every training domain.

    Parameters
    ----------
    method, random_state, settings
        As for `InvariantClassifier`.
    estimator : scikit-learn regressor, optional
        The final predictor, on the columns or latents that are kept.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> rng = np.random.default_rng(0)
    >>> site = np.repeat(["a", "b", "c"], 200)
    >>> dose = rng.normal(size=600)
    >>> y = dose + rng.normal(size=600)
    >>> X = np.column_stack([dose, y * np.repeat([1, 0, -1], 200) + rng.normal(size=600)])
    >>> model = InvariantRegressor(random_state=0, estimator=Ridge())
    >>> model.fit(X, y, sample_domain=site).transform(X).shape
    (600, 1)
    """

    def _task(self, inputs: Any, y: Array, domain: Array) -> Task:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_array(values, ensure_2d=False, dtype=np.float32, input_name="y")  # Not too large.
        return Task(inputs, values, domain)

    def predict(self, X: Any) -> Array:
        """Return each row's predicted value."""
        return self._predict(X).outputs[:, 0]

    def predict_interval(self, X: Any, coverage: float = USUAL_COVERAGE) -> Array:
        """Return each row's lower and upper bound, as (n, 2).

        They rest on the errors at held-out training sites, so they allow for the site being new.
        They follow each row's own spread, widen beyond the training range, and stay within the
        target's natural limits. After `adapt` they follow the errors of that site.

        Parameters
        ----------
        coverage : float, default=0.9
            The share of rows that should lie within their bounds, on average over new sites.
            More than the held-out rows support is refused.
        """
        check_is_fitted(self)
        _warn(check_intervals(self.model_.card, coverage))
        bounds = bounds_of(self.model_.card, self._predict(X), coverage)
        assert bounds is not None
        return bounds


def load(folder: str | PathLike[str]) -> InvariantClassifier | InvariantRegressor:
    """Read a stored model. No code from its files is run.

    It is for predicting. Its `settings` and `estimator` are left unset, so give them again before
    a refit: `model_.card.settings` says what they were.

    Parameters
    ----------
    folder : path
        What `save` or `causalrep fit` wrote, or the folder of a study's run.

    Examples
    --------
    >>> load("model").predict(new_rows)  # doctest: +SKIP
    """
    model = read_model(Path(folder))
    card = model.card
    kind = InvariantClassifier if card.classes else InvariantRegressor
    estimator = kind(AUTO if card.choice else card.method, card.seed)
    estimator.n_features_in_ = card.shape[0]
    if card.classes:
        estimator.classes_ = np.array(card.classes)
    if card.horizon:
        estimator.classes_ = np.array([False, True])
        estimator.set_params(horizon=card.horizon.time)
    if card.table and card.named:
        estimator.feature_names_in_ = np.array([field.name for field in card.table.fields], object)
    return estimator._adopt(model)

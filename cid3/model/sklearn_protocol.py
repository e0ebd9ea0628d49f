"""What scikit-learn asks of an estimator, without importing it until it asks."""

import inspect
from functools import cache
from typing import Any, ClassVar, Self

from cid3.errors import brief, some
from cid3.model.description import Description

# The value of sklearn.utils.metadata_routing.UNCHANGED.
UNCHANGED = "$UNCHANGED$"


def parameter_defaults(estimator_class: type) -> dict[str, Any]:
    return _read_signature(estimator_class)


@cache
def _read_signature(estimator_class: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator_class).parameters.values()
    return {p.name: p.default for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


class SklearnEstimator:
    _description: ClassVar[Description]
    _estimator_type = "classifier"  # or "regressor"; scikit-learn before 1.6 reads it too

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. They are checked, and take effect, at the next `fit`."""
        defaults = self._defaults()
        if unknown := [name for name in params if name not in defaults]:
            raise ValueError(
                f"Invalid parameter {some(unknown)} for {type(self).__name__}. It has {', '.join(defaults)}."
            )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return parameter_defaults(cls)

    def __repr__(self) -> str:
        shown = (
            (name, repr(getattr(self, name)), repr(default)) for name, default in self._defaults().items()
        )
        changed = (f"{name}={value}" for name, value, default in shown if value != default)
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=not self._description.ranks_event)
            if classifies
            else None,
            regressor_tags=None if classifies else RegressorTags(),
            input_tags=InputTags(allow_nan=True),
        )

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's routing on, `fit` and `score` get `sample_weight` unless told otherwise."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name, alias in {"sample_weight": True, **self._requests().get(method, {})}.items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _get_default_requests(self) -> Any:
        """scikit-learn 1.6 and 1.7 look here for what `score` wants, and without it score unweighted."""
        return self.get_metadata_routing()

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn routes to `fit`, as with its own estimators."""
        return self._request(
            "fit", ("sample_weight", "feature_names", "X_val", "y_val", "top", "groups"), requests
        )

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn routes to `score`."""
        return self._request("score", ("sample_weight",), requests)

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        copy = type(self)(**{name: clone(value, safe=False) for name, value in self.get_params().items()})
        if self._requests():
            copy._routing_requests = self._requests()
        return copy

    def _requests(self) -> dict[str, dict[str, bool | str | None]]:
        return getattr(self, "_routing_requests", {})

    def _request(self, method: str, known: tuple[str, ...], requests: dict[str, bool | str | None]) -> Self:
        if unknown := [name for name in requests if name not in known]:
            raise TypeError(f"{method} takes no {some(unknown)}; it takes {some(known)}.")
        requests = {
            name: alias
            for name, alias in requests.items()
            if not (isinstance(alias, str) and alias == UNCHANGED)
        }
        for name, alias in requests.items():
            if not (
                alias is None or isinstance(alias, bool) or (isinstance(alias, str) and alias.isidentifier())
            ):
                raise ValueError(
                    f"The request for {name} must be True, False, None or a name; got {brief(alias)}."
                )
        earlier = self._requests()
        self._routing_requests = {**earlier, method: {**earlier.get(method, {}), **requests}}
        return self

"""The options as pyspark.ml Params."""

from collections.abc import Callable
from typing import Any, Self

from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasInputCol, HasOutputCol

from tfidf_spark.errors import UserError
from tfidf_spark.settings import MODEL_GROUPS, Option, Settings, options_in, parse_option


def param_name(option: str) -> str:
    """min_df is minDF, as in MLlib."""
    first, *others = option.split("_")
    return first + "".join(word.upper() if word in ("df", "idf", "tf") else word.title() for word in others)


class Columns(HasInputCol, HasOutputCol):
    def __init__(self) -> None:
        super().__init__()
        self._setDefault(inputCol="text", outputCol="features")

    def setInputCol(self, value: str) -> Self:
        return self._set(inputCol=value)

    def setOutputCol(self, value: str) -> Self:
        return self._set(outputCol=value)

    def setParams(self, **params: Any) -> Self:
        if unknown := [name for name in params if not self.hasParam(name)]:
            raise UserError(
                f"Unknown param {unknown[0]!r}. The params are: {', '.join(param.name for param in self.params)}."
            )
        return self._set(**params)


class ModelOptions(Params):
    """A Param, a getter and a setter for each option of the model."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{param_name(option.name): option.default for option in options_in(*MODEL_GROUPS)})

    def settings(self) -> Settings:
        return Settings().override(
            {option.name: self.getOrDefault(param_name(option.name)) for option in options_in(*MODEL_GROUPS)}
        )


class FittedOptions:
    """A getter for each option that a model was fitted with. They are no Params, as they cannot change."""


def _declare(option: Option) -> None:
    name = param_name(option.name)
    # Spark's own converters would turn the count 1 into the share 1.0.
    convert: Callable[[Any], Any] = lambda value: parse_option(option.name, value)  # noqa: E731
    setattr(ModelOptions, name, Param(Params._dummy(), name, option.description, convert))
    capitalized = name[0].upper() + name[1:]
    setattr(ModelOptions, f"get{capitalized}", lambda self: self.getOrDefault(name))
    setattr(ModelOptions, f"set{capitalized}", lambda self, value: self._set(**{name: value}))
    setattr(FittedOptions, f"get{capitalized}", lambda self: getattr(self.fitted.settings, option.name))


for _option in options_in(*MODEL_GROUPS):
    _declare(_option)

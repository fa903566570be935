"""Objects that hold settings only. scikit-learn's tools can clone and tune them, but it is not imported."""

import inspect
from typing import Any, Self

from fieldguide.base.errors import InputError, listing


class Settings:
    """Its settings are its constructor's arguments, each kept in the attribute of the same name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the settings, as in scikit-learn.

        Args:
            deep: Also list those of a setting that has its own, as ``outer__inner``.

        Returns:
            The values by name.
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for outer, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{outer}__{inner}": item for inner, item in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, as in scikit-learn.

        Args:
            params: Their new values.

        Returns:
            This object.
        """
        for key in sorted(params):  # so a setting is replaced before its own settings are changed
            outer, _, inner = key.partition("__")
            if outer not in (names := self._defaults()):
                raise InputError(
                    f"{type(self).__name__} has no setting {outer!r}. It has {listing(names, 40) or 'none'}."
                )
            if inner:
                getattr(self, outer).set_params(**{inner: params[key]})
            else:
                setattr(self, outer, params[key])
        return self

    def __repr__(self) -> str:
        given = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = [f"{name}={given[name]}" for name, usual in self._defaults().items() if given[name] != repr(usual)]
        return f"{type(self).__name__}({', '.join(changed)})"

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters.values()
        return {
            each.name: each.default for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

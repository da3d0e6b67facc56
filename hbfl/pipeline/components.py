"""From a config node with a `_target_` to something callable."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.utils import get_object
from pydantic import ConfigDict, create_model

from hbfl.io import UserError, provenance
from hbfl.pipeline.settings.base import parse


@dataclass(frozen=True)
class Bound:
    """A target with its configured arguments. It asks for the others by parameter name."""

    target: Callable[..., Any]
    arguments: dict[str, Any]

    def wants(self, name: str) -> bool:
        return name not in self.arguments and name in inspect.signature(self.target).parameters

    def check(self, key: str, *args: Any, **offered: Any) -> None:
        """Refuse now what calling with these arguments would refuse later."""
        try:
            inspect.signature(self.target).bind(*args, **self._keywords(offered))
        except TypeError as error:
            raise UserError(f"{key}._target_: {error}. Add it as +{key}.NAME=VALUE.") from error

    def given(self, **offered: Any) -> Bound:
        return Bound(self.target, self._keywords(offered))

    def __call__(self, *args: Any, **offered: Any) -> Any:
        return self.target(*args, **self._keywords(offered))

    def _keywords(self, offered: dict[str, Any]) -> dict[str, Any]:
        return self.arguments | {name: value for name, value in offered.items() if self.wants(name)}


def bind(node: dict[str, Any], key: str) -> Bound:
    """Import the target, and check the node's other keys against its annotations."""
    given = {name: value for name, value in node.items() if name != "_target_"}
    try:
        target = get_object(node["_target_"])
        parameters = inspect.signature(target).parameters.values()
    except (ImportError, KeyError, TypeError, ValueError) as error:
        reason = str(error).splitlines()[-2:][0]
        raise UserError(
            f"{key}._target_={node.get('_target_')} cannot be used: {reason}"
        ) from error
    types = {p.name: p.annotation for p in parameters if p.name in given}
    unknown = [n for n, t in types.items() if t is inspect.Parameter.empty or isinstance(t, str)]
    fields: dict[str, Any] = {n: (Any if n in unknown else kind, ...) for n, kind in types.items()}
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters)
    config = ConfigDict(extra="allow" if open_ended else "forbid", arbitrary_types_allowed=True)
    return Bound(target, dict(parse(create_model(key, __config__=config, **fields), given, key)))


def as_reward(build: Bound, key: str, **offered: Any) -> Callable[..., Any]:
    """A function of sources and translations with its arguments given, or a class's instance."""
    if file := getattr(inspect.getmodule(build.target), "__file__", None):
        provenance.note(Path(file))
    is_class = inspect.isclass(build.target)
    build.check(key, *([] if is_class else ["sources", "translations"]), **offered)
    reward: Callable[..., Any] = build(**offered) if is_class else partial(build, **offered)
    return reward

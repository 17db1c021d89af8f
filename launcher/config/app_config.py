"""The config of a sweep whose parameters belong to a Hydra program, which gets them as they were typed.

`resume` does not start the program to check the values that it adds, so a bad one fails its trials.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from analysis.errors import InputError
from launcher.config import overrides
from launcher.config.compose import Composer
from launcher.config.hydra_adapter import HydraError, HydraLoader
from launcher.config.interpolation import Resolver
from launcher.config.layers import Choice, Layers, PointConfig, Stack
from launcher.config.overrides import Setting
from launcher.config.sweep_config import SweepConfig
from launcher.config.tree import RESERVED, Tree, merge
from launcher.installation import BUILT_IN_CONF
from launcher.sweep.hydra_app import HydraApp
from launcher.sweep.plan import Request

# A program's own `device` or `iterations` is the parameter `app.device` or `app.iterations`.
_CLASH = rf"(?:app\.)*(?:{'|'.join(RESERVED)})(?![\w-])"
_OURS = re.compile(rf"([+~]*)(?:hydra\.sweeper\.)?(?=(?:{'|'.join(RESERVED)})(?![\w-]))")
_POINT = "(point)"  # the config group whose options are the points' layers
_TRIAL_DIR = r"\${oc.env:LAUNCHER_TRIAL_DIR}"  # the program fills it in, so no path needs Hydra's quoting
_AS_A_TRIAL = (
    "hydra.mode=RUN",
    f"hydra.run.dir={_TRIAL_DIR}",
    f"hydra.sweep.dir={_TRIAL_DIR}",
    "hydra.sweep.subdir=.",
    "hydra.job.num=${hydra.job.num}",
    "hydra.job.id=${hydra.job.num}",
    "++hydra.callbacks.benchmark._target_=hydra_plugins.benchmark_sweeper._trial.TrialCallback",
)


def as_parameter(override: str) -> str:
    """Return one of the program's overrides with a key that cannot be taken for one of ours."""
    return re.sub(rf"^([+~]*)(?={_CLASH})", r"\1app.", override)


def _for_program(override: str) -> str:
    return re.sub(rf"^([+~]*)app\.(?={_CLASH})", r"\1", override)


def literal(text: str) -> str:
    """Return the config value that stands for exactly this text."""
    return re.sub(r"(\\*)\$\{", lambda found: found[1] * 2 + r"\${", text)


def config_for(
    request: Request, folders: Sequence[Path] | None, settle_device: Callable[[Resolver], str]
) -> SweepConfig:
    """Return a request's config. A Hydra program's conf/ is its own, so none of it is read."""
    if request.app:
        return AppConfig(request, folders or [BUILT_IN_CONF], settle_device)
    return SweepConfig(request, folders, settle_device)


@dataclass(frozen=True, slots=True)
class _Arguments:
    """The program's overrides, which remember how each value was spelled."""

    launched: dict[tuple[str, str], str] = field(default_factory=dict)  # by prefix and key, in their order
    spellings: dict[tuple[str, str], str] = field(default_factory=dict)  # by key and the value's repr

    def parse(self, text: str, loader: HydraLoader) -> Setting:
        try:
            parsed = loader.parse(text, overrides.check_size, spelled=True)
        except HydraError as error:
            raise InputError(
                f"Cannot read the override {text!r}: {str(error).splitlines()[0]}. Write KEY=VALUE."
            ) from None
        if not parsed.values:
            raise InputError(f"{text} gives no values here, where a glob sees no configs. List them.")
        # As sweep.json will give them back.
        values = json.loads(json.dumps(parsed.values), parse_constant=lambda name: str(float(name)))
        repeat = None
        if len(set(map(repr, values))) < len(values):
            repeat = (
                f"{parsed.key} has one value twice, as Hydra reads it, which would make duplicate points. "
                f"Remove one, or, where two spellings are different text, quote them: \"v='3.1','3.10'\"."
            )
        if parsed.prefix != "~":
            for value, spelling in zip(values, parsed.spellings, strict=True):
                self.spellings.setdefault((parsed.key, repr(value)), spelling)
        return Setting(parsed.prefix, parsed.key, tuple(values), parsed.swept, repeat)

    def of(self, values: Tree) -> list[str]:
        """Return the overrides of the point whose parameters have these values."""
        words = []
        for (prefix, key), text in self.launched.items():
            if prefix != "~":
                text = f"{prefix}{key}={self.spellings[key, repr(values[key])]}"
            words.append(_for_program(text))
        return words


class _AppComposer(Composer):
    """The built-in presets, and for each point a layer that takes the place of the user's file."""

    def __init__(self, folders: Sequence[Path], app: HydraApp) -> None:
        super().__init__(folders, None)
        self.arguments = _Arguments()
        self.points: list[Tree] = []  # the values of the parameters, by the option of _POINT
        self._app = app
        self._empty = super()._user(())

    def is_group(self, key: str) -> bool:
        return key == _POINT

    def _user(self, groups: tuple[tuple[str, str, str], ...]) -> Tree:
        app = self._app
        words = self.arguments.of(self.points[int(groups[0][2].strip("'"))])
        settings = app.by_point.get(json.dumps(words)) if app.by_point else app.settings
        if settings is None:
            raise InputError(
                f"resume cannot add {' '.join(words)}: {', '.join(app.varying)} may differ with it, and only "
                "the program can tell. Launch a new sweep."
            )
        command = ["${trial.python}", *map(literal, [*app.command, *words]), *_AS_A_TRIAL]
        layer: Tree = merge(merge(self._empty, dict(settings)), {"job": {"command": command}})
        return layer


class _AppLayers(Layers):
    """Layers in which the program's parameters are choices, as the options of config groups are.

    They stay out of the tree, which could not hold both `model=a` and `model.lr=0.1`.
    """

    _composer: _AppComposer

    def stack(self, choice: Choice) -> Stack:
        *_, (_, option) = choice = self._with_point(choice)
        stack = super().stack(choice)
        return replace(stack, chosen=stack.chosen | self._composer.points[option])

    def compose(self, choice: Choice) -> PointConfig:
        return super().compose(self._with_point(choice))

    def _with_point(self, choice: Choice) -> Choice:
        """Replace the program's parameters by the one option that stands for them all."""
        if choice and choice[-1][0].key == _POINT:
            return choice
        points = self._composer.points
        points.append({s.key: value for s, value in choice if not _OURS.match(s.key) and s.prefix != "~"})
        ours = [(setting, value) for setting, value in choice if _OURS.match(setting.key)]
        return [*ours, (Setting("", _POINT, (), swept=False), len(points) - 1)]


class AppConfig(SweepConfig):
    """The config of a Hydra program's sweep. Reserved keys are ours, and all others the program's."""

    _composer: _AppComposer

    def parse(self, texts: Sequence[str]) -> list[Setting]:
        """Return the settings that these overrides make. Ours may start with `hydra.sweeper.`."""
        loader = self._composer.loader
        theirs = [self._composer.arguments.parse(text, loader) for text in texts if not _OURS.match(text)]
        ours = super().parse([_OURS.sub(r"\1", text, 1) for text in texts if _OURS.match(text)])
        if taken := next((s.key for s in ours if s.key in ("job", "job.command", "job.shell")), None):
            raise InputError(
                f"{taken} cannot be set for a Hydra program, which is itself the job. Remove it."
            )
        return [*theirs, *ours]

    def _make_layers(self, request: Request, settle: Callable[[Resolver], str]) -> tuple[Composer, Layers]:
        assert request.app
        composer = _AppComposer(self.folders, request.app)
        launched = composer.arguments.launched
        for text in (text for text in request.overrides if not _OURS.match(text)):
            setting = composer.arguments.parse(text, composer.loader)
            if setting.prefix != "~" and any(key == setting.key and p != "~" for p, key in launched):
                raise InputError(f"{setting.key} is given both with and without a +. Give it once.")
            launched[setting.prefix, setting.key] = text
        return composer, _AppLayers(composer, settle, self.used)

    def _settings_of(self, request: Request) -> list[Setting]:
        # The program's deletions are no parameters.
        kept = [text for text in request.overrides if _OURS.match(text) or not text.startswith("~")]
        if removal := next((t for t in request.amendments if t[:1] == "~" and not _OURS.match(t)), None):
            raise InputError(f"resume cannot add {removal}: finished trials ran without it. Launch anew.")
        return super()._settings_of(replace(request, overrides=tuple(kept)))

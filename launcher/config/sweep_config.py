"""A launch's config files and overrides, from which the config of any point is composed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from launcher.config import hydra_keys, overrides, zipping
from launcher.config.compose import Composer, more_folders
from launcher.config.interpolation import Resolver
from launcher.config.layers import Layers, PointConfig, Stack, default_sweep
from launcher.config.overrides import Setting
from launcher.config.tree import ABSENT, RESERVED, Tree, assign, lookup, merge
from launcher.installation import BUILT_IN_CONF
from launcher.sweep.plan import WORKING_TREE, Request

_WHOLE_SWEEP = ("sweep.", "compare.", "hydra.", "hydra/")


class SweepConfig:
    """The layers of config that all points of a sweep share, and the settings of its command line."""

    def __init__(
        self, request: Request, folders: Sequence[Path] | None, settle_device: Callable[[Resolver], str]
    ) -> None:
        """`folders` replace the request's own search path. `settle_device` says what `device=auto` is."""
        self.folders = tuple(folders or search_path(request))
        self.used: set[str] = set()  # the keys that any interpolation or rule has read
        self._composer, self._layers = self._make_layers(request, settle_device)
        self.file = self._composer.file
        self.live_file = _live(self.file, self.folders, request) if folders else self.file
        self.multirun = request.multirun
        self.settings = self._settings_of(request)
        swept = {setting.key for setting in self.settings if setting.swept}
        self.zip_lists = self._zip_lists(self.settings)  # as given
        moving = (tuple(key for key in keys if key in swept) for keys in self.zip_lists)
        self.zipped = tuple(keys for keys in moving if len(keys) > 1)
        self._refuse_repeats([*self.settings, *self.parse(request.amendments)])

    def parse(self, texts: Sequence[str]) -> list[Setting]:
        """Return the settings that these overrides make."""
        return overrides.parse(texts, self._composer.loader)

    def grid(self) -> Iterator[Tree]:
        """Yield the parameters of each combination of the swept values."""
        swept = {setting.key: setting.values for setting in self.settings if setting.swept}
        return zipping.combinations(swept, self.zipped)

    def compose(self, params: Mapping[str, Any], number: int) -> PointConfig:
        """Return the whole config of the point with these parameters, which is Hydra's job `number`."""
        typed = {s.key: s for s in self.settings if s.swept or s.prefix != "~"}
        choice = [
            (s, params[s.key] if s.key in params and typed.get(s.key) is s else s.values[0])
            for s in self.settings
        ]
        for key in params:
            if key not in typed:
                choice.append((_checked(Setting("++", key, (params[key],), swept=True)), params[key]))
        config = self._layers.compose(choice)
        own = sorted(f"{s.prefix}{s.key}={v}" for s, v in choice if s.key.partition(".")[0] not in RESERVED)
        job = {"num": number, "id": number, "override_dirname": ",".join(own)}
        return replace(config, tree=assign(config.tree, "hydra.job", job))

    def first_stack(self) -> Stack:
        """Return the layers that the first value of each setting chooses."""
        return self._stack(self.settings)

    def backend(self) -> str | None:
        """Return `local` or `slurm`, if `hydra.launcher` chooses either."""
        stack = self.first_stack()
        chosen: Any = None
        for layer in (stack.job, stack.site, stack.user):
            if (found := lookup(layer.tree, "hydra.launcher")) is not ABSENT:
                chosen = merge(chosen, found)
        typed = (setting.values[0] for setting in self.settings if setting.key == "hydra.launcher")
        return hydra_keys.backend(next(typed, chosen))

    def _make_layers(self, request: Request, settle: Callable[[Resolver], str]) -> tuple[Composer, Layers]:
        composer = Composer(self.folders, request.config_name)
        return composer, Layers(composer, settle, self.used)

    def _zip_lists(self, settings: Sequence[Setting]) -> tuple[tuple[str, ...], ...]:
        """`sweep.zip` decides which points there are, so it cannot be read from a point's config."""
        stack = self._stack(settings)
        typed = (None if s.prefix == "~" else s.values[0] for s in reversed(settings) if s.key == "sweep.zip")
        in_files = (lookup(layer.tree, "sweep.zip") for layer in (stack.user, stack.site, stack.job))
        return zipping.parse_zip(
            next(typed, next((found for found in in_files if found is not ABSENT), None))
        )

    def _refuse_repeats(self, settings: Sequence[Setting]) -> None:
        for setting in settings:
            if setting.repeat and not any(setting.key in keys for keys in self.zipped):
                raise InputError(setting.repeat)

    def _stack(self, settings: Sequence[Setting]) -> Stack:
        return self._layers.stack([(setting, setting.values[0]) for setting in settings])

    def _settings_of(self, request: Request) -> list[Setting]:
        settings = self.parse(request.overrides)
        stack = self._stack(settings)
        typed = {setting.key: setting.values[0] for setting in settings}
        self.multirun |= (typed.get("hydra.mode") or stack.user.tree["hydra"].get("mode")) == "MULTIRUN"
        if self.multirun:
            prefix = "hydra.sweeper.params."
            extra = [f"{key.removeprefix(prefix)}={v}" for key, v in typed.items() if key.startswith(prefix)]
            if defaults := default_sweep(stack) + extra:
                settings = self.parse([*defaults, *request.overrides])
        elif swept := next((setting.key for setting in settings if setting.swept), None):
            raise InputError(
                f"{swept} has several values. Add -m to sweep over them, write [a,b] for a list, "
                f"or \"{swept}='a,b'\" for text."
            )
        if request.against:
            settings = self._against(request.against, settings)
        for text in request.amendments:
            settings = overrides.amend(settings, self.parse([text]))
        return list(map(_checked, settings))

    def _against(self, ref: str, settings: Sequence[Setting]) -> list[Setting]:
        """The settings, between the defaults of `--against` and those that make its two sides."""
        sides = [
            Setting("", "job.ref", (ref, WORKING_TREE), swept=True),
            Setting("", "compare.axis", ("job.ref",), swept=False),
            Setting("", "compare.baseline", (ref,), swept=False),
        ]
        typed = {setting.key for setting in settings}
        if clash := next((side.key for side in sides if side.key in typed), None):
            raise InputError(f"--against chooses {clash} itself, so it cannot be given. Leave one out.")
        defaults = self.parse(["iterations=auto", "sweep.placement=paired"])
        return [*(default for default in defaults if default.key not in typed), *settings, *sides]


def _checked(setting: Setting) -> Setting:
    if setting.key == "job.groups":
        raise InputError(
            "job.groups decides how overrides are read, so it cannot be one. Set it in your config file."
        )
    if setting.swept and setting.key.startswith(_WHOLE_SWEEP):
        raise InputError(f"{setting.key} holds for the whole sweep, so it takes one value. Give one.")
    return setting


def _live(file: Path | None, frozen: Sequence[Path], request: Request) -> Path | None:
    """Return the project's own file of which `file` is a sweep's frozen copy."""
    for copy, folder in zip(frozen, (*request.config_dirs, "conf"), strict=False):
        if file and file.is_relative_to(copy):
            return Path(request.project, folder, file.relative_to(copy))
    return file


def search_path(request: Request) -> list[Path]:
    """Return the folders in which a request's configs are looked for, of which the first wins."""
    folders = [Path(request.project, folder) for folder in request.config_dirs]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"The config folder {folder} does not exist. Check -cd.")
    own = Path(request.project, "conf")
    if own.is_dir() and not own.samefile(BUILT_IN_CONF):
        folders.append(own)
    more = more_folders([*folders, BUILT_IN_CONF], request.config_name, request.project)
    return [*folders, *more, BUILT_IN_CONF]

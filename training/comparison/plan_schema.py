"""What a plan of runs and rows may say."""

from typing import Literal

from pydantic import Field, model_validator

from training.comparison.baselines import SCORERS
from training.recipes.data_schema import Count, Section, SetSpec
from training.recipes.reading import merged, recipe_content, validated


class RunSpec(Section):
    recipe: str = Field(description="a shipped recipe or a file")
    overrides: tuple[str, ...] = Field(default=(), description="as on the command line")
    init: str | None = Field(default=None, description="a start, or an earlier run")
    seeds: Count | None = Field(default=None, description="use only so many of the plan's seeds")


class RowSpec(Section):
    runs: list[str] = Field(min_length=1, description="one run, or an ensemble's")
    scorer: str = Field(default="own", description=f"one of {', '.join(SCORERS)}")
    also: tuple[str, ...] = Field(default=(), description="more scorers, each a row 'ROW, SCORER'")
    plot: bool = Field(default=False, description="draw its curves")
    against: tuple[str, ...] = Field(default=(), description="it is compared with the best of them")


class Plan(Section):
    format_version: Literal[1] = 1
    starts: dict[str, RunSpec] = Field(default={}, description="trained once, for all seeds")
    runs: dict[str, RunSpec] = Field(description="trained once for each seed")
    rows: dict[str, RowSpec] = Field(description="the rows of the tables")
    init: str | None = Field(default=None, description="the start of each run that names none")
    target: list[SetSpec] = Field(default=[], description="replaces each run's unlabelled target")
    tune_on: list[SetSpec] = Field(description="the sets that choose a scorer's settings")
    test_on: dict[str, list[SetSpec]] = Field(description="the sets of each table")
    anomalies: dict[str, SetSpec] = Field(default={}, description="sets of unknown objects")
    overrides: tuple[str, ...] = Field(default=(), description="for every start and run")
    seeds: tuple[int, ...] = Field(default=(), description="the runs are repeated with each")

    @model_validator(mode="after")
    def _is_whole(self) -> "Plan":
        for run in self.runs.values():
            run.init = run.init or self.init
        self.rows = {
            f"{title}, {scorer}" if scorer else title: row.model_copy(
                update={"scorer": scorer, "plot": False} if scorer else {}
            )
            for title, row in self.rows.items()
            for scorer in ("", *row.also)
        }
        known: set[str] = set()
        for name, run in (*self.starts.items(), *self.runs.items()):
            if name in known or (run.init and run.init not in known):
                raise ValueError(f"run '{name}' needs its own name, and an earlier run as init")
            known.add(name)
        for title, row in self.rows.items():
            if row.scorer not in SCORERS or set(row.runs) - known:
                raise ValueError(
                    f"row '{title}' needs runs of the plan, and one of {', '.join(SCORERS)}"
                )
            if strange := set(row.against) - set(self.rows):
                raise ValueError(f"row '{title}' is against '{min(strange)}', which is not a row")
        return self


def load_plans(name: str) -> dict[str, Plan]:
    """The file's plan under the name '', or else that plan as each of its `parts` changes it."""
    content = recipe_content(name, "config/tables")
    parts = content.pop("parts", {"": {}})
    return {part: validated(Plan, merged(content, own), name) for part, own in parts.items()}

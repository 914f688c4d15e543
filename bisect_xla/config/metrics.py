"""Defines the keys of `expect.metric` and `expect.output`."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, get_args

from pydantic import Field, field_validator, model_validator

from ..model.metric import BuiltIn, Worse
from .section import Section
from .values import AnyCase, Percent, Regex


class Metric(Section):
    pattern: Regex | None = Field(None, description="A regex for a printed number, such as 'step time: ([0-9.]+)'.")
    of: Annotated[BuiltIn | None, AnyCase] = Field(None, description="What the tool measures, in place of a pattern.")
    worse: Annotated[Worse, AnyCase] = "higher"
    min_change: Annotated[float, Field(gt=0, allow_inf_nan=False), Percent] = Field(
        0.03, description="The smallest change worth finding."
    )
    warm_up: int | None = Field(None, ge=0, description="The first values of a run to leave out. Default: a fifth.")

    @model_validator(mode="before")
    def _from_text(cls, data: Any) -> Any:
        """Lets one word name a built-in metric, also as the pattern. Any other text is a pattern."""
        if isinstance(data, str) and data.isalpha() and data.lower() not in get_args(BuiltIn):
            raise ValueError(f"write {', '.join(get_args(BuiltIn))}, or a pattern like '{data}: ([0-9.]+)'")
        if isinstance(data, str):
            return {"of" if data.isalpha() else "pattern": data}
        is_built_in = isinstance(data, dict) and data.get("pattern") in get_args(BuiltIn) and "of" not in data
        return {**data, "of": data["pattern"], "pattern": None} if is_built_in else data

    @model_validator(mode="after")
    def _one_number(self) -> Metric:
        if (not self.pattern) == (self.of is None):
            raise ValueError(f"write either `pattern`, or `of` with one of {', '.join(get_args(BuiltIn))}")
        if self.worse == "lower" and self.min_change >= 1:
            raise ValueError(f"nothing falls by {self.min_change:.0%}. Write min_change like 3%")
        return self


class Output(Section):
    _key_of_text: ClassVar[str] = "file"
    file: str = Field(description="A NumPy, JSON or text file that each run writes in its working directory.")
    rtol: float = Field(1e-5, ge=0, allow_inf_nan=False)
    atol: float = Field(1e-8, ge=0, allow_inf_nan=False)

    @field_validator("file")
    def _in_the_runs_folder(cls, file: str) -> str:
        path = PurePosixPath(file)
        if file.startswith(("/", "~")) or ".." in path.parts or not path.name or "\0" in file:
            raise ValueError("write a path inside the run's working directory, like result.npy. Pairs share all others")
        if path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle", ".ckpt"):
            raise ValueError("reading a pickle would run its code. Have the reproducer call numpy.save or json.dump")
        return str(path)

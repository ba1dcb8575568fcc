"""What a component declares: checked ranges for its options, and the tasks that it serves."""

from typing import Annotated

from pydantic import Field

from ..registry.component import ADDED as ADDED

Count = Annotated[int, Field(ge=1)]
Few = Annotated[int, Field(ge=1, le=4096)]
"""A count of parts that are built one by one, such as layers or heads."""
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]

ANY_TASK = ("*",)
"""As the `tasks` of a component that never looks at what the labels or the logits mean."""

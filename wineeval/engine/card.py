"""Finding the CUDA card in a worker, because a process that asks keeps a context and its memory."""

import math
import sys
from dataclasses import replace

from wineeval.engine.fitting import Context, Emit
from wineeval.engine.plan import Plan
from wineeval.engine.pool import run_alone
from wineeval.engine.worker import Ended
from wineeval.errors import InputError
from wineeval.models.registry import MODELS


def on_device(plan: Plan, device: str, is_local: bool = True) -> Plan:
    if device != "cuda":
        return plan
    plan = replace(plan, device=device)
    if not is_local:
        return plan
    answer = run_alone(plan, _CardJob(), math.inf)
    if isinstance(answer, Ended):
        raise InputError(answer.reason.removeprefix("InputError: "))
    return replace(plan, card=answer)


class _CardJob:
    """Emits the card's name, once each library that will use it has."""

    def warm_up(self, context: Context) -> None:
        users = [each.model for each in context.plan.contenders.values() if each.model.cuda]
        for model in users or [MODELS["ann2"]]:
            model.warm_up("cuda")

    def run(self, context: Context, emit: Emit) -> None:
        torch = sys.modules.get("torch")
        emit(torch.cuda.get_device_name() if torch and torch.cuda.is_available() else "a CUDA card")

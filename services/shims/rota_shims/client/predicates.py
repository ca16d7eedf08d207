"""Answers the core's predicate questions from a shim's plain async functions."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from rota_schemas.limits import MAX_REASON_LENGTH
from rota_schemas.records import (
    PredicateAnswer,
    PredicateQuestion,
    PredicatesArgs,
    PredicatesResponse,
    PreemptionPredicatesArgs,
    PreemptionPredicatesResponse,
    PreFilterPredicatesArgs,
    PreFilterPredicatesResponse,
)

logger = structlog.get_logger()

_TIME_LIMIT = 60.0  # far past the core's deadline; it only keeps hung checks from piling up


@dataclass(frozen=True, slots=True)
class Predicates:
    """Checks for asks sent with `askPredicates`. One that is left out passes; one that raises fails the ask."""

    pre_filter: Callable[[PreFilterPredicatesArgs], Awaitable[PreFilterPredicatesResponse]] | None = None
    """Whether the ask can run at all."""
    node: Callable[[PredicatesArgs], Awaitable[str | None]] | None = None
    """Why the ask cannot run on a node, or None if it can."""
    preemption: Callable[[PreemptionPredicatesArgs], Awaitable[PreemptionPredicatesResponse]] | None = None
    """Whether it can once victims have gone. Without it `node` decides, and no victim is added."""

    async def answer(self, question: PredicateQuestion) -> PredicateAnswer:
        answer = PredicateAnswer(
            questionID=question.questionID, allocationKey=question.allocationKey, partitionName=question.partitionName
        )
        try:
            async with asyncio.timeout(_TIME_LIMIT):
                if self.pre_filter and question.preFilter:
                    answer.preFilter = await self.pre_filter(question.preFilter)
                if answer.preFilter is None or answer.preFilter.success:
                    answer.predicates = await asyncio.gather(*map(self._on_node, question.predicates))
                    answer.preemptionPredicates = await asyncio.gather(
                        *map(self._with_victims, question.preemptionPredicates)
                    )
        except Exception as error:
            logger.exception("a predicate raised", allocationKey=question.allocationKey)
            reason = f"the shim's predicate raised {error!r}"[:MAX_REASON_LENGTH]
            answer.preFilter = PreFilterPredicatesResponse(success=False, errorMessage=reason)
        return answer

    async def _on_node(self, args: PredicatesArgs) -> PredicatesResponse:
        error = await self.node(args) if self.node else None
        return PredicatesResponse(nodeID=args.nodeID, errorMessage=(error or "")[:MAX_REASON_LENGTH])

    async def _with_victims(self, args: PreemptionPredicatesArgs) -> PreemptionPredicatesResponse:
        if self.preemption:
            return await self.preemption(args)
        verdict = await self._on_node(PredicatesArgs(allocationKey=args.allocationKey, nodeID=args.nodeID))
        if verdict.errorMessage:
            return PreemptionPredicatesResponse(nodeID=args.nodeID, errorMessage={verdict.errorMessage: 1})
        return PreemptionPredicatesResponse(nodeID=args.nodeID, success=True, index=args.startIndex)

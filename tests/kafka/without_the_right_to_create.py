"""driftarm, but it may not create the topic of outcomes, and waits only briefly for receipts."""

from driftarm.cli.main import main
from driftarm.service.errors import UserError
from driftarm.service.kafka import receipts, topics

create = topics._create


async def create_all_but_outcomes(admin, known, roles, *sizes):
    if "outcomes" in await topics._count_partitions(admin, known, roles):
        raise UserError(f"cannot create topic {known['outcomes']}")
    await create(admin, known, roles, *sizes)


topics._create, receipts._PATIENCE = create_all_but_outcomes, 3
main()

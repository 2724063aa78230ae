"""The `driftarm` command with the transaction taken out, to show that the fault test notices."""

from driftarm.cli.main import main
from driftarm.service.kafka.connection import Connector

transactional = Connector.producer


def plain(self, transactional_id=None):
    producer = transactional(self)

    async def nothing(*_):
        pass

    producer.begin_transaction = producer.commit_transaction = nothing
    producer.send_offsets_to_transaction = nothing
    return producer


Connector.producer = plain
main()

"""Named blobs of any size, as compressed records that fit in a Kafka message."""

import zlib
from collections.abc import Iterator, Mapping
from compression import zstd
from itertools import count, takewhile

PART_BYTES = 512 * 1024

Records = dict[str, bytes | None]  # None removes a key


class BlobWriter:
    """Knows a checksum of each stored record, and so the digest of them all."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._checksums = {key: checksum(key, value) for key, value in stored.items()}
        self.digest = sum(self._checksums.values())

    def write(self, name: str, blob: bytes | None) -> Records:
        records: Records = dict.fromkeys(_part_keys(name, self._checksums))
        self.digest -= sum(map(self._checksums.pop, records))
        packed = zstd.compress(blob, level=1) if blob else b""
        for part, start in enumerate(range(0, len(packed), PART_BYTES)):
            key = f"{name}#{part}"
            value = records[key] = packed[start : start + PART_BYTES]
            self._checksums[key] = checksum(key, value)
            self.digest += self._checksums[key]
        return records


class BlobReader(Mapping[str, bytes]):
    """Unpacks each blob only when it is asked for."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._stored = stored

    def __getitem__(self, name: str) -> bytes:
        parts = [self._stored[key] for key in _part_keys(name, self._stored)]
        if not parts:
            raise KeyError(name)
        return zstd.decompress(b"".join(parts))

    def __iter__(self) -> Iterator[str]:
        return (key.removesuffix("#0") for key in self._stored if key.endswith("#0"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def _part_keys(name: str, stored: Mapping[str, object]) -> list[str]:
    return list(takewhile(stored.__contains__, (f"{name}#{part}" for part in count())))
